"""The qualitative figure: a column for each frame, and a row for the frames, the truth and each method."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from zvos.files import atomic
from zvos.reports.comparison import Comparison
from zvos.reports.pictures import TRUTH_COLOUR, Place, look

WIDTH, MARGIN, GAP, HEADING = 7.0, 0.9, 0.02, 0.3  # inches; the width is that of two columns
TALLEST = 1.5  # of a picture
DPI = 300


def write_figure(comparison: Comparison, places: Sequence[Place], folder: Path) -> None:
    """`figure.pdf` and `figure.png`."""
    views = [look(comparison, place, min(round(DPI * (WIDTH - MARGIN) / len(places)), 800)) for place in places]
    labels, marks = comparison.labels(list({place.benchmark.name: place.benchmark for place in places}.values()))
    rows = [("Frame", [view.overlay(None) for view in views])] if any(view.image is not None for view in views) else []
    rows.append(("Truth", [view.overlay(view.truth, colour=TRUTH_COLOUR) for view in views]))
    rows += [(labels[method], [view.overlay(view.masks[method]) for view in views]) for method in views[0].masks]

    aspects = [view.size[0] / view.size[1] for view in views]
    tile = min(TALLEST, (WIDTH - MARGIN - GAP * len(views)) / sum(aspects))
    width = MARGIN + tile * sum(aspects) + GAP * len(views)
    note = textwrap.wrap(marks, int(17 * width))
    height = HEADING + len(rows) * (tile + GAP) + 0.12 * len(note)
    figure = Figure((width, height))
    style: dict[str, Any] = {"fontsize": 7, "parse_math": False, "transform": figure.dpi_scale_trans}
    for row, (label, pictures) in enumerate(rows):
        left, bottom = MARGIN, height - HEADING - row * (tile + GAP) - tile
        figure.text(left - 0.05, bottom + tile / 2, textwrap.fill(label, 14), ha="right", va="center", **style)
        for place, picture, aspect in zip(places, pictures, aspects, strict=True):
            axes = figure.add_axes((left / width, bottom / height, tile * aspect / width, tile / height))
            axes.imshow(picture, aspect="auto", interpolation="none")
            axes.set_axis_off()
            if row == 0:
                letters = max(6, int(17 * tile * aspect))
                title = "\n".join(_shortened(text, letters) for text in (place.sequence, place.frame))
                figure.text(left + tile * aspect / 2, bottom + tile + 0.03, title, ha="center", va="bottom", **style)
            left += tile * aspect + GAP
    figure.text(0.02, 0.02, "\n".join(note), va="bottom", **style)
    for kind in ("pdf", "png"):
        with atomic(folder / f"figure.{kind}") as partial, rc_context({"pdf.fonttype": 42}):  # publishers refuse type 3
            figure.savefig(partial, format=kind, dpi=DPI)


def _shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"…{text[1 - letters :]}"
