"""Plans `zvos train`: expands a grid into jobs, checks every one, and names their folders.

Folders are named after the config, so that the same command finds its earlier work again.
"""

import itertools
import json
import re
from pathlib import Path
from typing import Any

from filelock import FileLock
from omegaconf import DictConfig, OmegaConf, open_dict

from zvos.cli.hydra_app import Command, quoted
from zvos.data.catalog import open_data
from zvos.errors import ZvosError, import_extra
from zvos.files import fingerprint, write_json
from zvos.tasks.processes import Config
from zvos.tasks.recipe import essence, plan
from zvos.tasks.record import read_job

FORMAT = 1


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _label(row: str | None, overrides: list[str], keys: list[str]) -> str:
    """What sets a job apart from the others of its sweep, but for the seed."""
    parts = [o.lstrip("+") for key in keys for o in overrides if _key(o) == key]
    return ",".join([*([str(row)] if row else []), *parts])


def _folder_name(*keys: str, _root_: DictConfig) -> str:
    label = _label(_root_.row, list(_root_.hydra.overrides.task), list(keys))
    safe = re.sub(r"[^\w.,=+-]", "_", label)[:120]
    return ",".join(filter(None, [safe if safe == label else f"{safe}-{fingerprint(label)}", f"seed={_root_.seed}"]))


OmegaConf.register_new_resolver("zvos_job", _folder_name, replace=True)


def resolve(config: DictConfig) -> Config:
    """The job's config as plain data, with its row of the grid applied and its paths absolute."""
    config = config.copy()
    with open_dict(config):
        config.pop("hydra", None)
    if config.row is not None:
        rows = config.ablation.rows if "ablation" in config else {}
        if config.row not in rows:
            raise ZvosError(
                f"There is no row {config.row!r}. The grid has: {', '.join(rows) or 'none; give ablation='}"
            )
        for key, value in rows[config.row].set.items():
            if OmegaConf.select(config, key, default=...) is ...:
                raise ZvosError(f"The row {config.row} sets {key}, which this config does not have")
            OmegaConf.update(config, key, value)
    plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    paths = [(plain["data"], "root"), (plain["data"], "edges"), (plain["flow"], "forward"), (plain["flow"], "backward")]
    for section, key in paths + [(entry, "root") for entry in plain["mix"].values()]:
        if section.get(key):
            section[key] = str(Path(str(section[key])).expanduser().resolve())
    return plain


def _with_rows(command: Command) -> list[str]:
    """The overrides, with the grid's rows as one more swept key."""
    overrides = command.overrides
    fixed, swept = command.split(overrides)
    if "ablation" in swept:
        raise ZvosError("Run one ablation at a time")
    base = command.compose(fixed)
    given = {_key(override) for override in overrides}
    if command.multirun:
        overrides = [
            *(f"{k}={v}" for k, v in (base.hydra.sweeper.params or {}).items() if _key(k) not in given),
            *overrides,
        ]
    if not (grid := base.get("ablation")):
        return overrides
    if not command.multirun:
        raise ZvosError(f"ablation={grid.name} is a grid of {len(grid.rows)} rows: add -m, and row=NAME for only some")
    for key in {key for row in grid.rows.values() for key in row.set} - set(grid.get("free", [])):
        if key in given or any(_key(o) == key.split(".")[0] and o.partition("=")[2].startswith("{") for o in overrides):
            raise ZvosError(f"ablation={grid.name} sweeps {key}, so it cannot be overridden. Pick rows with row=A,B.")
    return overrides if "row" in given else [*overrides, "row=" + ",".join(grid.rows)]


def _check(config: Config, folder: Path, indexed: set[str]) -> None:
    for stage in plan(config):
        stage.check()
    if config["score_on"] not in ("test", "dev", None) or config["logger"]["name"] not in ("csv", "wandb"):
        raise ZvosError("score_on must be test, dev or null, and the logger csv or wandb")
    if config["logger"]["name"] == "wandb":
        import_extra("wandb", "wandb")
    for entry in [config["data"], *(entry for entry in config["mix"].values() if entry["root"])]:
        if fingerprint(entry) not in indexed:
            open_data(**entry)
            indexed.add(fingerprint(entry))
    earlier = read_job(folder)
    if earlier and essence(earlier["config"]) != essence(config) and any(folder.rglob("*.ckpt")):
        raise ZvosError(f"{folder} holds a run with other settings. Give another name=, or remove the folder.")


def prepare(command: Command) -> list[str]:
    """Check every job, record the plan of a sweep, and return the overrides for Hydra."""
    overrides = _with_rows(command)
    fixed, swept = command.split(overrides)
    keys = sorted(swept.keys() - {"seed", "row"})
    base = command.compose([o for o in fixed if not (command.multirun and _key(o) in ("seed", "row"))])
    grid = resolve(base).get("ablation")
    stem = grid["name"] if grid else base.hydra.runtime.choices.get("experiment") or base.model.name
    name = base.name or f"{stem}-{fingerprint([essence(resolve(base)), grid, keys, command.multirun])}"
    setting = "hydra.sweep.dir" if command.multirun else "hydra.run.dir"
    given = {_key(override) for override in overrides}
    root = Path(str(OmegaConf.select(base, setting))) if setting in given else Path("runs", str(name))
    extra = [f"{setting}={quoted(root)}"]
    if command.multirun and "hydra.sweep.subdir" not in given:
        extra.append("hydra.sweep.subdir=" + quoted("${zvos_job:" + ",".join(keys) + "}"))
    jobs, indexed = {}, set[str]()
    for number, chosen in enumerate(itertools.product(*swept.values())):
        composed = command.compose([*fixed, *chosen, *extra])
        composed.hydra.job.num = number
        folder = str(composed.hydra.sweep.subdir) if command.multirun else "."
        label = _label(composed.row, list(chosen), keys)
        try:
            _check(resolve(composed), root / folder, indexed)
        except ZvosError as error:
            raise ZvosError(f"{label}: {error}" if label else str(error)) from error
        if folder in jobs:
            raise ZvosError(f"Two jobs of this sweep would share the folder {root / folder}")
        jobs[folder] = {"label": label or stem, "row": composed.row, "seed": composed.seed}
    if command.multirun:
        _record(root, grid, jobs)
    return [*(override for override in overrides if _key(override) != setting), *extra]


def _record(root: Path, grid: Config | None, jobs: dict[str, Config]) -> None:
    """Add the jobs to `sweep.json`, so that a report can list those that never started."""
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / ".lock"):
        path = root / "sweep.json"
        earlier = json.loads(path.read_text(encoding="utf-8"))["jobs"] if path.exists() else {}
        write_json(path, {"format": FORMAT, "ablation": grid, "jobs": earlier | jobs})
    print(f"Sweep of {len(jobs)} jobs in {root}")
