"""The deep residual Motion-Attentive Transition block, Eq. 2-7 of MATNet.

Taken literally, Eq. 2's softmax shrinks features by 1/HW and the block does nothing. Both forms undo that:
`softmax` multiplies the soft attention by HW, scales the affinity and learns a gain for each update; `tanh` keeps
Eq. 2 and normalises each update to unit length over its channels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from zvos.networks.layers import Tap, grid, tokens

AFFINITIES = ("softmax", "tanh")
CHUNK = {"cpu": 1 << 21, "cuda": 1 << 28}  # affinity entries held at once: on a CPU, what stays in its cache


class SoftAttention(nn.Module):
    """Eq. 2: a softmax over all positions, in fp32. `(N, HW, C)` to `(N, HW, 1)`."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.score = nn.Linear(channels, 1, bias=False)
        nn.init.normal_(self.score.weight, std=0.1 / channels**0.5)

    def forward(self, x: Tensor) -> Tensor:
        return self.score(x).float().softmax(dim=1)


class MATLayer(nn.Module):
    """One layer of Eq. 7, on `(N, HW, C)` appearance and motion features."""

    def __init__(self, channels: int, affinity: str, reduction: int = 16) -> None:
        super().__init__()
        self.affinity = affinity
        self.attend_appearance, self.attend_motion = SoftAttention(channels), SoftAttention(channels)
        self.p = nn.Linear(channels, max(1, channels // reduction), bias=False)
        self.q = nn.Linear(channels, max(1, channels // reduction), bias=False)
        if affinity == "softmax":
            self.gain = nn.Parameter(torch.full((2,), 0.02))
        self.tap = Tap()

    def weights(self, query: Tensor, key: Tensor) -> Tensor:
        """Eq. 4-5: the rows of the normalised affinity, a motion position each, over the appearance positions."""
        if self.affinity == "tanh":
            return (query @ key.transpose(-2, -1)).tanh()
        scores = (query * query.shape[-1] ** -0.5) @ key.transpose(-2, -1)
        return scores.softmax(dim=-1, dtype=scores.dtype)

    def _gather(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return self.weights(query, key) @ value

    def _transition(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Eq. 5, a few rows at a time. The HW x HW affinity is neither held whole nor kept for the backward pass."""
        rows = max(64, CHUNK.get(query.device.type, CHUNK["cpu"]) // (key.shape[0] * key.shape[1]))
        if rows >= query.shape[1]:
            return self._gather(query, key, value)
        chunks = query.split(rows, dim=1)
        if torch.is_grad_enabled():
            return torch.cat([checkpoint(self._gather, c, key, value, use_reentrant=False) for c in chunks], dim=1)
        return torch.cat([self._gather(chunk, key, value) for chunk in chunks], dim=1)

    def forward(self, appearance: Tensor, motion: Tensor) -> tuple[Tensor, Tensor]:
        count, dtype = appearance.shape[1], appearance.dtype
        attention_a, attention_m = self.attend_appearance(appearance), self.attend_motion(motion)
        scale = count if self.affinity == "softmax" else 1
        weight_a, weight_m = (attention_a * scale).to(dtype), (attention_m * scale).to(dtype)
        query, key = self.p(motion) * weight_m, self.q(appearance) * weight_a  # Eq. 4; a weight commutes with P and Q
        self.tap(appearance_attention=attention_a, motion_attention=attention_m, query=query, key=key)
        if self.affinity == "softmax":
            gain_a, gain_m = self.gain.to(dtype)
            update = self._transition(query, key, appearance * weight_a)
            return F.relu(torch.addcmul(appearance, update, gain_a)), F.relu(motion * (1 + gain_m * weight_m))
        # The factor cancels in the normalisation, and keeps the sum of squares far from underflow.
        update = self._transition(query, key, appearance * (weight_a * count**2))
        inverse = 1 / torch.linalg.vector_norm(update, dim=-1, keepdim=True).clamp_min(1e-12)
        return F.relu(torch.addcmul(appearance, update, inverse.to(dtype))), F.relu(motion * (1 + weight_m))


class MAT(nn.Module):
    """Eq. 6-7: `layers` residual layers with one set of weights, or one each. Takes `(N, C, H, W)` features."""

    def __init__(self, channels: int, layers: int, affinity: str, shared: bool = True) -> None:
        super().__init__()
        self.depth = layers
        self.layers = nn.ModuleList(MATLayer(channels, affinity) for _ in range(1 if shared else layers))
        self.tap = Tap()

    def forward(self, appearance: Tensor, motion: Tensor) -> tuple[Tensor, Tensor]:
        a, m = tokens(appearance), tokens(motion)
        for index in range(self.depth):
            a, m = self.layers[index % len(self.layers)](a, m)
        size = appearance.shape[-2:]
        self.tap(before=appearance, after=grid(a, size))
        return grid(a, size), grid(m, size)
