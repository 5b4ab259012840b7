"""Region similarity J and contour accuracy F of one frame (Perazzi et al., CVPR 2016), each from 0 to 1."""

import math
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from zvos.structures import Mask

TOLERANCE = 0.008  # of the frame's diagonal


def region_j(pred: Mask, truth: Mask) -> float:
    """Intersection over union; 1 when both masks are empty."""
    union = np.count_nonzero(_union(pred, truth))
    return float(np.count_nonzero(pred & truth) / union) if union else 1.0


def contour_f(pred: Mask, truth: Mask) -> float:
    """The F-measure of boundary pixels that lie within the tolerance of the other boundary."""
    x, y, width, height = cv2.boundingRect(_union(pred, truth).view(np.uint8))
    # A margin of one pixel holds both boundaries, and the crop's last row and column then act as the frame's do.
    box = np.s_[max(y - 1, 0) : y + height + 1, max(x - 1, 0) : x + width + 1]
    ours, theirs = _boundary(pred[box]), _boundary(truth[box])
    if not (ours.any() and theirs.any()):
        return float(ours.any() == theirs.any())
    radius = math.ceil(TOLERANCE * math.hypot(*truth.shape))
    precision, recall = _share_near(ours, theirs, radius), _share_near(theirs, ours, radius)
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _union(pred: Mask, truth: Mask) -> Mask:
    if pred.shape != truth.shape or pred.ndim != 2 or pred.dtype != np.bool_ or truth.dtype != np.bool_:
        got = f"{pred.dtype} {pred.shape} and {truth.dtype} {truth.shape}"
        raise ValueError(f"Expected two boolean (H, W) masks of one size, got {got}")
    return pred | truth


def _boundary(mask: Mask) -> Mask:
    """Pixels that differ from their east, south or south-east neighbour."""
    edge = np.zeros(mask.shape, np.bool_)
    edge[:, :-1] = mask[:, :-1] != mask[:, 1:]
    edge[:-1] |= mask[:-1] != mask[1:]
    edge[:-1, :-1] |= mask[:-1, :-1] != mask[1:, 1:]
    return edge


def _share_near(points: Mask, other: Mask, radius: int) -> float:
    near = cv2.dilate(other.view(np.uint8), _disk(radius)).view(np.bool_)
    return float(np.count_nonzero(points & near) / np.count_nonzero(points))


@cache
def _disk(radius: int) -> NDArray[np.uint8]:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (x * x + y * y <= radius * radius).astype(np.uint8)
