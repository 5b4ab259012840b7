"""Turns what a tap recorded into tiles, on the scale that its kind of value calls for."""

import cv2
import numpy as np

from zvos.analysis.attention.view import Pixel, View
from zvos.analysis.figures.drawing import Scale, Tile
from zvos.inference.overlay import draw

GATE = Scale("", 1)
ATTENTION = Scale("multiple of uniform attention", 8, power=0.5)  # at least to 8, so that flat looks flat
FEATURES = Scale("magnitude", 0)


def centre(view: View) -> Pixel:
    """The pixel that lies deepest inside the predicted object."""
    if not view.mask.any():
        return 0.5, 0.5
    depth = cv2.distanceTransform(np.pad(view.mask, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    y, x = np.unravel_index(depth.argmax(), depth.shape)
    return float(x + 0.5) / depth.shape[1], float(y + 0.5) / depth.shape[0]


def mask_tile(view: View, pixel: Pixel | None = None, title: str = "") -> Tile:
    return Tile(title or f"Frame {view.index} and mask", draw(view.frame, view.mask), mark=pixel)


def input_tiles(view: View, pixel: Pixel | None = None) -> list[Tile]:
    """The frame with its mask, and the flow if the network reads any."""
    tiles = [mask_tile(view, pixel)]
    if view.flows.shape[-1]:
        tiles.append(Tile("Flow", view.flow, mark=pixel))
    return tiles


def map_tile(view: View, name: str, layer: int = 0, title: str = "") -> Tile:
    values, kind = view.map(name, layer), view.meaning(name).kind
    if kind == "distribution":
        values = _times_uniform(values)
    scale = {"gate": GATE, "distribution": ATTENTION, "features": FEATURES}[kind]
    return Tile(title or name, view.source(name) if values.ndim == 2 else None, values, scale=scale)


def block_tiles(view: View, name: str, pixel: Pixel, layer: int = 0, head: int | None = None) -> list[Tile]:
    """A map's one tile, or the attention of `pixel` with a tile for each frame that it reads."""
    meaning = view.meaning(name)
    if meaning.kind != "attention":
        return [map_tile(view, name, layer)]
    row, positions = _times_uniform(view.affinity(name, pixel, layer, head)), view.source_positions(name)
    pictures, maps = (np.hsplit(x, len(positions)) for x in (view.source(name), row))
    return on_one_scale(
        [
            Tile(
                f"{name} on {meaning.source} {view.indices[t]}",
                picture,
                values,
                pixel if t == view.position else None,
                ATTENTION,
            )
            for t, picture, values in zip(positions, pictures, maps, strict=True)
        ]
    )


def on_one_scale(tiles: list[Tile]) -> list[Tile]:
    """The same tiles, with colours that can be compared between them."""
    maps = [tile.values for tile in tiles if tile.values is not None]
    return [tile._replace(scale=tile.scale.covering(maps)) for tile in tiles]


def _times_uniform(weights: np.ndarray) -> np.ndarray:
    """Weights that need not sum to 1, as `tanh`'s, are measured against their mean magnitude, which is the same."""
    return weights / (np.abs(weights).mean() or 1)
