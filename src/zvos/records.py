"""What a job's folder says about it, and when two jobs are alike. Importing this module does not import torch."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zvos.errors import ZvosError

# Settings that cannot change a result, as dotted keys or whole sections.
INCIDENTAL = (
    "name",
    "logger",
    "ablation",
    "accept_changes",
    "trust_code",
    "train.workers",
    "trainer.enable_progress_bar",
    "trainer.log_every_n_steps",
)


def read_json(path: Path) -> dict[str, Any]:
    """One of a run's files, or nothing if it was never written."""
    try:
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    except ValueError as error:
        raise ZvosError(f"{path} is damaged: {error}") from error


def read_job(folder: Path) -> dict[str, Any]:
    """`job.json`, or an empty record if the job never started."""
    return read_json(folder / "job.json")


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def identity(record: Mapping[str, Any]) -> dict[str, Any]:
    """All that shapes a job's result but its seed. Jobs are seeds of one experiment only if this is equal.

    The keys are dotted settings, and `code` and `data`, which are None where the provenance is unknown.
    """
    settings = {
        key: value
        for key, value in flatten(record.get("config", {})).items()
        if key not in ("seed", "row") and not any(f"{key}.".startswith(f"{quiet}.") for quiet in INCIDENTAL)
    }
    provenance = record.get("provenance") or {}
    return settings | {"code": provenance.get("code"), "data": provenance.get("data")}
