"""Pictures of a `View`, for notebooks and W&B. Each function returns a PIL image."""

import io
import math
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from zvos.analysis.attention import View
from zvos.inference.overlay import draw

Pixel = tuple[float, float]


class Tile(NamedTuple):
    title: str
    picture: np.ndarray | None = None
    values: np.ndarray | None = None  # a map laid over the picture, or a vector
    mark: Pixel | None = None


def sheet(tiles: list[Tile], columns: int = 4) -> Image.Image:
    """Tiles in a grid. Each map is stretched over the colour scale, and its title gives its range."""
    rows = math.ceil(len(tiles) / columns)
    figure = Figure((3.2 * columns, 2.25 * rows), dpi=90, layout="constrained")
    for number, (title, picture, values, mark) in enumerate(tiles, start=1):
        axes = figure.add_subplot(rows, columns, number)
        span = "" if values is None else f"\n{values.min():.3g} to {values.max():.3g}"
        axes.set_title(title + span, fontsize=10, parse_math=False)
        if picture is None:
            assert values is not None
            axes.stairs(np.sort(values), fill=True)
            axes.set(ylim=(0, 1), xticks=[], box_aspect=0.55)
            continue
        axes.imshow(picture if values is None else picture.mean(axis=2), cmap="gray", extent=(0, 1, 1, 0))
        if values is not None:
            axes.imshow(values, cmap="inferno", alpha=0.75, interpolation="bilinear", extent=(0, 1, 1, 0))
        if mark:
            axes.plot(*mark, "+", color="cyan", markersize=14, markeredgewidth=2)
        axes.set(xticks=[], yticks=[], aspect=picture.shape[0] / picture.shape[1])
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return Image.open(buffer).convert("RGB")


def centre(view: View) -> Pixel:
    """The pixel of the predicted object that is nearest its middle."""
    points = np.argwhere(view.mask) / view.mask.shape
    if not len(points):
        return 0.5, 0.5
    y, x = points[np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()]
    return float(x), float(y)


def _inputs(view: View, pixel: Pixel | None = None) -> list[Tile]:
    return [Tile("Frame and mask", draw(view.frame, view.mask), mark=pixel), Tile("Flow", view.flow, mark=pixel)]


def mat(view: View, stage: int | str = 4, layer: int = 0, pixel: Pixel | None = None) -> Image.Image:
    """MATNet's Fig. 3, with the soft attention and one pixel's affinity."""
    name, pixel = f"mat.{stage}", pixel or centre(view)
    before, after = view.map(f"{name}.before"), view.map(f"{name}.after")
    return sheet(
        [
            *_inputs(view, pixel),
            Tile("Soft attention, appearance", view.frame, view.map(f"{name}.appearance_attention", layer)),
            Tile("Soft attention, motion", view.flow, view.map(f"{name}.motion_attention", layer)),
            Tile("Affinity of the marked pixel", view.frame, view.affinity(name, pixel, layer), pixel),
            Tile("Appearance features before MAT", view.frame, before),
            Tile("After MAT", view.frame, after),
            Tile("Their difference", view.frame, after - before),
        ]
    )


def ssa(view: View) -> Image.Image:
    """SSA's spatial gates over its sorted channel gates, for each stage."""
    stages = [name.removesuffix(".global_gate") for name in view.names("ssa.") if name.endswith("global_gate")]
    spatial = [Tile(f"{s}: spatial gate", view.frame, view.map(f"{s}.spatial_gate")) for s in stages]
    titles = {s: f"Channel gates; global gate {view.map(f'{s}.global_gate')[0]:.2f}" for s in stages}
    return sheet(spatial + [Tile(title, values=view.map(f"{s}.channel_gate")) for s, title in titles.items()])


def boundaries(view: View) -> Image.Image:
    """MATNet's Fig. 4: the mined pixels, and BAR's boundary at each stage."""
    stages = [Tile(name, view.frame, view.map(name)) for name in view.names("bar.")]
    return sheet([*_inputs(view), Tile("Mined pixels", view.frame, view.mined()), *stages])


def rtm(view: View, prefix: str = "rtm.3.", pixel: Pixel | None = None, head: int | None = None) -> Image.Image:
    """One pixel's attention, and the gate if there is one, for each branch whose name starts with `prefix`."""
    pixel, tiles = pixel or centre(view), []
    for name in view.affinities(prefix):
        tiles.append(Tile(f"{name}: attention", view.source(name), view.affinity(name, pixel, head=head)))
        if view.layers(f"{name}.gate"):
            tiles.append(Tile(f"{name}: gate", view.frame, view.map(f"{name}.gate")))
    return sheet([*_inputs(view, pixel), *tiles])


def stafm(view: View) -> Image.Image:
    """Appearance's share of each position over its sorted share of the channels, for each fused stage."""
    names = view.names("fusion.")
    spatial = [Tile(name, view.frame, view.map(name)) for name in names if name.endswith("spatial_weight")]
    channel = [Tile(name, values=view.map(name)) for name in names if name.endswith("channel_weight")]
    return sheet(spatial + channel, max(1, len(spatial)))


def attention(view: View, pixel: Pixel | None = None) -> Image.Image:
    """The main attention figure of whichever network this is."""
    if names := view.affinities("mat."):
        return mat(view, names[len(names) // 2].removeprefix("mat."), pixel=pixel)
    return rtm(view, "rtm.3." if view.affinities("rtm.") else "", pixel)
