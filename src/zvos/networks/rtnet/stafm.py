"""The Spatial Temporal Attentive Fusion Module, Eq. 14-17 of RTNet."""

import torch
from torch import Tensor, nn

from zvos.errors import ZvosError
from zvos.networks.layers import BlockFactory
from zvos.networks.tap import Tap

FUSIONS = ("none", "sum", "stafm")


class STAFM(nn.Module):
    """Shares each channel, then each position, between appearance and motion."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(8, channels // 8)
        excite = nn.Linear(hidden, channels)
        self.channel = nn.Sequential(nn.Linear(2 * channels, hidden), nn.ReLU(), excite)
        self.spatial = nn.Conv2d(4, 1, 7, padding=3)
        for layer in (excite, self.spatial):  # start with even shares
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.get_parameter("bias"))
        self.tap = Tap()

    def forward(self, appearance: Tensor, motion: Tensor) -> Tensor:
        w = self.channel(torch.cat([appearance.mean(dim=(2, 3)), motion.mean(dim=(2, 3))], dim=1)).sigmoid()  # Eq. 14
        a, m = appearance * w[..., None, None], motion * (1 - w[..., None, None])  # Eq. 15
        pooled = [pool(x, dim=1, keepdim=True) for x in (a, m) for pool in (torch.amax, torch.mean)]
        p = self.spatial(torch.cat(pooled, dim=1)).sigmoid()  # Eq. 16
        self.tap.gate("channel_weight", w)
        self.tap.gate("spatial_weight", p)
        return m.addcmul(a - m, p)  # Eq. 17


class Sum(nn.Module):
    """The plain skip connection of both streams that Table 5 compares with."""

    def forward(self, appearance: Tensor, motion: Tensor) -> Tensor:
        return appearance + motion


def fusion_block(fusion: str | BlockFactory, channels: int) -> nn.Module:
    if isinstance(fusion, str):
        return STAFM(channels) if fusion == "stafm" else Sum()
    return fusion(channels)


def parse_toggles(branches: str, fusion: str | BlockFactory) -> frozenset[str]:
    """Check RTNet's toggles, and return the branches that are on."""
    letters = frozenset() if str(branches).lower() == "none" else frozenset(str(branches).upper())
    if not letters <= set("SMR"):
        raise ZvosError(f"model.branches must be none or letters of SMR, not {branches!r}")
    if fusion is None or (isinstance(fusion, str | int | float) and fusion not in FUSIONS):
        raise ZvosError(f"model.fusion must be none, sum, stafm or a block of your own, not {fusion!r}")
    return letters
