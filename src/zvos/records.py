"""What a job's folder says about it, and when two jobs are alike. Importing this module does not import torch."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zvos.errors import ZvosError

FORMAT = 2  # of `job.json`

# Settings that cannot change a result, as dotted keys or whole sections.
INCIDENTAL = (
    "name",
    "row",
    "logger",
    "ablation",
    "accept_changes",
    "trust_code",
    "train.workers",
    "trainer.enable_progress_bar",
    "trainer.log_every_n_steps",
)
PATHS = ("root", "edges", "forward", "backward", "reuse", "init")  # how the keys of fingerprinted files end


def read_json(path: Path) -> dict[str, Any]:
    """One of a run's files, or nothing if it was never written."""
    try:
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    except ValueError as error:
        raise ZvosError(f"{path} is damaged: {error}") from error


def read_job(folder: Path) -> dict[str, Any]:
    """`job.json` in the present format, or an empty record if the job never started."""
    record = read_json(folder / "job.json")
    if record.get("format", 0) > FORMAT:
        raise ZvosError(f"{folder} has run format {record['format']}, which needs a newer zvos")
    return _from_format_1(record) if record.get("format") == 1 else record


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """It has no provenance, and lacks the keys for what it always did."""
    config = record["config"]
    config["train"]["freeze_norm"] = False
    config["augment"] |= dict.fromkeys(("crowds", "limbs", "strings", "scenery", "overlays", "degrade"), 0.0)
    config["model"] = with_released_form(config["model"])
    config["model"] |= {"pooling": False} if config["model"]["name"] == "scout" else {}
    for stage in filter(None, config["stages"].values()):
        if stage.get("model", {}).get("stream"):
            stage["share"] = True
    return record | {"provenance": None}


def with_released_form(model: dict[str, Any]) -> dict[str, Any]:
    """Where format 1 names no form of MAT or RTM, it means the authors'."""
    forms = {"matnet": {"affinity": "tanh"}, "rtnet": {"form": "released"}}.get(model.get("name", ""), {})
    return model | {key: model.get(key) or form for key, form in forms.items()}


def as_begun(config: dict[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
    """What a config means in the folder of the record `earlier`."""
    return config if earlier.get("provenance") else config | {"model": with_released_form(config["model"])}


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def settings_of(record: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that shape a job's result, but for its seed. Where files are fingerprinted, their place does not."""
    config = record.get("config", {})
    settings = {
        key: value
        for key, value in flatten(config).items()
        if value is not None and not any(f"{key}.".startswith(f"{quiet}.") for quiet in (*INCIDENTAL, "seed"))
    }
    if record.get("provenance"):
        own = {key for key in settings if key.startswith(("model.", "loss.", "backbone.", "callbacks."))}
        settings = {k: v for k, v in settings.items() if k in own or k.rpartition(".")[2] not in PATHS}
    return settings | {"stages": [name for name, changes in config.get("stages", {}).items() if changes is not None]}


def identity(record: Mapping[str, Any]) -> dict[str, Any]:
    """All that shapes a job's result but its seed. Jobs are seeds of one experiment only if this is equal.

    The keys are dotted settings, and `code` and `data`, which are None where the provenance is unknown.
    """
    made = record.get("accepted_as") or record.get("provenance") or {}
    extended = {"extended_from": record["extended_from"]} if record.get("extended_from") else {}
    settings = settings_of({**record, "provenance": made})
    return settings | extended | {"code": made.get("code"), "data": made.get("data")}
