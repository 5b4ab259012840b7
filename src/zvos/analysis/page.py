"""The report as one HTML page that needs no server, network or script."""

import base64
import io
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Template
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from zvos.analysis.results import Results, Row
from zvos.analysis.tables import caption, cells
from zvos.data.catalog import open_data
from zvos.errors import ZvosError
from zvos.images import read_frame, read_mask
from zvos.inference.overlay import draw
from zvos.structures import Video

WORST = 6  # sequences whose worst frame is shown
MOST_SEQUENCES = 40  # in the chart of differences; beyond it, those that changed most


def _embed(data: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def _chart(figure: Figure, results: Results, rows: list[Row]) -> str:
    handles = [Line2D([], [], color=_colour(results, row), linewidth=3) for row in rows]
    legend = figure.legend(handles, [row.label for row in rows], loc="outside upper left", ncols=5, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.savefig(data := io.BytesIO(), format="svg")
    return _embed(data, "svg+xml")


def _colour(results: Results, row: Row) -> str:
    return f"C{results.rows.index(row) % 10}"


def curves(results: Results) -> str | None:
    """The last stage's loss and development score, a line for each job. What no job logged gets no panel."""
    panels = [
        (metric, label, lines)
        for metric, label in {"loss/total": "Loss", "dev/JF": "Development J&F"}.items()
        if (lines := [(row, points) for row in results.finished for job in row.jobs if (points := job.curve(metric))])
    ]
    if not panels:
        return None
    figure = Figure((11, 3.6), layout="constrained")
    for number, (metric, label, lines) in enumerate(panels, 1):
        axes = figure.add_subplot(1, len(panels), number)
        axes.set(xlabel="Step", ylabel=label, yscale="log" if metric == "loss/total" else "linear")
        for row, points in lines:
            marker = "o" if len(points) < 12 else None
            axes.plot(list(points), list(points.values()), color=_colour(results, row), marker=marker, alpha=0.8)
    return _chart(figure, results, results.finished)


def differences(results: Results) -> str | None:
    """Each row's change in J from the baseline, by sequence."""
    changes = [(row, change) for row in results.rows if (change := row.differences(results.baseline, "J_mean"))]
    if not changes:
        return None
    mean = {name: np.mean([change[name] for _, change in changes]) for name in changes[0][1]}
    names = sorted(sorted(mean, key=lambda name: -abs(mean[name]))[:MOST_SEQUENCES], key=lambda name: mean[name])
    figure = Figure((11, 4.2), layout="constrained")
    axes, width = figure.add_subplot(), 0.8 / len(changes)
    for number, (row, change) in enumerate(changes):
        places = np.arange(len(names)) - 0.4 + (number + 0.5) * width
        axes.bar(places, [change[name] for name in names], width, color=_colour(results, row))
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right", parse_math=False)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_ylabel("Change in J")
    return _chart(figure, results, [row for row, _ in changes])


def _thumbnail(frame: np.ndarray | None, mask: np.ndarray, **style: Any) -> str:
    size = 400, max(1, round(400 * mask.shape[0] / mask.shape[1]))
    small = (
        np.zeros((*size[::-1], 3), np.uint8) if frame is None else cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
    )
    picture = draw(np.asarray(small, np.uint8), cv2.resize(mask * np.uint8(255), size) > 127, **style)
    Image.fromarray(picture).save(data := io.BytesIO(), "JPEG", quality=85)
    return _embed(data, "jpeg")


def worst_frames(results: Results) -> list[dict[str, Any]]:
    """The frames with the lowest J over all rows, one a sequence, each with every row's first seed."""
    jobs = [(row.label, row.jobs[0]) for row in results.finished if (row.jobs[0].folder / "masks").is_dir()]
    if not jobs:
        return []
    first = jobs[0][1]
    jobs = [(label, job) for label, job in jobs if job.scores["per_frame"].keys() == first.scores["per_frame"].keys()]
    videos: dict[str, Video] = {}
    with suppress(ZvosError, KeyError):  # if the data has moved, the masks are shown on black
        videos = {video.name: video for video in getattr(open_data(**first.config["data"]), first.scores["split"])}
    lowest = [
        min((np.mean([job.scores["per_frame"][name][stem][0] for _, job in jobs]), name, stem) for stem in frames)
        for name, frames in first.scores["per_frame"].items()
    ]
    strips = []
    for _, name, stem in sorted(lowest)[:WORST]:
        frame, tiles = None, []
        for index, label in videos[name].labels.items() if name in videos else ():
            if Path(videos[name].frames[index]).stem == stem:
                frame = read_frame(videos[name].frames[index])
                tiles.append(("Annotation", _thumbnail(frame, label.read(), colour=(40, 220, 90))))
        for row, job in jobs:
            if (path := job.folder / "masks" / name / f"{stem}.png").exists():
                tiles.append(
                    (f"{row}: J {job.scores['per_frame'][name][stem][0]:.1f}", _thumbnail(frame, read_mask(path)))
                )
        strips.append({"title": f"{name}, frame {stem}", "tiles": tiles})
    return strips


def html(results: Results) -> str:
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"), autoescape=True)
    parts = {"curves": curves(results), "differences": differences(results), "worst": worst_frames(results)}
    return template.render(results=results, table=cells(results), caption=caption(results), **parts)
