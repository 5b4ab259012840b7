"""A figure for each of the papers' blocks, and figures that suit any network."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

from zvos.analysis.attention.view import Pixel, View
from zvos.analysis.figures.drawing import Scale, Sheet, Tile, sheet
from zvos.analysis.figures.tiles import GATE, block_tiles, centre, input_tiles, map_tile, mask_tile, on_one_scale

MOST_TILES = 24  # in the figure that `attention` chooses by itself


def mat(view: View, stage: int | str = 4, layer: int = 0, pixel: Pixel | None = None) -> Sheet:
    """MATNet's Fig. 3, with the soft attention and one pixel's affinity."""
    name, pixel = f"mat.{stage}", pixel or centre(view)
    features = [map_tile(view, f"{name}.{when}", title=f"Appearance {when} MAT") for when in ("before", "after")]
    before, after = on_one_scale(features)
    change = view.map(f"{name}.after") - view.map(f"{name}.before")
    return sheet(
        [
            *input_tiles(view, pixel),
            map_tile(view, f"{name}.appearance_attention", layer, "Soft attention, appearance"),
            map_tile(view, f"{name}.motion_attention", layer, "Soft attention, motion"),
            *block_tiles(view, name, pixel, layer),
            before,
            after,
            Tile("Their difference", view.frame, change, scale=Scale("magnitude", before.scale.top, signed=True)),
        ]
    )


def ssa(view: View) -> Sheet:
    """SSA's spatial gates over its sorted channel gates, for each stage."""
    stages = [name.removesuffix(".global_gate") for name in view.names("ssa.") if name.endswith(".global_gate")]
    titles = {s: f"Channel gates; global gate {view.map(f'{s}.global_gate')[0]:.2f}" for s in stages}
    spatial = [map_tile(view, f"{stage}.spatial_gate") for stage in stages]
    return sheet(spatial + [map_tile(view, f"{stage}.channel_gate", title=titles[stage]) for stage in stages])


def boundaries(view: View) -> Sheet:
    """MATNet's Fig. 4: the mined pixels, and BAR's boundary at each stage."""
    mined = Tile("Mined pixels' extra weight", view.frame, view.mined(), scale=GATE)
    return sheet([*input_tiles(view), mined, *(map_tile(view, name) for name in view.names("bar."))])


def rtm(view: View, prefix: str = "rtm.3.", pixel: Pixel | None = None, head: int | None = None) -> Sheet:
    """One pixel's attention, and the gate if there is one, for each branch whose name starts with `prefix`."""
    pixel = pixel or centre(view)
    return sheet([*input_tiles(view, pixel), *_attention_tiles(view, prefix, pixel, head)])


def stafm(view: View) -> Sheet:
    """Appearance's share of each position over its sorted share of the channels, for each fused stage."""
    tiles = [map_tile(view, name) for name in view.names("fusion.")]
    return sheet(sorted(tiles, key=lambda tile: tile.picture is None), max(2, len(tiles) // 2))


def attention(view: View, pixel: Pixel | None = None) -> Sheet:
    """The main figure of whichever network this is: its attention, or else its maps, or else only its mask."""
    pixel = pixel or centre(view)
    if stages := [name.split(".")[1] for name in view.names("mat.") if name.endswith(".motion_attention")]:
        return mat(view, stages[len(stages) // 2], pixel=pixel)
    tiles = _attention_tiles(view, "rtm.3." if view.affinities("rtm.3.") else "", pixel)
    if not tiles:
        return sheet([*input_tiles(view), *(map_tile(view, name) for name in view.names())][:MOST_TILES])
    return sheet([*input_tiles(view, pixel), *tiles][:MOST_TILES])


def compare(views: Mapping[str, View], *names: str, pixel: Pixel | None = None, layer: int = 0) -> Sheet:
    """Checkpoints side by side on one frame: a column for each labelled view, with its mask and the named blocks.

    A block has one scale across the columns, and is blank where a network lacks it.
    """
    pixel = pixel or centre(next(iter(views.values())))
    tiles = [mask_tile(view, pixel, label) for label, view in views.items()]
    for name in names:
        tiles += _rows(list(views.values()), name, [pixel] * len(views), layer)
    return sheet(tiles, len(views))


def over_time(views: Sequence[View], name: str, pixel: Pixel | None = None, layer: int = 0) -> Sheet:
    """One block on one scale, with a column for each frame. Unless `pixel` fixes it, the query follows the object."""
    pixels = [pixel or centre(view) for view in views]
    return sheet([*map(mask_tile, views, pixels), *_rows(views, name, pixels, layer)], len(views))


def _attention_tiles(view: View, prefix: str, pixel: Pixel, head: int | None = None) -> list[Tile]:
    tiles = []
    for name in view.affinities(prefix):
        tiles += block_tiles(view, name, pixel, head=head)
        if view.layers(f"{name}.gate"):
            tiles.append(map_tile(view, f"{name}.gate"))
    return tiles


def _rows(views: Sequence[View], name: str, pixels: Sequence[Pixel], layer: int) -> list[Tile]:
    """One block's tiles, row by row, with a column for each view."""
    absent = not any(view.layers(name) for view in views)  # then `block_tiles` says what there is
    columns = [
        block_tiles(view, name, pixel, layer) if absent or view.layers(name) else []
        for view, pixel in zip(views, pixels, strict=True)
    ]
    return on_one_scale([tile for row in zip_longest(*columns, fillvalue=Tile("")) for tile in row])
