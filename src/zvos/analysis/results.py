"""Reads the jobs of a run or a sweep into rows. Jobs share a row only if they differ in nothing but their seed."""

import csv
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from zvos.checkpoint import locate, read_blueprint
from zvos.data.catalog import open_data
from zvos.errors import ZvosError
from zvos.files import fingerprint, list_files, natural_key
from zvos.images import read_mask
from zvos.records import identity, read_job, read_json
from zvos.reports.comparison import Benchmark, Comparison, Cost, Method, Scored, accepted_marks
from zvos.reports.predictions import count_sequences
from zvos.reports.tables import differing, setting_text
from zvos.structures import Mask, Video

NAMED = 3  # of the settings that set a job apart, in its row's label
_EVALUATED = ("checkpoint", "refine", "flip", "flow", "encoding")  # the settings of a score that has no job


@dataclass(frozen=True)
class Job:
    folder: Path
    record: dict[str, Any]  # empty for an evaluation, or for a file of `zvos score`
    scores: dict[str, Any]

    @property
    def config(self) -> dict[str, Any]:
        return self.record.get("config", {})

    @property
    def settings(self) -> dict[str, Any]:
        return identity(self.record) if self.record else {k: self.scores[k] for k in _EVALUATED if k in self.scores}

    @property
    def scored_on(self) -> str:
        """Equal for scores that can be paired."""
        about = [self.scores.get(key) for key in ("data", "split", "protocol", "frames")]
        return fingerprint([about, sorted(self.scores["sequences"])])

    def curves(self) -> dict[str, dict[int, float]]:
        """Each metric of the last stage by step. Where a resumed run went over steps again, the later value stands."""
        stages = [name for name, changes in (self.config.get("stages") or {}).items() if changes is not None]
        files = (self.folder / "logs" / stages[-1]).glob("*/metrics.csv") if stages else []
        curves: dict[str, dict[int, float]] = {}
        for path in sorted(files, key=lambda path: natural_key(path.parent.name)):
            with path.open(newline="", encoding="utf-8") as file:
                for line in csv.DictReader(file):
                    for metric, text in line.items():
                        with suppress(ValueError, TypeError, KeyError):  # not logged at this step, or cut short
                            step, value = int(line["step"]), float(text)
                            curves.setdefault(metric, {})[step] = value
        return {metric: dict(sorted(points.items())) for metric, points in curves.items()}

    def model(self) -> Path | None:
        """Its checkpoint, unless that is gone or would import the user's code."""
        with suppress(ZvosError):
            read_blueprint(path := locate(self.folder / "model.ckpt"))
            return path
        return None

    def mask(self, sequence: str, frame: str) -> Mask | None:
        with suppress(ZvosError):
            return read_mask(self.folder / "masks" / sequence / f"{frame}.png")
        return None

    def videos(self) -> dict[str, Video]:
        """Those that were scored, unless the data has moved or only the user's own code can read it."""
        source = self.config.get("data")
        if source and not source.get("_target_") and (self.folder / "masks").is_dir():
            with suppress(ZvosError):
                data = open_data(**source)
                return {v.name: v for v in data.train + data.dev + data.test if v.name in self.scores["sequences"]}
        return {}


@dataclass(eq=False)
class Row(Method):
    """The finished jobs that differ only in their seed."""

    jobs: list[Job] = field(default_factory=list)

    def by_sequence(self, key: str) -> dict[str, float]:
        """Means over seeds."""
        return Scored([job.scores for job in self.jobs]).by("sequences", key)


@dataclass
class Results(Comparison):
    methods: Sequence[Row]

    @property
    def finished(self) -> list[Row]:
        return [row for row in self.methods if row.jobs]


def load_results(folder: Path, baseline: str | None = None) -> Results:
    """`folder` is a job's or a sweep's, or holds jobs, evaluations or the files of `zvos score --json`."""
    if not folder.is_dir():
        raise ZvosError(f"{folder} is not a folder")
    sweep = read_json(folder / "sweep.json")
    grid = sweep.get("ablation") or {}
    grid_rows, planned = grid.get("rows", {}), sweep.get("jobs") or _found(folder)
    places = {row: place for place, row in enumerate(grid_rows, start=1)}
    jobs: dict[str, list[Job]] = {}
    problems = []
    for name, entry in sorted(planned.items(), key=lambda item: places.get(item[1]["row"], 0)):
        job = Job(folder / name, read_job(folder / name), _read_scores(folder / name / "scores.json"))
        finished = jobs.setdefault(entry["label"], [])
        if problem := _problem(job):
            problems.append((entry["label"] if name == "." else name, problem))
        else:
            finished.append(job)
    if not sweep and "job.json" not in (names := list_files(folder, {".json"})):
        jobs |= _score_files([folder / name for name in names], taken=jobs)
    if not jobs:
        raise ZvosError(f"{folder} holds no run or sweep: there is no job.json, sweep.json or file of scores in it")

    benchmarks = _benchmarks([job for own in jobs.values() for job in own])
    row_names = {entry["label"]: entry["row"] for entry in planned.values()}
    rows: dict[str, Row] = {}
    default = None
    for label, own in jobs.items():
        for row in _rows(label, own, benchmarks, grid_rows.get(row_names.get(label), {}).get("published") or {}):
            rows[row.label] = row
            if grid and row_names[label] == grid.get("baseline"):
                default = default or row
    if baseline is not None and baseline not in rows:
        raise ZvosError(f"There is no row {baseline!r}. The rows are: {'; '.join(rows)}")
    chosen = rows[baseline] if baseline else default or next(iter(rows.values()))
    title = grid.get("title") or folder.resolve().name
    return Results(title, list(benchmarks.values()), list(rows.values()), chosen, problems)


def _found(folder: Path) -> dict[str, dict[str, Any]]:
    """The jobs and evaluations in a folder that no sweep planned."""
    places = sorted({path.parent for name in ("job.json", "*/job.json", "*/scores.json") for path in folder.glob(name)})
    return {str(path.relative_to(folder)): {"label": path.resolve().name, "row": None} for path in places}


def _score_files(paths: Sequence[Path], taken: Collection[str]) -> dict[str, list[Job]]:
    """By label. An evaluation is named after its folder, where its masks are, and other scores after their file."""
    jobs = {}
    for path in paths:
        if (scores := _read_scores(path)) and "checkpoint" in scores and path.name == "scores.json":
            jobs[path.parent.resolve().name] = [Job(path.parent, {}, scores)]
        elif scores:
            jobs[path.name if path.stem in taken else path.stem] = [Job(path, {}, scores)]
    return jobs


def _read_scores(path: Path) -> dict[str, Any]:
    """Nothing, if the file is about something else."""
    scores = read_json(path)
    is_summary = isinstance(scores, dict) and "J_mean" in scores and isinstance(scores.get("sequences"), dict)
    return scores if is_summary else {}


def _problem(job: Job) -> str | None:
    status = job.record.get("status", "finished" if job.scores else "not started")
    if status == "finished":
        return None if job.scores else "finished without scores"
    return {"running": "unfinished", "failed": f"failed: {job.record.get('error')}"}.get(status, status)


def _benchmarks(jobs: Sequence[Job]) -> dict[str, Benchmark]:
    """By `scored_on`."""
    benchmarks: dict[str, Benchmark] = {}
    for job in jobs:
        if earlier := benchmarks.get(job.scored_on):
            benchmarks[job.scored_on] = replace(earlier, videos=earlier.videos or job.videos())
            continue
        scores = job.scores
        data, layout = scores.get("data", "annotations"), scores.get("layout") or scores.get("annotations", "")
        name = " ".join(filter(None, [data, scores.get("split")]))
        if any(other.name == name for other in benchmarks.values()):
            name = f"{name} ({len(benchmarks) + 1})"
        split = f"{scores['split']} split, " if "split" in scores else ""
        description = f"{data}, {split}{count_sequences(len(scores['sequences']))}"
        benchmarks[job.scored_on] = Benchmark(name, description, "merged" in layout, job.videos())
    return benchmarks


def _rows(
    label: str, jobs: Sequence[Job], benchmarks: Mapping[str, Benchmark], published: Mapping[str, float]
) -> Iterator[Row]:
    """A row for each kind of job under one label, named by what sets it apart."""
    figures = {f"{measure}_mean": value for measure, value in published.items()}
    kinds: dict[str, list[Job]] = {}
    for job in jobs:
        kinds.setdefault(fingerprint([job.settings, job.scored_on]), []).append(job)
    if not kinds:
        yield Row(label, published={"": figures})
    traits = [alike[0].settings | {"scored on": benchmarks[alike[0].scored_on].name} for alike in kinds.values()]
    keys = differing(traits)
    for number, (alike, own) in enumerate(zip(kinds.values(), traits, strict=True), start=1):
        words = [f"{key}={setting_text(own.get(key))}" for key in keys[:NAMED]]
        words += [f"variant {number}"] if len(kinds) > 1 and not 0 < len(keys) <= NAMED else []
        first, name = alike[0], benchmarks[alike[0].scored_on].name
        scored = Scored([job.scores for job in alike], first.mask if (first.folder / "masks").is_dir() else None)
        yield Row(
            f"{label} ({', '.join(words)})" if words else label,
            {name: scored},
            {name: figures},
            list(dict.fromkeys(mark for job in alike for mark in _marks(job))),
            first.settings,
            Cost(first.scores["parameters"]) if "parameters" in first.scores else None,
            list(alike),
        )


def _marks(job: Job) -> Iterator[str]:
    yield from accepted_marks(job.record)
    if job.record and not job.record.get("provenance"):
        yield "provenance unknown"
    if "marks" not in job.scores and _scored_what_it_trained_on(job):
        yield "trained on these videos"


def _scored_what_it_trained_on(job: Job) -> bool:
    """Release 0.1 recorded no marks, but its config and layout tell."""
    stages = [job.config, *filter(None, (job.config.get("stages") or {}).values())]
    on_dev = job.scores.get("split") == "dev" and any(stage.get("train", {}).get("use_dev") for stage in stages)
    return bool(job.record) and (on_dev or "both train and test" in job.scores.get("layout", ""))
