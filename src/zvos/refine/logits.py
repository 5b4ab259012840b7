"""Operations on the grids that refiners work with: logits, masks and frames."""

import cv2
import numpy as np

from zvos.structures import Logits, Mask


def resize(logits: Logits, size: tuple[int, ...]) -> Logits:
    """Logits at `size = (H, W)`, bilinearly."""
    logits = np.asarray(logits, np.float32)
    if logits.shape[:2] == tuple(size):
        return logits
    return np.asarray(cv2.resize(logits, (size[1], size[0]), interpolation=cv2.INTER_LINEAR), np.float32)


def restore(logits: Logits, size: tuple[int, ...]) -> Logits:
    """Coarse logits at `size = (H, W)`, sharpened and bicubically, since `resize` flattens ridges one cell wide.

    Logits that have that size already are not coarse, and stay as they are.
    """
    if logits.shape == tuple(size[:2]):
        return logits
    sharp = logits + 0.3 * (logits - cv2.GaussianBlur(logits, (0, 0), 1))
    return np.asarray(cv2.resize(sharp, (size[1], size[0]), interpolation=cv2.INTER_CUBIC), np.float32)


def to_mask(logits: Logits, size: tuple[int, ...]) -> Mask:
    """The mask at `size = (H, W)`."""
    return resize(logits, size) > 0


def to_probability(logits: Logits, size: tuple[int, ...]) -> np.ndarray:
    """The object's probability at `size = (H, W)`."""
    return 0.5 + 0.5 * np.tanh(resize(logits, size) / 2)


def shrink(image: np.ndarray, longest: int) -> np.ndarray:
    """A frame or logits with no side above `longest`, in the same proportions."""
    height, width = image.shape[:2]
    scale = longest / max(height, width)
    if scale >= 1:
        return image
    return cv2.resize(
        image, (max(round(width * scale), 1), max(round(height * scale), 1)), interpolation=cv2.INTER_AREA
    )


def dilate(mask: Mask, radius: int) -> Mask:
    """Everything within a square of `radius` of the mask."""
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)) > 0


def connected(mask: Mask) -> tuple[int, np.ndarray]:
    """The count of connected parts, and each pixel's. Both include the background, which is 0."""
    return cv2.connectedComponents(mask.view(np.uint8))


def parts_holding(mask: Mask, other: Mask, share: float) -> Mask:
    """The connected parts of `mask` of which more than `share` lies in `other`."""
    count, labels = connected(mask)
    held = np.bincount(labels[other], minlength=count) > share * np.bincount(labels.ravel(), minlength=count)
    return held[labels] & mask
