"""Lays tiles out on a sheet, each map with its colour bar."""

import io
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import CenteredNorm, PowerNorm
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from zvos.analysis.attention.view import Pixel
from zvos.errors import ZvosError

AREA = 4.6  # of a tile's picture, in square inches
MARGINS = 0.2, 0.28, 0.5  # inches between tiles, for a title, and for a colour bar


class Scale(NamedTuple):
    """A colour bar. It runs from 0, or from `-top` if it is signed, and is never stretched to the values' spread."""

    label: str
    top: float
    signed: bool = False
    power: float = 1  # below 1, small values get more of the bar

    def covering(self, maps: Iterable[np.ndarray]) -> "Scale":
        """Widened to hold all of these."""
        values = np.concatenate([x[np.isfinite(x)] for x in maps])
        top, lowest = float(np.abs(values).max(initial=self.top)), values.min(initial=0)
        return self._replace(top=top, signed=self.signed or bool(lowest < 0))


class Tile(NamedTuple):
    title: str
    picture: np.ndarray | None = None
    values: np.ndarray | None = None  # a map laid over the picture, or a vector
    mark: Pixel | None = None
    scale: Scale = Scale("", 0)


class Sheet(PngImageFile):
    """A PIL image that keeps its matplotlib `figure`, so that a PDF or an SVG of it has real text and lines."""

    def __init__(self, figure: Figure) -> None:
        canvas, png = FigureCanvasAgg(figure), io.BytesIO()
        canvas.draw()
        Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").save(png, "png", compress_level=1)
        png.seek(0)
        super().__init__(png)
        self.figure = figure

    def save(self, fp: Any, format: str | None = None, **params: Any) -> None:
        kind = (format or (Path(fp).suffix[1:] if isinstance(fp, str | Path) else "")).lower()
        if kind not in ("pdf", "svg"):
            return super().save(fp, format, **params)
        # Publishers refuse the default Type 3 fonts, and merging a map with its picture fades it against its bar.
        with matplotlib.rc_context({"pdf.fonttype": 42, "image.composite_image": False}):
            self.figure.savefig(fp, format=kind, dpi=params.pop("dpi", 200), **params)


def sheet(tiles: list[Tile], columns: int = 4) -> Sheet:
    """Tiles in a grid, whose cells have the first picture's proportions."""
    if not tiles:
        raise ZvosError("There is nothing to draw: this network does not have these blocks")
    columns = min(columns, len(tiles))
    shape = next((tile.picture.shape for tile in tiles if tile.picture is not None), (9, 16))
    width, height = (AREA * shape[1] / shape[0]) ** 0.5, (AREA * shape[0] / shape[1]) ** 0.5
    gap, above, below = MARGINS
    cell = max(width, 2.4) + gap, above + height + below
    size = cell[0] * columns, cell[1] * math.ceil(len(tiles) / columns)
    figure = Figure(size, dpi=100)

    def place(left: float, bottom: float, tall: float) -> Axes:
        return figure.add_axes((left / size[0], bottom / size[1], width / size[0], tall / size[1]))

    for number, tile in enumerate(tiles):
        row, column = divmod(number, columns)
        left, bottom = (column + 0.5) * cell[0] - width / 2, size[1] - (row + 1) * cell[1] + below
        axes = place(left, bottom, height)
        axes.set_title(tile.title, fontsize=min(10, 130 * cell[0] / (len(tile.title) + 1)), pad=4, parse_math=False)
        if tile.picture is not None:
            _draw_picture(axes, tile, tile.picture, None if tile.values is None else place(left, bottom - 0.12, 0.08))
        elif tile.values is not None:
            _draw_vector(axes, tile.scale, tile.values)
        else:
            axes.set_axis_off()
    return Sheet(figure)


def _draw_picture(axes: Axes, tile: Tile, picture: np.ndarray, bar: Axes | None) -> None:
    extent = 0, 1, 1, 0
    if tile.values is None or bar is None:
        axes.imshow(picture, extent=extent)
    else:
        label, top, signed, power = tile.scale.covering([tile.values])
        colours, norm = ("RdBu_r", CenteredNorm(0, top or 1)) if signed else ("inferno", PowerNorm(power, 0, top or 1))
        axes.imshow(picture.mean(axis=2), cmap="gray", vmin=0, vmax=255, extent=extent)
        shown = axes.imshow(tile.values, colours, norm, alpha=0.7, interpolation="nearest", extent=extent)
        axes.figure.colorbar(shown, cax=bar, orientation="horizontal", format="%g")
        bar.locator_params(nbins=4)
        bar.tick_params(labelsize=8, length=2, pad=1)
        bar.set_xlabel(label, fontsize=8, labelpad=1, parse_math=False)
    if tile.mark:
        axes.plot(*tile.mark, "P", color="red", markeredgecolor="white", markersize=9)
    axes.set(xticks=[], yticks=[], aspect=picture.shape[0] / picture.shape[1])


def _draw_vector(axes: Axes, scale: Scale, values: np.ndarray) -> None:
    _, top, signed, _ = scale.covering([values])
    axes.stairs(np.sort(values), fill=True, alpha=0.6)
    axes.set(xlim=(0, len(values)), ylim=(-top * signed, top or 1), xticks=[])
    axes.set_xlabel(f"{len(values)} channels, sorted", fontsize=8)
    axes.tick_params(labelsize=8, direction="in", pad=-20)  # inside, as the tiles lie close together
    axes.set_yticks(np.linspace(*axes.get_ylim(), 5)[1:-1])
    axes.grid(alpha=0.4)
