"""Finds the picture between black, plain or blurred bars, so that a network sees it alone.

Bars stand still while the scene moves, so the flow makes them, or the whole picture, look like an object.
They are told by a pair of straight edges, equally far from two opposite sides, beyond which there is no detail.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np

from zvos.structures import Frame, Logits

WIDTHS = 0.03, 0.4  # of one bar, as shares of the side
LINES, SAMPLES = 64, 960  # lines across the edges that are looked at, and the most points on each
STEP, DETAIL, BLACK = 4, 4, 24  # in grey levels: an edge, a bend in a line's profile, and the lightest black
FOUND, KEPT = 0.5, 0.25  # shares of the lines that must show an edge for a crop to begin, and to go on
MARKED = 0.1  # the share of the bars that may have detail, for captions and logos


class Bars(NamedTuple):
    """The width in pixels of each of two bars, and the size of the frame with them."""

    above: int
    beside: int
    size: tuple[int, ...]

    def crop(self, frame: Frame) -> Frame:
        return frame[self.above : self.size[0] - self.above, self.beside : self.size[1] - self.beside]

    def pad(self, logits: Logits) -> Logits:
        """The picture's logits as the whole frame's."""
        if not (self.above or self.beside):
            return logits
        sides = zip(self[:2], logits.shape, self.size, strict=True)
        margins = [(round(bar * cells / (side - 2 * bar)),) * 2 for bar, cells, side in sides]  # type: ignore[operator]
        return np.pad(logits, margins, constant_values=min(float(logits.min()), -10.0))


def _bar(frame: Frame, before: int, axis: int) -> int:
    """The width of the bars at both ends of `axis`. Those of the frame before stay through dark or plain scenes."""
    side = frame.shape[axis]
    if (count := min(side, SAMPLES)) < 64:
        return 0
    picked = frame.take(np.linspace(0, frame.shape[1 - axis] - 1, LINES).astype(int), axis=1 - axis)
    grey = cv2.cvtColor(picked, cv2.COLOR_RGB2GRAY)
    grey = grey if axis else cv2.transpose(grey)
    grey = cv2.resize(grey, (count, LINES), interpolation=cv2.INTER_AREA).astype(np.int16)
    ends = np.stack([grey, grey[:, ::-1]])[..., : count // 2]  # from each side inwards
    rise = abs(ends[..., 2:] - ends[..., :-2])  # at n, from point n to point n + 2
    edges = rise > STEP
    edges[..., 3:] &= rise[..., 3:] > 3 * rise[..., :-3]

    def is_plain(width: int) -> bool:
        return bool((abs(np.diff(ends[..., : max(width - 2, 3)], 2)) > DETAIL).mean() < MARKED)

    if width := round(before * count / side):
        shown = edges[..., max(width - 3, 0) : width].mean(axis=1).max(axis=1).min()
        if is_plain(width) and (shown > KEPT or (ends[..., max(width - 4, 0)] <= BLACK).mean() > 1 - MARKED):
            return before
    quarters = edges.reshape(2, 4, LINES // 4, -1).mean(axis=2)
    shown = np.where(quarters.min(axis=1) > 0, quarters.mean(axis=1), 0).min(axis=0)
    least, most = (round(share * count) for share in WIDTHS)
    for point in least + np.flatnonzero(shown[least:most] > FOUND)[:1]:
        is_picture = np.median(np.ptp(ends[..., point + 4 :], axis=2)) > STEP  # and not an object of one colour
        if is_picture and is_plain(point + 2):
            return round(int(point + 2) * side / count)
    return 0


def stretches(frames: Iterable[Frame]) -> Iterator[tuple[Bars, Iterator[Frame]]]:
    """A video's frames in runs that have the same bars."""
    bars = Bars(0, 0, ())

    def follow(frame: Frame) -> Bars:
        nonlocal bars
        for _ in range(2):  # with bars on all sides, one pair shows once the other is gone
            before, size = bars, frame.shape[:2]
            above = _bar(Bars(0, bars.beside, size).crop(frame), bars.above, axis=0)
            bars = Bars(above, _bar(Bars(above, 0, size).crop(frame), bars.beside, axis=1), size)
            if bars[:2] == before[:2]:
                break
        return bars

    return groupby(frames, follow)


def has_bars(frames: Iterable[Frame]) -> bool:
    return any(bars.above or bars.beside for bars, _ in stretches(frames))


def within_bars(frames: Iterable[Frame], predict: Callable[[Iterable[Frame]], Iterable[Logits]]) -> Iterator[Logits]:
    """Runs `predict` on the pictures alone, and gives logits for the whole frames."""
    for bars, stretch in stretches(frames):
        yield from map(bars.pad, predict(map(bars.crop, stretch)))
