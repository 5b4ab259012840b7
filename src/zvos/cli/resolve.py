"""From a composed config to a job's: its row of the grid applied, the rest of `init` filled in, its paths absolute."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict

from zvos import parts
from zvos.checkpoint import SHIPPED, locate, read_blueprint
from zvos.cli.hydra_app import Command, plain
from zvos.errors import ZvosError
from zvos.networks import without_download

Plain = dict[str, Any]


def resolve(command: Command, composed: DictConfig, overrides: Sequence[str]) -> Plain:
    """`composed` comes from `overrides`. It is composed again if its row chooses from a config group."""
    config = plain(composed if composed.row is None else _with_row(command, composed, overrides))
    for key in ("data", "mix", "train", "inputs"):
        if not isinstance(config[key], dict):
            raise ZvosError(f"{key} must hold settings, not {config[key]!r}")
    config["stages"] = config["stages"] or {"main": {}}
    if config["init"]:
        _inherit(config)
    elif missing := [section for section in ("model", "backbone", "flow") if not config.get(section)]:
        raise ZvosError(f"This experiment takes its {missing[0]} from a checkpoint: give init=fast, or your own")
    paths = [(config["data"], "root"), (config["data"], "edges")] + [(e, "root") for e in config["mix"].values()]
    paths += [(config["flow"], "forward"), (config["flow"], "backward")]
    for section, key in paths if config["init"] in SHIPPED else [*paths, (config, "init")]:
        if section and section.get(key):
            section[key] = str(Path(str(section[key])).expanduser().resolve())
    return config


def _with_row(command: Command, config: DictConfig, overrides: Sequence[str]) -> DictConfig:
    rows = config.ablation.rows if "ablation" in config else {}
    if config.row not in rows:
        raise ZvosError(f"There is no row {config.row!r}. The grid has: {', '.join(rows) or 'none; give ablation='}")
    row = plain(rows[config.row])
    parts.refuse_unknown(f"ablation.rows.{config.row}", row, ("set", "published"))
    settings = row.get("set") or {}
    choices = {key: value for key, value in settings.items() if command.is_group(key) and not isinstance(value, dict)}
    chosen = [f"{group}={_choice(value)}" for group, value in choices.items()]
    config = command.compose([*overrides, *chosen]) if chosen else config.copy()
    for key, value in settings.items():
        if key not in choices:
            if not key.startswith("+") and OmegaConf.select(config, key, default=...) is ...:
                raise ZvosError(f"The row {config.row} sets {key}, which this config does not have")
            with open_dict(config):
                OmegaConf.update(config, key.lstrip("+"), value, force_add=True)
    return config


def _choice(value: object) -> str:
    return f"[{','.join(value)}]" if isinstance(value, list) else "null" if value is None else str(value)


def _inherit(config: Plain) -> None:
    """What the config leaves open is as in the checkpoint."""
    blueprint = read_blueprint(locate(str(config["init"])), config["trust_code"])

    def is_open(section: str) -> bool:
        return not any((config.get(section) or {}).get(key) for key in ("name", "kind", parts.TARGET))

    model = without_download(blueprint.network) if is_open("model") and is_open("backbone") else dict(blueprint.network)
    backbone = {} if parts.is_target(model) else model.pop("backbone", {})
    stored = {"model": model, "backbone": backbone, "flow": blueprint.flow, "inputs": vars(blueprint.inputs)}
    if not is_open("model"):  # another network need not read the flow that smoothing follows
        stored["inputs"] = stored["inputs"] | {"smoothing": 0.0}
    for section in filter(is_open, stored):
        config[section] = stored[section] | parts.without_nulls(config.get(section) or {})
    config["train"]["frames"] = config["train"]["frames"] or min(2, config["inputs"]["group"])
