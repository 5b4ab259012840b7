"""Scores as a table in the terminal."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from zvos.metrics.protocols import MEASURES, Summary
from zvos.metrics.saliency import SALIENCY


def print_scores(summary: Summary, title: str = "") -> None:
    """Print a row for each sequence, for each class if there are any, and for the mean, then the marks."""
    measures = [measure for measure in (*MEASURES, "T_mean", *SALIENCY) if measure in summary]
    table = Table(title=Text(title) if title else None, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("Sequence", overflow="fold")
    for measure in measures:
        table.add_column(measure.replace("JF", "J&F").replace("_", "\n"), justify="right", no_wrap=True)

    def add(name: str, row: Mapping[str, float | None], style: str = "") -> None:
        values = (row.get(measure) for measure in measures)
        table.add_row(Text(name), *("-" if value is None else f"{value:z.1f}" for value in values), style=style)

    for part in ("sequences", "classes"):
        for name, row in summary.get(part, {}).items():
            add(name, row)
        table.add_section()
    if "classes" in summary:
        add("Mean of sequences", summary["over_sequences"])
    add(f"Mean of {len(summary['classes'])} classes" if "classes" in summary else "Mean", summary, "bold")
    console = Console()
    console.width = max(console.width, 16 + 7 * len(measures))  # rather wrap lines than cut figures short
    console.print(table)
    for mark in summary.get("marks", ()):
        console.print(Text(f"Note: {mark}."), soft_wrap=True)
