"""Small parts that all networks use."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zvos.flow.color import to_color
from zvos.structures import Prediction

Size = Sequence[int]  # (height, width)
BlockFactory = Callable[[int], nn.Module]  # builds a block for features of that many channels
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # each colour's mean and deviation


class Network(nn.Module):
    """The contract: `frames (B, T, 3, H, W)` in [0, 1] and `flow (B, T, 2 * directions, h, w)` to a `Prediction`."""

    directions: int  # 0: no flow; 1: forward; 2: forward and backward

    def forward(self, frames: Tensor, flow: Tensor) -> Prediction:
        raise NotImplementedError


class Normalize(nn.Module):
    """Normalises `(N, 3k, H, W)` pictures in [0, 1] as a backbone's training did."""

    mean: Tensor
    scale: Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float], pictures: int = 1) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor([*mean] * pictures)[:, None, None], persistent=False)
        self.register_buffer("scale", 1 / torch.tensor([*deviation] * pictures)[:, None, None], persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) * self.scale).contiguous(memory_format=torch.channels_last)


def conv_bn(
    inputs: int, outputs: int, size: int = 3, *, stride: int = 1, rate: int = 1, relu: bool = True
) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, rate * (size // 2), rate, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True) if relu else nn.Identity())


class Residual(nn.Module):
    """`relu(x + conv(conv(x)))`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv_bn(width, width), conv_bn(width, width, relu=False))

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x + self.body(x), inplace=True)


def resize(x: Tensor, size: Size) -> Tensor:
    """Bilinear, and in the precision of `x`, which autocast would raise on a GPU."""
    if tuple(x.shape[-2:]) == tuple(size):
        return x
    with torch.autocast(x.device.type, enabled=False):
        return F.interpolate(x, tuple(size), mode="bilinear", align_corners=False)


def flow_pictures(flow: Tensor, size: Size) -> Tensor:
    """`(N, 2k, h, w)` vectors as `k` colour pictures of the frames' size, `(N, 3k, H, W)`."""
    return resize(to_color(flow.unflatten(1, (-1, 2))).flatten(1, 2), size)


def tokens(x: Tensor) -> Tensor:
    """`(N, C, H, W)` to `(N, HW, C)`; free for channels-last tensors."""
    return x.permute(0, 2, 3, 1).flatten(1, 2)


def contrast(x: Tensor) -> Tensor:
    """How each of `(N, HW, C)` tokens differs from its frame's mean, at unit variance whatever the features' scale."""
    return F.layer_norm(x - x.mean(dim=1, keepdim=True), x.shape[-1:])


def grid(x: Tensor, size: Size) -> Tensor:
    """The inverse of `tokens`."""
    return x.unflatten(1, tuple(size)).permute(0, 3, 1, 2)
