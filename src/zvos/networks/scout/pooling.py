"""Pools motion over what looks alike, so that a still part or a pause gets the motion of its whole object."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zvos.attention_kernel import attention
from zvos.networks.layers import grid, resize, tokens
from zvos.networks.rtnet.rtm import partners
from zvos.networks.tap import Tap

HEADS, HEAD_WIDTH = 2, 32


class Pooling(nn.Module):
    """Attention in which appearance is both query and key, and motion the value, over all frames of a sample.

    Queries are at stride 16 and keys at stride 32. The results start at zero, so a trained network can be given one.

    Args:
        looks: The channels of each of the maps that describe appearance.
        motion: The channels of the motion features.
        outputs: The channels of the results, at strides 16 and 32.
    """

    def __init__(self, looks: tuple[int, ...], motion: int, outputs: tuple[int, int]) -> None:
        super().__init__()
        width = HEADS * HEAD_WIDTH
        self.describe = nn.ModuleList(nn.Conv2d(channels, width, 1, bias=False) for channels in looks)
        self.sharpness = nn.Parameter(torch.linspace(1.5, 3, HEADS))
        self.value = nn.Conv2d(motion, width, 1)
        self.out = nn.ModuleList(nn.Conv2d(width, channels, 1, bias=False) for channels in outputs)
        for parameter in self.out.parameters():
            nn.init.zeros_(parameter)
        self.tap = Tap()

    def forward(self, looks: list[Tensor], motion: Tensor, frames: int) -> tuple[Tensor, Tensor]:
        size = looks[0].shape[-2:]
        fine, *rest = (resize(describe(x), size) for describe, x in zip(self.describe, looks, strict=True))
        described = sum(rest, fine).unflatten(0, (-1, frames))
        described = (described - described.mean(dim=(1, 3, 4), keepdim=True)).flatten(0, 1)
        coarse = _halved(described)
        query, key = (F.layer_norm(_heads(x), (HEAD_WIDTH,)) for x in (described, coarse))
        query, value = query * self.sharpness[:, None, None], _heads(_halved(self.value(resize(motion, size))))
        query, key = query.to(value.dtype), key.to(value.dtype)
        key, value = (
            torch.cat([partners(x.flatten(1), frames, n).view(x.shape) if n else x for n in range(frames)], dim=2)
            for x in (key, value)
        )
        self.tap.attention(query, key, size, source="flow", partners=range(frames), key_grid=coarse.shape[-2:])
        pooled = grid(attention(query, key, value).transpose(1, 2).flatten(2), size)
        return self.out[0](pooled), self.out[1](_halved(pooled))


def _halved(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, 2, ceil_mode=True)


def _heads(x: Tensor) -> Tensor:
    return tokens(x).unflatten(2, (HEADS, -1)).transpose(1, 2)
