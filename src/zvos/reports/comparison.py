"""Methods, the benchmarks that they were scored on, and their scores: all that a report is made from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from zvos.metrics.protocols import Summary
from zvos.reports.intervals import Change, paired_change
from zvos.structures import Mask, Video

MaskLookup = Callable[[str, str], Mask | None]  # by the sequence's name and the frame's
SIGNS = "†‡§¶"


def accepted_marks(record: Mapping[str, Any]) -> list[str]:
    """What a job went on in spite of."""
    return [f"accepted changes: {', '.join(changes)}"] if (changes := record.get("accepted_changes")) else []


class Cost(NamedTuple):
    parameters: float
    gflops: float | None = None  # for each frame
    frames_per_second: float | None = None


@dataclass(frozen=True)
class Benchmark:
    """The sequences of one split, as one protocol scores them."""

    name: str
    description: str  # in a caption's words
    merged: bool = False  # a frame may have several labelled objects
    videos: Mapping[str, Video] = field(default_factory=dict)  # for pictures; empty if the data is not at hand
    attributes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the sequences that have each


@dataclass(frozen=True)
class Scored:
    """One method on one benchmark, with a summary for each seed."""

    runs: Sequence[Summary]
    masks: MaskLookup | None = None  # of the first seed

    @property
    def marks(self) -> list[str]:
        return list(dict.fromkeys(mark for run in self.runs for mark in run.get("marks", ())))

    def values(self, key: str) -> list[float]:
        """A measure for each seed; empty unless all have it."""
        values = [run.get(key) for run in self.runs]
        return [] if None in values else [float(value) for value in values if value is not None]

    def mean(self, key: str) -> float | None:
        return float(np.mean(values)) if (values := self.values(key)) else None

    def by(self, part: str, key: str) -> dict[str, float]:
        """Means over seeds, for each of the `sequences` or `classes`."""
        names = self.runs[0].get(part, {})
        return {name: float(np.mean([run[part][name][key] for run in self.runs])) for name in names}

    def change(self, baseline: "Scored", key: str) -> Change:
        """Paired by sequence, or by class where the protocol averages classes."""
        part = "classes" if "classes" in self.runs[0] else "sequences"
        names = list(self.runs[0][part])
        ours, theirs = ([[run[part][name][key] for name in names] for run in side.runs] for side in (self, baseline))
        return paired_change(np.array(ours), np.array(theirs))


@dataclass(eq=False)
class Method:
    """A row of a report. The keys of `scored` and `published` are the names of benchmarks."""

    label: str
    scored: dict[str, Scored] = field(default_factory=dict)
    published: dict[str, dict[str, float]] = field(default_factory=dict)  # under the keys of a summary
    marks: list[str] = field(default_factory=list)  # true of all its scores
    settings: dict[str, Any] = field(default_factory=dict)
    cost: Cost | None = None

    def marks_on(self, benchmarks: Sequence[Benchmark]) -> list[str]:
        """What must be said beside its scores on these."""
        marks = list(self.marks) if any(benchmark.name in self.scored for benchmark in benchmarks) else []
        for benchmark in benchmarks:
            own = self.scored[benchmark.name].marks if benchmark.name in self.scored else []
            marks += [f"{mark} ({benchmark.name})" if len(benchmarks) > 1 else mark for mark in own]
        return marks


@dataclass
class Comparison:
    title: str
    benchmarks: list[Benchmark]
    methods: Sequence[Method]
    baseline: Method
    problems: list[tuple[str, str]] = field(default_factory=list)  # a job's folder, and why it has no scores
    cost_method: str = ""  # how the costs were measured, in a caption's words

    def on(self, benchmark: Benchmark) -> list[tuple[Method, Scored]]:
        return [(method, method.scored[benchmark.name]) for method in self.methods if benchmark.name in method.scored]

    def change(self, method: Method, benchmark: Benchmark, key: str) -> Change | None:
        """From the baseline, if both were scored on the benchmark."""
        ours, theirs = method.scored.get(benchmark.name), self.baseline.scored.get(benchmark.name)
        if not ours or not theirs or ours is theirs:
            return None
        return ours.change(theirs, key) if ours.values(key) and theirs.values(key) else None

    def labels(self, benchmarks: Sequence[Benchmark]) -> tuple[dict[Method, str], str]:
        """Each method's label with a sign for each of its marks, and the sentences that explain the signs.

        A mark that all methods have needs no sign.
        """
        marks = {method: method.marks_on(benchmarks) for method in self.methods}
        measured = [own for method, own in marks.items() if any(b.name in method.scored for b in benchmarks)]
        every = list(dict.fromkeys(mark for own in measured for mark in own))
        common = [mark for mark in every if all(mark in own for own in measured)]
        particular = (mark for mark in every if mark not in common)
        signs = {mark: SIGNS[n % len(SIGNS)] * (1 + n // len(SIGNS)) for n, mark in enumerate(particular)}
        labels = {m: " ".join([m.label, *(signs[mark] for mark in own if mark in signs)]) for m, own in marks.items()}
        sentences = [f"Note: {mark}." for mark in common] + [f"{sign} {mark}." for mark, sign in signs.items()]
        return labels, " ".join(sentences)
