"""When a frame's result can be had from its two neighbours', along the flow."""

import cv2
import numpy as np

from zvos.flow.estimators import DIS, shrink
from zvos.flow.fields import resample
from zvos.structures import Frame, Logits

BLOCKS = 21  # along a frame's longer side, in each of which it is compared with its neighbours
TOLERANCE = 25  # the most levels by which any block may differ from them on average
CELLS = 8  # along a block
LIMIT = 8.0  # the most that one neighbour's logits count for
COARSE, FINE = DIS(), DIS(size=480)  # to judge a frame, and to place an outline


def places(flow: np.ndarray, units: tuple[int, ...], grid: tuple[int, ...]) -> list[np.ndarray]:
    """Where each cell of a grid over a frame lies in the next frame and in the previous one, as `(h, w, 2)` cells.

    `flow` is `(h', w', 4)`, forward and backward, in pixels of a frame of the size `units`.
    """
    rows, columns = grid[:2]
    shifts = cv2.resize(flow, (columns, rows), interpolation=cv2.INTER_AREA if rows < len(flow) else cv2.INTER_LINEAR)
    cells = np.dstack(np.meshgrid(np.arange(columns), np.arange(rows)))
    both = (cells + shifts[..., i : i + 2] * [columns / units[1], rows / units[0]] for i in (0, 2))
    return [each.clip(0, [columns - 1, rows - 1]).astype(np.float32) for each in both]


def is_steady(before: Frame, frame: Frame, after: Frame, flow: np.ndarray) -> bool:
    """Whether the flow explains the frame everywhere, as it does not at a cut or around a fast, bending limb."""
    blocks = [max(round(BLOCKS * side / max(frame.shape[:2])), 1) for side in frame.shape[1::-1]]
    own, *others = (shrink(image, (CELLS * blocks[0], CELLS * blocks[1])) for image in (frame, after, before))
    moved = (
        cv2.remap(other, there, None, cv2.INTER_LINEAR)
        for other, there in zip(others, places(flow, frame.shape, own.shape), strict=True)
    )
    misses = [cv2.resize(cv2.absdiff(own, other), blocks, interpolation=cv2.INTER_AREA) for other in moved]
    return bool(np.mean(misses, (0, 3)).max() < TOLERANCE)


def flow_around(before: Frame, frame: Frame, after: Frame, estimator: DIS = COARSE) -> np.ndarray:
    """Forward and backward, in pixels of the frame."""
    own, size = estimator.prepare(frame), (frame.shape[0], frame.shape[1])
    fields = (estimator(own, estimator.prepare(other)) for other in (after, before))
    return np.dstack([resample(field, (own.shape[0], own.shape[1]), size) for field in fields])


def carry_logits(before: Logits, after: Logits, flow: np.ndarray) -> Logits:
    """The mean of both neighbours' logits, which have the size of their frames."""
    first, second = (
        cv2.remap(logits.clip(-LIMIT, LIMIT), there, None, cv2.INTER_LINEAR)
        for logits, there in zip((after, before), places(flow, before.shape, before.shape), strict=True)
    )
    return np.asarray((first + second) / 2, np.float32)
