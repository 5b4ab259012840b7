"""Boundary-Aware Refinement, Eq. 11 and Fig. 5 of MATNet."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zvos.networks.layers import Residual, conv_bn, resize
from zvos.networks.tap import Tap


class JointConv(nn.Module):
    """A convolution over the features concatenated with the boundary map, computed as the sum of two.

    This spares a copy of the features. It also keeps their channels a multiple of 16, without which oneDNN's
    bf16 gradient of a dilated convolution reads out of bounds.
    """

    def __init__(self, channels: int, outputs: int, size: tuple[int, int], rate: int = 1) -> None:
        super().__init__()
        padding = rate * (size[0] // 2), rate * (size[1] // 2)
        self.features, self.boundary = (
            nn.Conv2d(c, outputs, size, 1, padding, rate, bias=False) for c in (channels, 1)
        )
        self.boundary.weight.data /= channels**0.5  # as one channel among the rest would start

    def forward(self, z: Tensor, boundary: Tensor) -> Tensor:
        return self.features(z) + self.boundary(boundary)


class ASPP(nn.Module):
    """A 1x1 convolution beside 3x3 convolutions at rates 3, 5 and 7."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        dilated = [JointConv(channels, width // 4, (3, 3), rate) for rate in (3, 5, 7)]
        self.branches = nn.ModuleList([JointConv(channels, width // 4, (1, 1)), *dilated])
        self.norm = nn.BatchNorm2d(width)

    def forward(self, z: Tensor, boundary: Tensor) -> Tensor:
        return F.relu(self.norm(torch.cat([branch(z, boundary) for branch in self.branches], dim=1)), inplace=True)


class GlobalConvolution(nn.Module):
    """A separable 7x7 convolution: 7x1 then 1x7, plus 1x7 then 7x1."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        sizes = (7, 1), (1, 7)
        self.first = nn.ModuleList(JointConv(channels, width, size) for size in sizes)
        self.second = nn.ModuleList(
            nn.Conv2d(width, width, (b, a), padding=(b // 2, a // 2), bias=False) for a, b in sizes
        )
        self.norm = nn.BatchNorm2d(width)

    def forward(self, z: Tensor, boundary: Tensor) -> Tensor:
        a, b = (second(first(z, boundary)) for first, second in zip(self.first, self.second, strict=True))
        return F.relu(self.norm(a + b), inplace=True)


class BAR(nn.Module):
    """Predicts the boundary from the bridge's features `z`, and refines the coarser decoder features with both."""

    def __init__(self, channels: int, width: int, coarsest: bool = False) -> None:
        super().__init__()
        hidden, head = width // 4, nn.Conv2d(width // 4, 1, 1)
        nn.init.constant_(head.get_parameter("bias"), -3.0)  # few pixels are on a boundary
        self.boundary = nn.Sequential(conv_bn(channels, hidden), conv_bn(hidden, hidden), head)
        self.context = (GlobalConvolution if coarsest else ASPP)(channels, width)
        self.before, self.after = Residual(width), Residual(width)
        self.tap = Tap()

    def forward(self, z: Tensor, coarser: Tensor | None) -> tuple[Tensor, Tensor]:
        """Returns the features for the next block, and the boundary's logits."""
        logits = self.boundary(z)
        boundary = logits.sigmoid()
        self.tap.gate("boundary", boundary)
        x = self.before(self.context(z, boundary))
        if coarser is not None:
            x = x + resize(coarser, x.shape[-2:])
        return self.after(x), logits
