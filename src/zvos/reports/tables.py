"""The tables of a comparison."""

import json
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from zvos.files import fingerprint
from zvos.metrics.protocols import MEASURES
from zvos.metrics.saliency import SALIENCY
from zvos.reports.comparison import Benchmark, Comparison, Method
from zvos.reports.intervals import Change
from zvos.reports.table import Cell, Column, Table

HEADINGS = {key: key.replace("_", " ") for key in MEASURES} | {"JF_mean": "J&F", "T_mean": "T"}
HEADINGS |= {key: key for key in SALIENCY} | {"maxF": "max F", "E": "max E"}
MEANS = {"J_mean": "J", "F_mean": "F", "JF_mean": "J&F"}
_LOWER_IS_BETTER = ("J_decay", "F_decay", "T_mean", "MAE")
_BOLD = "The best measured figure is in bold."


def main_table(comparison: Comparison, title: str = "Results") -> Table:
    temporal = any(scored.values("T_mean") for method in comparison.methods for scored in method.scored.values())
    note = f"Lower is better for decay{' and T' if temporal else ''}."
    return _by_benchmark(comparison, title, [*MEASURES, "T_mean"], note)


def saliency_table(comparison: Comparison) -> Table:
    hard = [m.label for m in comparison.methods if any(s.runs[0].get("soft") is False for s in m.scored.values())]
    note = f" Without soft masks, and so scored on hard ones: {', '.join(hard)}." if hard else ""
    return _by_benchmark(comparison, "Saliency", SALIENCY, f"Lower is better for MAE.{note}")


def _by_benchmark(comparison: Comparison, title: str, keys: Sequence[str], note: str) -> Table:
    """Published figures follow the measured ones, in rows of their own."""
    labels, marks = comparison.labels(comparison.benchmarks)
    measured = [method for method in comparison.methods if method.scored]
    published = [
        method
        for method in comparison.methods
        if not method.scored and any(key in figures for figures in method.published.values() for key in keys)
    ]
    columns = []
    for benchmark in comparison.benchmarks:
        for key in keys:
            cells = with_best(key, [score_cell(method, benchmark, key) for method in measured])
            cells += [figure_cell(method.published.get(benchmark.name, {}).get(key)) for method in published]
            columns.append(Column(HEADINGS[key], cells, group_name(comparison, benchmark)))
    rows = [labels[method] for method in measured] + [f"{method.label} (published)" for method in published]
    copied = "Published figures were given, not measured." if published else ""
    caption = sentences(scored_on(comparison.benchmarks), note, _BOLD if len(measured) > 1 else "", copied, marks)
    return Table(title, "Method", rows, columns, caption, len(measured) if published else None).filled()


def changes_table(comparison: Comparison) -> Table:
    labels, marks = comparison.labels(comparison.benchmarks)
    methods = [method for method in comparison.methods if method.scored and method is not comparison.baseline]
    columns = [
        change_column(comparison, methods, benchmark, key) for benchmark in comparison.benchmarks for key in MEANS
    ]
    caption = sentences("The 95% intervals are from a paired bootstrap over sequences.", marks)
    title = f"Change from {labels[comparison.baseline]}"
    return Table(title, "Method", [labels[method] for method in methods], columns, caption).filled()


def breakdowns(comparison: Comparison) -> Iterator[Table]:
    """For each benchmark, the scores by class, by attribute and by sequence."""
    for benchmark in comparison.benchmarks:
        first = comparison.on(benchmark)[0][1].runs[0]
        if classes := first.get("classes"):
            yield _breakdown(comparison, benchmark, "Class", "classes", {name: [name] for name in classes})
        if benchmark.attributes:
            rows = {f"{attribute} ({len(names)})": names for attribute, names in benchmark.attributes.items()}
            yield _breakdown(comparison, benchmark, "Attribute", "sequences", rows)
        yield _breakdown(comparison, benchmark, "Sequence", "sequences", {name: [name] for name in first["sequences"]})


def _breakdown(
    comparison: Comparison, benchmark: Benchmark, corner: str, part: str, rows: Mapping[str, Sequence[str]]
) -> Table:
    """Each row is the mean over some of the `sequences` or `classes`, and methods are the columns."""
    labels, marks = comparison.labels([benchmark])
    methods, by_measure = comparison.on(benchmark), {}
    for key in ("J_mean", "F_mean"):
        scores = [scored.by(part, key) for _, scored in methods]
        lines = ([figure_cell(fmean(own[name] for name in names)) for own in scores] for names in rows.values())
        by_measure[key] = [with_best(key, line) for line in lines]
    columns = [
        Column(MEANS[key], [line[number] for line in lines], labels[method])
        for number, (method, _) in enumerate(methods)
        for key, lines in by_measure.items()
    ]
    note = "Means over the sequences that have each attribute, with their number." if corner == "Attribute" else ""
    caption = sentences(scored_on([benchmark]), note, marks)
    return Table(f"{benchmark.name} by {corner.lower()}", corner, list(rows), columns, caption)


def cost_table(comparison: Comparison) -> Table:
    methods = [method for method in comparison.methods if method.cost]
    rows = [method.label for method in methods]
    return Table("Cost", "Method", rows, cost_columns(methods), comparison.cost_method).filled()


def settings_table(comparison: Comparison) -> Table:
    methods = [method for method in comparison.methods if method.settings]
    keys = differing([method.settings for method in methods])
    columns = [Column(m.label, [Cell(setting_text(m.settings.get(key))) for key in keys]) for m in methods]
    return Table("Settings that differ", "Setting", keys, columns).filled()


def differing(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys whose values are not all equal."""
    keys = dict.fromkeys(key for own in settings for key in own)
    return [key for key in keys if any(own.get(key) != settings[0].get(key) for own in settings)]


def setting_text(value: Any) -> str:
    """As it would be typed. A record of hashes is shown as one hash."""
    if isinstance(value, Mapping):
        return fingerprint(value)[:6]
    return value if isinstance(value, str) else json.dumps(value)


def score_cell(method: Method, benchmark: Benchmark, key: str) -> Cell:
    """The mean over seeds, with their standard deviation if there are several."""
    values = method.scored[benchmark.name].values(key) if benchmark.name in method.scored else []
    cell = figure_cell(fmean(values) if values else None)
    return cell._replace(text=f"{cell.text} ± {stdev(values):.1f}") if len(values) > 1 else cell


def figure_cell(value: float | None, template: str = "{:z.1f}") -> Cell:
    return Cell() if value is None else Cell(template.format(value), value)


def with_best(key: str, cells: list[Cell]) -> list[Cell]:
    """Figures that print alike are equally good. One figure alone is not the best."""
    shown = [None if cell.value is None else round(cell.value, 1) for cell in cells]
    present = [value for value in shown if value is not None]
    if len(present) < 2:
        return cells
    best = min(present) if key in _LOWER_IS_BETTER else max(present)
    return [cell._replace(bold=value == best) for cell, value in zip(cells, shown, strict=True)]


def change_column(comparison: Comparison, methods: Sequence[Method], benchmark: Benchmark, key: str) -> Column:
    cells = [_change_cell(comparison.change(method, benchmark, key)) for method in methods]
    return Column(f"Δ{MEANS[key]} [95% interval]", cells, group_name(comparison, benchmark))


def _change_cell(change: Change | None) -> Cell:
    if change is None:
        return Cell()
    interval = "" if change.low is None else f" [{change.low:+z.1f}, {change.high:+z.1f}]"
    return Cell(f"{change.mean:+z.1f}{interval}", change.mean)


def cost_columns(methods: Sequence[Method]) -> list[Column]:
    costs = [method.cost for method in methods]
    return [
        Column("Parameters", [figure_cell(cost.parameters / 1e6 if cost else None, "{:.2f} M") for cost in costs]),
        Column("GFLOPs", [figure_cell(cost.gflops if cost else None, "{:.2f}") for cost in costs]),
        Column("Frames/s", [figure_cell(cost.frames_per_second if cost else None) for cost in costs]),
    ]


def group_name(comparison: Comparison, benchmark: Benchmark) -> str:
    return benchmark.name if len(comparison.benchmarks) > 1 else ""


def scored_on(benchmarks: Sequence[Benchmark]) -> str:
    merged = ", ".join(benchmark.name for benchmark in benchmarks if benchmark.merged)
    where = f" in {merged}" if len(benchmarks) > 1 else ""
    note = f"Several labelled objects{where} are scored as one foreground." if merged else ""
    return sentences(f"Scored on {'; '.join(benchmark.description for benchmark in benchmarks)}.", note)


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))
