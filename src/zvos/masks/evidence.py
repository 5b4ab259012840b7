"""What masks show of their encoding, and the readings that a number of them leave open."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from zvos.masks.encodings import NOISE, Encoding, Ids, Logits, Nonzero, OnColour, Range
from zvos.masks.pixels import VOID, Pixels

_LARGEST_ID = 31  # a grey level that is higher, beside 255, may as well be a shade as an id
_TINTED = 16  # the spread between channels from which a pixel is a colour, not a grey level


@dataclass(frozen=True)
class Evidence:
    """What one file shows."""

    low: float
    peak: float
    floating: bool
    indexed: bool
    graded: bool  # it has soft edges or probabilities, as against flat regions
    coloured: bool
    background: tuple[int, ...] | None  # the colour along its border, unless that is black or nearly so
    areas: tuple[int, int, int]  # of small ids, of the other levels below half, and of 255


def examine(pixels: Pixels) -> Evidence | None:
    """None for a file of one colour, which shows nothing."""
    levels, channels = pixels.levels, pixels.channels
    if (channels == channels[0, 0]).all():
        return None
    low, peak = float(levels.min()), float(levels.max())
    border = np.median(np.concatenate([channels[0], channels[-1], channels[:, 0], channels[:, -1]]), axis=0)
    coloured = pixels.colours is not None and _is_tinted(pixels.colours, levels)
    darkest = NOISE if coloured else max(peak / 2, 127 if peak > 127 else 0)  # probabilities need not fall to 0
    dark = border.max() <= darkest and np.ptp(border) < _TINTED
    grey = np.empty(0) if coloured else levels
    return Evidence(
        low,
        peak,
        levels.dtype.kind == "f",
        pixels.indexed,
        not pixels.indexed and (pixels.lossy or _is_graded(pixels)),
        coloured,
        None if dark else tuple(int(value) for value in np.broadcast_to(border.clip(0, 255), 3)),
        (_area(grey, 1, _LARGEST_ID), _area(grey, _LARGEST_ID + 1, 127), _area(grey, VOID, VOID)),
    )


def _area(levels: np.ndarray, first: int, last: int) -> int:
    return int(np.count_nonzero((levels >= first) & (levels <= last)))


def _is_tinted(colours: np.ndarray, brightest: np.ndarray) -> bool:
    """Whether more than a few specks have a colour."""
    tinted = brightest - np.minimum.reduce(cv2.split(colours)) >= _TINTED
    return bool(np.count_nonzero(tinted) > np.count_nonzero(brightest > NOISE) / 50)


def _is_graded(pixels: Pixels) -> bool:
    """Flat regions meet in single steps. Soft edges are slopes, and a faint map fades out one level at a time."""
    every = max(1, min(pixels.levels.shape) // 128)
    changes = slopes = jumps = 0
    for lines in (pixels.channels[::every], pixels.channels[:, ::every].swapaxes(0, 1)):
        steps = np.diff(lines.sum(axis=2, dtype=np.float32))
        changes += int(np.count_nonzero(steps))
        slopes += int(np.count_nonzero(steps[:, 1:] * steps[:, :-1] > 0))
        jumps += int(np.count_nonzero(np.abs(steps) > 1))
    levels = pixels.levels[::every]
    fractions = levels.dtype.kind == "f" and bool((levels % 1).any())
    fades = not jumps and np.ptp(levels) > 2
    rings = levels.max() == 255 and len(np.unique(levels[levels > 255 - NOISE])) > 4  # a JPEG, saved again as PNG
    return bool(slopes > changes / 5 or fractions or fades or rings)


def readings(files: Sequence[Evidence]) -> list[Encoding]:
    """The one encoding that the files show, or those that they leave open, the likeliest first."""
    if not files:
        return [Nonzero()]
    upright = _on_black(files)
    lit = [file for file in files if file.background]
    if 2 * len(lit) <= len(files) or upright == [Logits()]:
        return upright
    usual = Counter(file.background or () for file in lit).most_common(1)[0][0]
    white = min(usual) >= 255 - NOISE
    inverse = OnColour((255, 255, 255) if white else usual)
    alike = all(np.abs(np.subtract(file.background or 0, usual)).max() <= NOISE for file in files)
    # Where there is black, that may be the background of a large object. A graded picture may be a heat map.
    plain = all(file.low > NOISE and (white or not file.graded) for file in files)
    return [inverse] if alike and plain and any(file.coloured for file in files) else [inverse, *upright]


def _on_black(files: Sequence[Evidence]) -> list[Encoding]:
    if any(file.floating and file.low < -0.5 for file in files):
        return [Logits()]
    if any(file.graded or 0 < file.low <= 127 < file.peak <= 255 for file in files):
        coloured = 2 * sum(file.coloured for file in files) > len(files)
        brightest = max(files, key=lambda file: file.peak)
        return [OnColour()] if coloured else _ranges(brightest.peak, brightest.floating)
    if 2 * sum(file.low > 0 for file in files) > len(files):  # the background has a level or an id of its own
        return [Range(2 * int(min(file.low for file in files)) + 1), Nonzero()]
    if all(file.indexed for file in files):
        return [Ids() if any(file.peak < VOID or sum(file.areas[:2]) for file in files) else Nonzero()]
    topped = [file for file in files if file.peak == VOID and file.areas[2] and not file.indexed]
    ids, shades, top = (sum(file.areas[part] for file in topped) for part in range(3))
    if ids + shades <= top / 100:  # none, or specks
        return [Range() if len(topped) == len(files) else Nonzero()]
    return [Ids()] if ids > top and not shades else [Ids(), Nonzero(), Range()]


def _ranges(peak: float, floating: bool) -> list[Encoding]:
    if floating and peak <= 1.5:
        return [Range(1)]
    if 127 < peak < 256:
        return [Range(255)]
    if 32767 < peak < 65536:
        return [Range(65535)]
    own = Range(1 if peak <= 3 else 100 if 90 <= peak <= 100 else int(np.ceil(peak)))
    return [own, Range(255 if peak < 256 else 65535), Nonzero()]
