"""The terms of RTNet's loss, Eq. 18. Outputs are stacked as channels, `(N, K, H, W)`; masks are `(N, 1, H, W)`.

Each term is a mean over frames and a sum over the K outputs.
"""

import torch
from kornia.filters import get_gaussian_kernel1d
from torch import Tensor
from torch.nn import functional as F


def bce_loss(logits: Tensor, masks: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, masks.expand_as(logits)) * logits.shape[1]


def iou_loss(probabilities: Tensor, masks: Tensor) -> Tensor:
    """1 - soft IoU. Adding a pixel to both sides makes an empty prediction of an empty mask perfect."""
    overlap = (probabilities * masks).sum(dim=(2, 3))
    union = probabilities.sum(dim=(2, 3)) + masks.sum(dim=(2, 3)) - overlap
    return (1 - (overlap + 1) / (union + 1)).sum(dim=1).mean()


class _Blur(torch.autograd.Function):
    """An 11x11 Gaussian of sigma 1.5 with zero padding. It is its own adjoint, which saves a slow backward pass."""

    @staticmethod
    def forward(ctx: object, x: Tensor) -> Tensor:
        count = x.shape[1]
        kernel = get_gaussian_kernel1d(11, 1.5, device=x.device, dtype=x.dtype).expand(count, 11)
        x = F.conv2d(x, kernel.reshape(count, 1, 1, 11), padding=(0, 5), groups=count)
        return F.conv2d(x, kernel.reshape(count, 1, 11, 1), padding=(5, 0), groups=count)

    @staticmethod
    def backward(ctx: object, *gradient: Tensor) -> Tensor:
        return _Blur.forward(ctx, gradient[0])


def ssim_loss(probabilities: Tensor, masks: Tensor) -> Tensor:
    """1 - SSIM (Wang et al., 2004). The masks' statistics are computed once for all outputs."""
    x, y, blur = probabilities, masks, _Blur.apply
    mean_x, mean_y = blur(x), blur(y)
    product, squares = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    covariance, variances = blur(x * y) - product, blur(x * x) + blur(y * y) - squares
    ssim = (2 * product + 0.01**2) * (2 * covariance + 0.03**2) / ((squares + 0.01**2) * (variances + 0.03**2))
    return (1 - ssim.mean()) * x.shape[1]
