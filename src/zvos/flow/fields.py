"""Operations on flow fields."""

import cv2
import numpy as np

from zvos.flow.estimators import shrink
from zvos.structures import Flow


def resample(flow: Flow, grid: tuple[int, int], units: tuple[int, int]) -> Flow:
    """The field on a `(height, width)` grid, with its vectors in pixels of a frame of size `units`."""
    scale = np.diag([units[1] / flow.shape[1], units[0] / flow.shape[0]])
    return np.asarray(cv2.transform(shrink(flow, grid[::-1]), scale), np.float32)


def remove_camera_motion(flow: Flow) -> Flow:
    """Subtract the affine motion of the background.

    It is fitted by iteratively reweighted least squares, starting from the median of the frame's border, which
    belongs to the background more often than the centre does.
    """
    height, width = flow.shape[:2]
    xs, ys = np.linspace(-1, 1, width, dtype=np.float32), np.linspace(-1, 1, height, dtype=np.float32)
    step = max(1, round((height * width / 500) ** 0.5))
    x, y = (axis.ravel() for axis in np.meshgrid(xs[step // 2 :: step], ys[step // 2 :: step]))
    vectors = flow[step // 2 :: step, step // 2 :: step].reshape(-1, 2)
    basis = np.stack([x, y, np.ones_like(x)], axis=1)
    reach = np.maximum(abs(x), abs(y))
    residual = vectors - np.median(vectors[reach >= 0.7 * reach.max()], axis=0)
    for _ in range(4):
        error = (residual * residual).sum(axis=1)
        weighted = basis.T * ((0.25 + reach) / (1 + error / (np.median(error) + 1e-4)) ** 2)
        motion = np.linalg.solve(weighted @ basis + 1e-6 * np.eye(3), weighted @ vectors).astype(np.float32)
        residual = vectors - basis @ motion
    along_x, along_y = (xs[:, None] * motion[0] + motion[2]).ravel(), np.tile(ys[:, None] * motion[1], width)
    return (flow.reshape(height, -1) - along_x - along_y).reshape(flow.shape)


def at_ends(forward: Flow | None, backward: Flow | None, shape: tuple[int, ...]) -> tuple[Flow, Flow]:
    """Both directions for any frame: a first or last frame mirrors the one it has, and a lone frame is still."""
    if forward is None:
        forward = np.zeros((*shape[:2], 2), np.float32) if backward is None else -backward
    return forward, -forward if backward is None else backward
