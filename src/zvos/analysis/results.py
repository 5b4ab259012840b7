"""Reads the jobs of a run or a sweep, and compares its rows."""

import csv
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from zvos.errors import ZvosError
from zvos.files import natural_key
from zvos.records import read_job


def _read(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    except ValueError as error:
        raise ZvosError(f"{path} is damaged: {error}") from error


@dataclass(frozen=True)
class Job:
    folder: Path
    config: dict[str, Any]
    scores: dict[str, Any]

    def curve(self, metric: str) -> dict[int, float]:
        """A metric of the last stage by step. Where a resumed run went over steps again, the later value stands."""
        stages = [name for name, changes in self.config.get("stages", {}).items() if changes is not None]
        files = (self.folder / "logs" / stages[-1]).glob("*/metrics.csv") if stages else []
        points: dict[int, float] = {}
        for path in sorted(files, key=lambda path: natural_key(path.parent.name)):
            with path.open(newline="") as file:
                points |= {
                    int(r["step"]): float(r[metric]) for r in csv.DictReader(file) if r.get(metric) and r.get("step")
                }
        return dict(sorted(points.items()))


@dataclass
class Row:
    """The finished jobs that differ only in their seed."""

    label: str
    published: dict[str, float]
    jobs: list[Job] = field(default_factory=list)

    def values(self, key: str) -> np.ndarray:
        return np.array([job.scores[key] for job in self.jobs], float)

    def by_sequence(self, key: str) -> dict[str, float]:
        """Means over seeds, for each sequence, or each class where the protocol averages classes."""
        tables = [job.scores.get("classes") or job.scores["sequences"] for job in self.jobs]
        return {name: float(np.mean([table[name][key] for table in tables])) for name in tables[0]}

    def differences(self, baseline: "Row", key: str) -> dict[str, float]:
        """This row less the baseline on each sequence. Empty unless both were scored on the same ones."""
        if self is baseline or not self.jobs or not baseline.jobs:
            return {}
        ours, theirs = self.by_sequence(key), baseline.by_sequence(key)
        return {name: ours[name] - theirs[name] for name in ours} if ours.keys() == theirs.keys() else {}


def bootstrap(differences: list[float], draws: int = 10_000) -> tuple[float, float, float]:
    """The mean of paired differences, and its 95% percentile interval from resampling them."""
    values, rng = np.array(differences), np.random.default_rng(0)
    low, high = np.percentile(rng.choice(values, (draws, len(values))).mean(axis=1), [2.5, 97.5])
    return float(values.mean()), float(low), float(high)


@dataclass(frozen=True)
class Results:
    title: str
    rows: list[Row]
    baseline: Row
    problems: list[tuple[str, str]]  # a job's folder, and why it has no scores

    @property
    def finished(self) -> list[Row]:
        return [row for row in self.rows if row.jobs]


def load_results(folder: Path, baseline: str | None = None) -> Results:
    """`folder` is a job's, a sweep's, or one that holds jobs or evaluations."""
    sweep = _read(folder / "sweep.json")
    grid, planned = sweep.get("ablation") or {}, sweep.get("jobs")
    if not planned:
        found = [
            path.parent
            for name in ("job.json", "scores.json")
            for path in [*folder.glob(name), *folder.glob(f"*/{name}")]
        ]
        planned = {str(path.relative_to(folder)): {"label": path.resolve().name, "row": None} for path in sorted(found)}
    if not planned:
        raise ZvosError(f"{folder} holds no run or sweep: there is no job.json, scores.json or sweep.json in it")
    order = [None, *grid.get("rows", {})]
    rows: dict[str, Row] = {}
    problems = []
    for name, entry in sorted(
        planned.items(), key=lambda item: order.index(item[1]["row"]) if item[1]["row"] in order else 0
    ):
        published = grid.get("rows", {}).get(entry["row"], {}).get("published", {})
        row = rows.setdefault(entry["label"], Row(entry["label"], published))
        record, scores = read_job(folder / name), _read(folder / name / "scores.json")
        status = record.get("status", "finished" if scores else "not started")
        if status == "finished" and scores:
            row.jobs.append(Job(folder / name, record.get("config", {}), scores))
        else:
            words = {
                "running": "unfinished",
                "finished": "finished without scores",
                "failed": f"failed: {record.get('error')}",
            }
            problems.append((row.label if name == "." else name, words.get(status, status)))
    if baseline is not None and baseline not in rows:
        raise ZvosError(f"There is no row {baseline!r}. The rows are: {', '.join(rows)}")
    default = next(
        (entry["label"] for entry in planned.values() if grid and entry["row"] == grid.get("baseline")), None
    )
    chosen = rows[baseline or default or next(iter(rows))]
    return Results(grid.get("title") or folder.resolve().name, list(rows.values()), chosen, problems)
