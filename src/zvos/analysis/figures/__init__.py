"""Pictures of a `View`, for notebooks, papers and W&B. Each is a PIL image that can also save itself as PDF or SVG."""

from zvos.analysis.figures.blocks import attention, boundaries, compare, mat, over_time, rtm, ssa, stafm
from zvos.analysis.figures.drawing import Tile, sheet
from zvos.analysis.figures.tiles import centre

__all__ = ["Tile", "attention", "boundaries", "centre", "compare", "mat", "over_time", "rtm", "sheet", "ssa", "stafm"]
