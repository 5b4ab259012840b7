"""Smooth noise, from which scenes and motion are made up."""

import cv2
import numpy as np


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], cells: int, channels: int) -> np.ndarray:
    """`(H, W, channels)` noise of about unit deviation, with about `cells` bumps from top to bottom."""
    height, width = shape[:2]
    coarse = rng.standard_normal((cells + 1, max(2, round(cells * width / height) + 1), channels), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC).reshape(height, width, channels)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
