"""An idea of one's own: a block in place of MATNet's MAT, and a loss. It needs nothing of zvos but a tap."""

import torch
from torch import nn
from torch.nn import functional as F

import zvos


class MotionGate(nn.Module):
    """Amplifies appearance wherever the motion stream asks for it."""

    def __init__(self, channels, size=3):
        super().__init__()
        self.where = nn.Conv2d(channels, 1, size, padding=size // 2)
        self.tap = zvos.Tap()

    def forward(self, appearance, motion):
        gate = self.where(motion).sigmoid()
        self.tap.gate("gate", gate)  # for the attention views and W&B
        return appearance * (0.5 + gate), motion


def tversky(logits, masks, misses=0.7):
    """BCE, and an overlap in which a missed pixel counts for more than a false one. Both are (N, 1, H, W)."""
    found = logits.sigmoid()
    hit, missed, false = (x.sum(dim=(2, 3)) for x in (found * masks, (1 - found) * masks, found * (1 - masks)))
    overlap = (hit + 1) / (hit + misses * missed + (1 - misses) * false + 1)
    return {"bce": F.binary_cross_entropy_with_logits(logits, masks), "tversky": torch.mean(1 - overlap)}
