"""Temporal stability T (Perazzi et al., CVPR 2016): how much a mask's contour changes shape between frames."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from statistics import fmean

import cv2
import numpy as np

from zvos.metrics.protocols import Summary
from zvos.structures import Mask

# The DAVIS-16 val sequences without occlusion or strong deformation, the only ones on which T is reported.
STABLE = frozenset({
    "blackswan", "camel", "car-roundabout", "car-shadow", "cows", "drift-straight", "kite-surf", "paragliding-launch",
    "scooter-black", "soapbox",
})  # fmt: skip
TOLERANCE = 3  # of the polygon, in pixels; also the longest edge after subdivision
ANGLES = 12
RADII = np.geomspace(1 / 8, 2, 5)  # outer edges of the rings, in mean distances between points
SCALE = 5
MOST_POINTS = 4000  # memory grows with the square, so the contour of a very large or noisy mask is thinned


def stability(mask_a: Mask, mask_b: Mask) -> float | None:
    """T of two consecutive masks: 0 for the same shape, and `None` if one has no contour."""
    points_a, points_b = _contour(mask_a), _contour(mask_b)
    if points_a is None or points_b is None:
        return None
    cost = _chi_square(_shape_contexts(points_a), _shape_contexts(points_b))
    # The contours are closed, so match once to find where they agree best, and again starting from there.
    path = _monotone_path(cost)
    cost = np.roll(cost, tuple(-1 - path[cost[tuple(path.T)].argmin()]), axis=(0, 1))
    path = _monotone_path(cost)
    for side in (0, 1):  # each point keeps its cheapest partner
        path = path[np.argsort(cost[tuple(path.T)], kind="stable")]
        path = path[np.unique(path[:, side], return_index=True)[1]]
    return SCALE * float(cost[tuple(path.T)].mean())


def sequence_stability(masks: Iterable[Mask]) -> float | None:
    """The mean T over consecutive masks, or `None` if no two in a row show an object."""
    values = [value for pair in pairwise(masks) if (value := stability(*pair)) is not None]
    return fmean(values) if values else None


def counted(names: Sequence[str]) -> list[str]:
    """The sequences that T is measured on: DAVIS-16's stable ones if any is among `names`, and otherwise all."""
    return [name for name in names if name in STABLE] or list(names)


def with_stability(summary: Summary, values: Mapping[str, float | None]) -> Summary:
    """`summary` with `T_mean` in percent, from the `sequence_stability` of each counted sequence."""
    percent = {name: 100 * value for name, value in values.items() if value is not None}
    sequences = {name: row | {"T_mean": percent.get(name)} for name, row in summary["sequences"].items()}
    return summary | {"T_mean": fmean(percent.values()) if percent else None, "sequences": sequences}


def _contour(mask: Mask) -> np.ndarray | None:
    """`(N, 2)` points along the polygon with most vertices."""
    contours = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    polygons = [cv2.approxPolyDP(contour, TOLERANCE, closed=True)[:, 0] for contour in contours]
    corners = max(polygons, key=len, default=np.empty((0, 2))).astype(np.float32)
    if len(corners) < 2:
        return None
    edges = np.roll(corners, -1, axis=0) - corners
    pieces = np.ceil(np.linalg.norm(edges, axis=1) / TOLERANCE).astype(int)
    along = np.concatenate([np.arange(count, dtype=np.float32) / max(count, 1) for count in pieces])
    points = corners.repeat(pieces, axis=0) + edges.repeat(pieces, axis=0) * along[:, None]
    return points[:: math.ceil(len(points) / MOST_POINTS)]


def _shape_contexts(points: np.ndarray) -> np.ndarray:
    """For each point, the normalised log-polar histogram of where the others lie."""
    dx, dy = (values[None] - values[:, None] for values in points.T)
    distance = np.sqrt(dx * dx + dy * dy)
    ring = np.searchsorted(RADII * distance.mean(), distance, side="right")
    sector = np.floor(np.arctan2(dy, dx) * (ANGLES / (2 * np.pi))).astype(np.int64) % ANGLES
    size = ANGLES * len(RADII)
    bins = np.arange(len(points))[:, None] * size + ring * ANGLES + sector
    counts = np.bincount(bins[ring < len(RADII)], minlength=len(points) * size).reshape(-1, size)
    return (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)


def _chi_square(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """0.5 * sum((a - b)^2 / (a + b)) for all pairs of rows. As rows sum to 1, it is 1 - 2 * sum(1 / (1/a + 1/b))."""
    shared = np.zeros((len(a), len(b)), np.float32)
    with np.errstate(divide="ignore"):
        for inverse_a, inverse_b in zip(1 / a.T, np.ascontiguousarray(1 / b.T), strict=True):
            rows = np.isfinite(inverse_a)
            shared[rows] += 1 / (inverse_a[rows, None] + inverse_b)
    return np.maximum(1 - 2 * shared, 0).astype(np.float64)


def _monotone_path(cost: np.ndarray) -> np.ndarray:
    """`(N, 2)` cells of the cheapest path from corner to corner that steps right, down or both."""
    total = np.full((cost.shape[0] + 1, cost.shape[1] + 1), np.inf)
    total[0, 0] = 0
    sums = np.cumsum(cost, axis=1)
    before = sums - cost
    for i in range(len(cost)):
        entry = np.minimum(total[i, :-1], total[i, 1:])
        total[i + 1, 1:] = sums[i] + np.minimum.accumulate(entry - before[i])
    path = [cost.shape]
    while path[-1] != (1, 1):
        i, j = path[-1]
        path.append(min((i - 1, j - 1), (i - 1, j), (i, j - 1), key=total.item))
    return np.array(path[::-1]) - 1
