"""Plans `zvos train`: expands a grid into jobs, checks every one, and names their folders.

Folders are named after the config, so that the same command finds its earlier work again.
"""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from omegaconf import DictConfig, OmegaConf

from zvos.cli.hydra_app import Command, is_basic, key_of, plain, quoted
from zvos.cli.resolve import Plain, resolve
from zvos.errors import ZvosError
from zvos.files import fingerprint, write_json
from zvos.jobs.job import Job, Sets
from zvos.jobs.record import accepting, earlier_work, locked, review
from zvos.records import as_begun, flatten, read_job, read_json, settings_of

FORMAT = 1  # of `sweep.json`


def label_of(row: str | None, overrides: Sequence[str], keys: Sequence[str]) -> str:
    """What sets a job apart from the others of its sweep, but for the seed."""
    parts = [o.lstrip("+") for key in keys for o in overrides if key_of(o) == key]
    return ",".join([*([str(row)] if row else []), *parts])


def _folder_name(label: str, seed: int) -> str:
    safe = re.sub(r"[^\w.,=+-]", "_", label)[:120]
    return ",".join(filter(None, [safe if safe == label else f"{safe}-{fingerprint(label)}", f"seed={seed}"]))


def _job_folder(*keys: str, _root_: DictConfig) -> str:
    return _folder_name(label_of(_root_.row, list(_root_.hydra.overrides.task), keys), _root_.seed)


OmegaConf.register_new_resolver("zvos_job", _job_folder, replace=True)


@dataclass(frozen=True)
class Planned:
    job: Job
    label: str
    folder: str  # within the sweep's


def with_finetuning(command: Command) -> list[str]:
    """The overrides, with the experiment that `init` brings."""
    first = command.first(command.overrides)
    implied = first.init and not first.hydra.runtime.choices.get("experiment")
    return [*command.overrides, "experiment=finetune"] if implied else command.overrides


def _expanded(command: Command) -> list[str]:
    """The overrides, with what the configs add: their own sweeps, and the grid's rows."""
    overrides, first = with_finetuning(command), command.first(command.overrides)
    given = {key_of(override) for override in overrides}
    if "ablation" in command.split(overrides)[1]:
        raise ZvosError("Run one ablation at a time")
    if command.multirun:
        params = first.hydra.sweeper.params or {}
        overrides = [*(f"{k}={v}" for k, v in params.items() if key_of(k) not in given), *overrides]
    if not (grid := first.get("ablation")):
        return overrides
    if not command.multirun:
        raise ZvosError(f"ablation={grid.name} is a grid of {len(grid.rows)} rows: add -m, and row=NAME for only some")
    for key in {key_of(key) for row in grid.rows.values() for key in row.get("set") or {}} - set(grid.get("free", [])):
        if key in given or any(key_of(o) == key.split(".")[0] and o.partition("=")[2][:1] == "{" for o in overrides):
            raise ZvosError(f"ablation={grid.name} sweeps {key}, so it cannot be overridden. Pick rows with row=A,B.")
    return overrides if "row" in given else [*overrides, "row=" + ",".join(grid.rows)]


def _stage_overrides(job: Job, given: set[str]) -> list[str]:
    """A line for each stage that has its own value for a key of the command line. One that none takes is an error."""
    changes = {stage.name: job.config.stages.get(stage.name) or {} for stage in job.stages}
    # A shared stage trains a part of the network, which lacks the toggles that it sets.
    own = {name: flatten(each | {"model": {}} if each.get("share") else each) for name, each in changes.items()}
    wanted, lines = flatten(job.plain), []
    for key in (key for key in wanted if any(f"{key}.".startswith(f"{name}.") for name in given - set(job.plain))):
        others = {name: values[key] for name, values in own.items() if values.get(key, wanted[key]) != wanted[key]}
        if len(others) == len(own):
            raise ZvosError(f"Every stage sets {key} itself: give stages.{job.stages[-1].name}.{key}")
        lines += [
            f"The stage {name} has its own {key}={value}. To change it, give stages.{name}.{key}."
            for name, value in others.items()
            if f"stages.{name}.{key}" not in given
        ]
    return lines


def _check_request(first: DictConfig, job: Job) -> None:
    """SLURM is asked once for the whole sweep, with the first job's trainer."""
    trainer = job.config.trainer
    if "Slurm" in first.hydra.launcher._target_:
        if not isinstance(trainer["devices"], int) or trainer["devices"] < 1:
            raise ZvosError("SLURM needs to be told the number of GPUs: give trainer.devices=N")
        if any(trainer[key] != first.trainer[key] for key in ("devices", "num_nodes")):
            raise ZvosError(
                "A SLURM sweep makes one request, so its jobs cannot differ in trainer.devices or num_nodes"
            )


def _default_root(stem: str, settings: object, planned: list[Planned], multirun: bool) -> Path:
    """The folder of these settings, or else one that already holds such a job, whatever version named it."""
    root = Path("runs", f"{stem}-{fingerprint(settings)}")
    for other in [] if root.exists() else sorted(root.parent.glob(f"{stem}-{'[0-9a-f]' * 10}")):
        jobs = read_json(other / "sweep.json").get("jobs", {}) if multirun else {".": {"label": planned[0].label}}
        for folder, entry in jobs.items():
            record = read_job(other / folder)
            config = record.get("config", {})
            for each in planned:
                same = each.label == entry["label"] and (multirun or config.get("seed") == each.job.config.seed)
                if same and settings_of({"config": config}) == settings_of(
                    {"config": as_begun(each.job.plain, record)}
                ):
                    return other
    return root


def _review_other_seeds(root: Path, planned: list[Planned]) -> None:
    """A new seed joins the sweep's earlier ones only if they have the same code and data, or the user accepts them."""
    jobs = {fingerprint(settings_of({"config": each.job.plain})): each.job for each in planned}
    for name in read_json(root / "sweep.json").get("jobs", {}).keys() - {each.folder for each in planned}:
        record = earlier_work(root / name)
        if record and (job := jobs.get(fingerprint(settings_of({"config": record["config"]})))):
            accepted = accepting(record, job.provenance(), root / name, job.config.accept_changes)
            if accepted != record:
                with locked(root / name):
                    write_json(root / name / "job.json", accepted)


def _planned(command: Command, overrides: list[str], keys: list[str], stem: str) -> list[Planned]:
    """Every job, checked. A search's are not known in advance, so its first stands for all."""
    first, (fixed, swept), given = command.first(overrides), command.split(overrides), set(map(key_of, overrides))
    searching, sets = not is_basic(first, "sweeper"), Sets()
    planned, notices = list[Planned](), list[str]()
    for number, chosen in enumerate(itertools.islice(itertools.product(*swept.values()), 1 if searching else None)):
        composed = command.compose([*fixed, *chosen])
        label = label_of(composed.row, chosen, keys)
        try:
            job = Job(resolve(command, composed, [*fixed, *chosen]), sets)
            job.check()
            _check_request(first, job)
            notices += _stage_overrides(job, given)
            if searching and not job.has_dev(job.stages[-1]):
                raise ZvosError("A search needs development videos that the last stage does not train on")
        except ZvosError as error:
            raise ZvosError(f"{label}: {error}" if label else str(error)) from error
        folder = _folder_name(label, composed.seed) if command.multirun else "."
        if command.multirun and "hydra.sweep.subdir" in given:
            composed.hydra.job.num = number
            folder = str(composed.hydra.sweep.subdir)
        planned.append(Planned(job, label or stem, folder))
    for folder, count in Counter(each.folder for each in planned).items():
        if count > 1:
            raise ZvosError(f"Two jobs of this sweep would share the folder {folder}")
    for line in dict.fromkeys(notices):
        print(line)
    return [] if searching else planned


def prepare(command: Command) -> tuple[list[str], list[str]]:
    """Check every job, and record a sweep's plan. Returns the overrides for Hydra, and the keys that label jobs."""
    overrides = _expanded(command)
    first, (fixed, swept), given = command.first(overrides), command.split(overrides), set(map(key_of, overrides))
    keys, choices = sorted(swept.keys() - {"seed", "row"}), first.hydra.runtime.choices
    grid = plain(first).get("ablation")
    stem = grid["name"] if grid else choices.get("experiment") or choices.get("model") or "model"
    planned = _planned(command, overrides, keys, stem)
    setting = "hydra.sweep.dir" if command.multirun else "hydra.run.dir"
    if setting in given:
        root = Path(str(OmegaConf.select(first, setting)))
    elif first.name is not None:
        root = Path("runs", str(first.name))
    else:  # more seeds, rows or values join the same sweep
        naming = [o for o in fixed if not (command.multirun and key_of(o) in ("seed", "row"))]
        naming += [values[0] for key, values in swept.items() if command.is_group(key) or key == "init"]
        base = resolve(command, command.compose(naming), naming)
        settings = [settings_of({"config": base}), base["seed"], grid, keys, command.multirun, not planned]
        root = _default_root(stem.replace("/", "_"), settings, planned, command.multirun)
    for each in planned:
        review(each.job, root / each.folder)
    _review_other_seeds(root, planned)
    overrides = [*(o for o in overrides if key_of(o) != setting), f"{setting}={quoted(root)}"]
    if command.multirun and planned:
        record_jobs(root, grid, planned)
        print(f"Sweep of {len(planned)} jobs in {root}")
    if command.multirun and "hydra.sweep.subdir" not in given:
        overrides.append("hydra.sweep.subdir=" + quoted("${zvos_job:" + ",".join(keys) + "}"))
    return overrides, keys


def record_jobs(root: Path, grid: Plain | None, planned: list[Planned]) -> None:
    """Add the jobs to `sweep.json`, so that a report can list those that never started."""
    jobs = {p.folder: {"label": p.label, "row": p.job.plain["row"], "seed": p.job.config.seed} for p in planned}
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / ".lock"):
        earlier = read_json(root / "sweep.json").get("jobs", {})
        write_json(root / "sweep.json", {"format": FORMAT, "ablation": grid, "jobs": earlier | jobs})
