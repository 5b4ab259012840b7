"""MATNet's loss, Eq. 12-13, with hard example mining. Maps are `(N, 1, H, W)`."""

from collections.abc import Sequence

from kornia.color import rgb_to_grayscale
from kornia.filters import gaussian_blur2d, sobel
from torch import Tensor
from torch.nn import functional as F

EDGE_THRESHOLD = 0.2


def dilate(mask: Tensor, radius: int) -> Tensor:
    """A boolean mask grown by a square, one axis at a time."""
    for axis in (-1, -2):
        source, mask, length = mask, mask.clone(), mask.shape[axis]
        for shift in range(1, min(radius + 1, length)):
            mask.narrow(axis, shift, length - shift).logical_or_(source.narrow(axis, 0, length - shift))
            mask.narrow(axis, 0, length - shift).logical_or_(source.narrow(axis, shift, length - shift))
    return mask


def boundary_band(masks: Tensor, radius: int = 2) -> Tensor:
    """The target G^b: pixels that have both object and background within `radius`."""
    inside = masks > 0.5
    return (dilate(inside, radius) & dilate(~inside, radius)).float()


def edge_strength(frames: Tensor) -> Tensor:
    """A stand-in for HED: the smoothed Sobel gradient, where a step of about half the grey range scores 1."""
    return (6 * sobel(gaussian_blur2d(rgb_to_grayscale(frames), 5, (1.0, 1.0)))).clamp(max=1)


def mining_weights(masks: Tensor, edges: Tensor) -> Tensor:
    """w_k of Eq. 12: 1 + E on edges outside the mask dilated by 11x11, and 1 elsewhere."""
    return 1 + edges * ((edges > EDGE_THRESHOLD) & ~dilate(masks > 0.5, 5))


def boundary_loss(logits: Sequence[Tensor], masks: Tensor, weights: Tensor | None = None) -> Tensor:
    """Eq. 12 as a mean over pixels, averaged over the outputs as in Eq. 13."""
    target = boundary_band(masks)
    losses = [F.binary_cross_entropy_with_logits(x, target, weights) for x in logits]
    return sum(losses[1:], losses[0]) / len(losses)
