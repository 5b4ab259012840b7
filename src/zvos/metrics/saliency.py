"""The saliency measures MAE, maximum F, S (Fan et al., ICCV 2017) and maximum E (Fan et al., IJCAI 2018).

They follow PySODMetrics, which stretches each map to 0-1 first. All four depend only on how many pixels have each of
the 256 levels, inside and outside the object and in each quarter around its centroid. Working on those counts is many
times as fast as that library.
"""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from zvos.metrics.protocols import Summary
from zvos.structures import Mask

SALIENCY = ("MAE", "maxF", "S", "E")
BETA_SQUARED = 0.3
_EPS = np.spacing(1)


def frame_saliency(probability: np.ndarray, truth: Mask) -> np.ndarray:
    """`(4, 256)`: the measures of `SALIENCY` at each threshold, from a mask, 8-bit levels or floats in 0-1."""
    levels = probability if probability.dtype in (np.bool_, np.uint8) else np.rint(255 * probability).astype(np.uint8)
    if levels.shape != truth.shape:
        grey = levels * np.uint8(255) if levels.dtype == np.bool_ else levels
        levels = cv2.resize(grey, truth.shape[::-1], interpolation=cv2.INTER_AREA)
    quarters = _count(levels, truth)
    counts = quarters.sum(axis=0)
    values = np.arange(256) / 255
    low, high = values[np.flatnonzero(counts.sum(axis=0))[[0, -1]]]
    if high > low:
        values = ((values - low) / (high - low)).clip(0, 1)
    error = (counts[0] @ values + counts[1] @ (1 - values)) / truth.size
    bins = (255 * values).astype(np.uint8)
    false, true = (np.bincount(bins, side, 256)[::-1].cumsum() for side in counts)
    ground, figure = counts.sum(axis=1)
    precision, recall = true / np.maximum(true + false, 1), true / max(figure, 1)
    f = (1 + BETA_SQUARED) * precision * recall / np.maximum(BETA_SQUARED * precision + recall, _EPS)
    return np.stack(
        np.broadcast_arrays(error, f, _structure(quarters, values), _alignment(false, true, ground, figure))
    )


def with_saliency(summary: Summary, frames: Mapping[str, Sequence[np.ndarray]], groups: Mapping[str, str]) -> Summary:
    """`summary` with the measures in percent, from the `frame_saliency` of each sequence's scored frames.

    They are averaged as J is, and one threshold for all that is averaged gives each maximum.
    """

    def measures(curves: Sequence[np.ndarray]) -> dict[str, float]:
        return dict(zip(SALIENCY, (100 * np.mean(curves, axis=0).max(axis=1)).tolist(), strict=True))

    curves = {name: np.mean(frames[name], axis=0) for name in summary["sequences"]}
    sequences = {name: row | measures([curves[name]]) for name, row in summary["sequences"].items()}
    overall = measures(list(curves.values()))
    if "classes" not in summary:
        return summary | overall | {"sequences": sequences}
    classes = {
        group: np.mean([curves[n] for n in curves if groups[n] == group], axis=0) for group in summary["classes"]
    }
    return (
        summary
        | measures(list(classes.values()))
        | {
            "sequences": sequences,
            "classes": {group: row | measures([classes[group]]) for group, row in summary["classes"].items()},
            "over_sequences": summary["over_sequences"] | overall,
        }
    )


def _count(levels: np.ndarray, truth: Mask) -> np.ndarray:
    """`(4, 2, 256)`: the pixels by quarter, by background and object, and by level."""
    inside = np.ascontiguousarray(truth).view(np.uint8)
    x, y = (_centre(cv2.reduce(inside, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()) + 1 for axis in (0, 1))
    counts = np.zeros((4, 2, 256))
    for number, box in enumerate((np.s_[:y, :x], np.s_[:y, x:], np.s_[y:, :x], np.s_[y:, x:])):
        if levels.dtype == np.bool_:
            both, said, real = (np.count_nonzero(part) for part in (levels[box] & truth[box], levels[box], truth[box]))
            counts[number][:, [0, 255]] = [[truth[box].size - said - real + both, said - both], [real - both, both]]
        elif levels[box].size:
            counts[number] = cv2.calcHist([inside[box], levels[box]], [0, 1], None, [2, 256], [0, 2, 0, 256])
    return counts


def _centre(weights: np.ndarray) -> int:
    return round(float(weights @ np.arange(len(weights), dtype=float)) / max(int(weights.sum()), 1))


def _moments(counts: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The mean and the sample variance."""
    present = counts > 0
    if np.ptp(values[present]) == 0:  # exactly, as S treats no variance apart
        return float(values[present][0]), 0.0
    mean = counts @ values / counts.sum()
    return float(mean), float(counts @ (values - mean) ** 2 / (counts.sum() - 1))


def _structure(quarters: np.ndarray, values: np.ndarray) -> float:
    counts, size = quarters.sum(axis=0), quarters.sum()
    if not counts[1].any():
        return float(counts[0] @ (1 - values) / size)
    if not counts[0].any():
        return float(counts[1] @ values / size)
    objects = 0.0
    for side, right in zip(counts, (1 - values, values), strict=True):
        mean, variance = _moments(side, right)
        objects += side.sum() / size * 2 * mean / (mean**2 + 1 + variance**0.5)
    regions = sum(quarter.sum() / size * _similarity(quarter, values) for quarter in quarters if quarter.any())
    return max(0.0, float(objects + regions) / 2)


def _similarity(counts: np.ndarray, values: np.ndarray) -> float:
    x, x_variance = _moments(counts.sum(axis=0), values)
    y, y_variance = _moments(counts.sum(axis=1), np.arange(2.0))
    covariance = counts[1] @ (values - x) / (counts.sum() - 1) if x_variance and y_variance else 0
    above, below = 4 * x * y * covariance, (x**2 + y**2) * (x_variance + y_variance)
    return float(above / below) if below else 1.0


def _alignment(false: np.ndarray, true: np.ndarray, ground: float, figure: float) -> np.ndarray:
    """E at each threshold, from the false and true positives."""
    size, marked = ground + figure, false + true
    if not (ground and figure):
        return (marked if figure else size - marked) / max(size - 1, 1)
    total = np.zeros(256)
    for pixels, said, real in ((true, 1, 1), (false, 1, 0), (figure - true, 0, 1), (ground - false, 0, 0)):
        a, b = said - marked / size, real - figure / size
        total += pixels * (2 * a * b / (a**2 + b**2) + 1) ** 2 / 4
    return total / (size - 1)
