"""Finds captions and logos, and gives them the background's motion.

They stand still in the frame, so under a moving camera their flow is that of an object which the camera follows. They
are told from one by edges that are the same to the pixel in a distant frame, and by their small height, off the centre.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from zvos.flow.estimators import shrink

SIDE = 192  # the short side, in pixels, at which edges are compared. The other sizes are in these pixels
STRONG, SAME = 100, 0.25  # the Sobel response of an edge, and the share by which it may change
AROUND, FEWEST, MOST = 15, 4, 0.4  # a square that must hold so many kept edges each way, and such a share of its edges
REACH = 8  # how far around them the flow is disturbed
TALLEST = 0.4  # of the frame's height, with the reach
CENTRE = 0.2  # how far from the middle a region's own must lie, along either axis, as a share of the frame
MOVING = 0.15  # pixels a frame from which the camera counts as moving


def ignoring_captions(frames: np.ndarray, flow: np.ndarray, stabilized: np.ndarray) -> np.ndarray:
    """`stabilized`, with zeros at captions. It and `flow` are `(T, h, w, C)`, for `T` frames that lie far apart."""
    if len(frames) < 2:
        return stabilized
    scale = SIDE / min(frames[0].shape[:2])
    size = round(frames[0].shape[1] * scale), round(frames[0].shape[0] * scale)
    gradients = [cv2.spatialGradient(shrink(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), size)) for frame in frames]
    result = stabilized.copy()
    for t, own in enumerate(gradients):
        camera = abs(flow[t, ::4, ::4] - stabilized[t, ::4, ::4]).mean()
        others = [other for frame, other in zip(frames, gradients, strict=True) if not np.array_equal(frame, frames[t])]
        if camera > MOVING and others and (found := _regions(_kept(own, others))).any():
            covered = cv2.resize(found.astype(np.float32), flow.shape[2:0:-1], interpolation=cv2.INTER_AREA)
            result[t] *= 1 - cv2.GaussianBlur(covered, (0, 0), 1.5)[..., None]
    return result


def _kept(own: Sequence[np.ndarray], others: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """Edges that another frame has too. A line along the camera's path stays as well, so both directions must."""

    def count(mask: np.ndarray) -> np.ndarray:
        return cv2.boxFilter(mask.view(np.uint8), -1, (AROUND, AROUND), normalize=False)

    across, down = abs(own[0]), abs(own[1])
    strong, limit = across + down > STRONG, cv2.multiply(across + down, SAME)  # type: ignore[call-overload]
    same = strong & (np.min([abs(own[0] - x) + abs(own[1] - y) for x, y in others], axis=0) < limit)
    upright, level = count(same & (across > down)), count(same & (across <= down))
    return same & (np.minimum(upright, level) >= FEWEST) & (upright + level > MOST * count(strong))


def _regions(edges: np.ndarray) -> np.ndarray:
    grown = cv2.dilate(edges.view(np.uint8), np.ones((2 * REACH + 1,) * 2, np.uint8))
    count, labels, boxes, centres = cv2.connectedComponentsWithStats(grown)
    off_centre = abs(centres / edges.shape[::-1] - 0.5).max(axis=1) > CENTRE
    is_low = boxes[:, cv2.CC_STAT_HEIGHT] < TALLEST * len(edges)
    has_edges = np.bincount(labels[edges], minlength=count) >= 5 * FEWEST
    return np.take(off_centre & is_low & has_edges, np.asarray(labels, int))
