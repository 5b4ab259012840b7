"""Scout's reasoning at stride 32: RTNet's S and R branches as a stack of transformer blocks."""

from functools import partial

import torch
from torch import Tensor, nn

from zvos.networks.layers import grid, tokens
from zvos.networks.rtnet.rtm import Design, Transformation, partners
from zvos.networks.tap import Tap


class ContextBlock(nn.Module):
    """Attention within the frame (S) or to all the sample's other frames (R), then a convolutional MLP.

    The MLP's depthwise convolution is the only source of position, so any frame size and group size work.
    """

    def __init__(self, channels: int, branch: str | None) -> None:
        super().__init__()
        self.branch = branch
        if branch:
            self.attention_norm = nn.LayerNorm(channels)
            self.transformation = Transformation(Design(channels, max(1, channels // 48), min(48, channels)))
        self.local = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.mlp = nn.Sequential(
            nn.LayerNorm(channels), nn.Linear(channels, 3 * channels), nn.GELU(), nn.Linear(3 * channels, channels)
        )
        self.tap = Tap()

    def forward(self, features: Tensor, frames: int) -> Tensor:
        self.tap(before=features)
        x = tokens(features + self.local(features))
        if self.branch:
            normed = self.attention_norm(x)
            key, value = self.transformation.key(normed), self.transformation.value(normed)
            shifts = range(1, frames) if self.branch == "R" and frames > 1 else range(1)
            if shifts[0]:
                key, value = (torch.cat([partners(y, frames, n) for n in shifts], dim=1) for y in (key, value))
            show = partial(self.tap.attention, grid=features.shape[-2:], name=self.branch, partners=shifts)
            x = x + self.transformation.attend(self.transformation.query(normed), key, value, show)
        return grid(x + self.mlp(x), features.shape[-2:])
