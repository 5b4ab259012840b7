"""Charts for the page, as SVG in data addresses."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from zvos.reports.comparison import Benchmark, Comparison, Method
from zvos.reports.pictures import data_address

MOST_SEQUENCES = 40  # in the chart of differences; beyond it, those that changed most


def line_style(comparison: Comparison, method: Method) -> dict[str, Any]:
    number = comparison.methods.index(method)
    return {"color": f"C{number % 10}", "linestyle": ("-", "--", ":")[number // 10 % 3]}


def finish_chart(figure: Figure, comparison: Comparison, methods: Sequence[Method]) -> str:
    """Add a legend of the methods, and encode the figure."""
    marked = comparison.labels(comparison.benchmarks)[0]
    labels = [marked[method] for method in methods]
    handles = [Line2D([], [], linewidth=3, **line_style(comparison, method)) for method in methods]
    columns = max(1, min(5, 130 // (8 + max(map(len, labels)))))
    legend = figure.legend(handles, ["."] * len(labels), loc="outside upper left", ncols=columns, frameon=False)
    for text, label in zip(legend.get_texts(), labels, strict=True):  # a legend skips labels that start with _
        text.set(text=label, parse_math=False)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    with warnings.catch_warnings(), rc_context({"svg.fonttype": "none"}):  # the browser has more scripts' fonts
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(data := io.BytesIO(), format="svg")
    return data_address(data.getvalue(), "svg+xml")


def differences(comparison: Comparison, benchmark: Benchmark) -> str | None:
    """Each method's change in J from the baseline, by sequence."""
    scores = {method: scored.by("sequences", "J_mean") for method, scored in comparison.on(benchmark)}
    base = scores.pop(comparison.baseline, None)
    if not (base and scores):
        return None
    mean = {name: np.mean([own[name] - base[name] for own in scores.values()]) for name in base}
    names = sorted(sorted(mean, key=lambda name: -abs(mean[name]))[:MOST_SEQUENCES], key=lambda name: mean[name])
    figure = Figure((11, 4.2), layout="constrained")
    axes, width = figure.add_subplot(), 0.8 / len(scores)
    for number, (method, own) in enumerate(scores.items()):
        places = np.arange(len(names)) - 0.4 + (number + 0.5) * width
        axes.bar(
            places, [own[name] - base[name] for name in names], width, color=line_style(comparison, method)["color"]
        )
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right", parse_math=False)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_ylabel("Change in J")
    return finish_chart(figure, comparison, list(scores))
