"""The deep residual Motion-Attentive Transition block, Eq. 2-7 of MATNet.

Taken literally, Eq. 2's softmax shrinks features by 1/HW and the block does nothing. Each form undoes that in its own
way. The layers take `(N, HW, C)` appearance and motion features, and return both.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from zvos.networks.layers import Size, contrast, grid, tokens
from zvos.networks.tap import Tap, Weights

AFFINITIES = ("softmax", "tanh", "gated", "aligned")
REDUCTION = 16  # the paper's d
CHUNK = {"cpu": 1 << 21, "cuda": 1 << 28}  # affinity entries held at once: on a CPU, what stays in its cache


def transition(weights: Weights, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Eq. 5, a few rows at a time. The HW x HW affinity is neither held whole nor kept for the backward pass."""

    def gather(rows: Tensor, key: Tensor, value: Tensor) -> Tensor:
        # With an axis for heads: without one, OpenVINO crashes as it fuses several gated layers.
        return (weights(rows[:, None], key[:, None]) @ value[:, None]).squeeze(1)

    rows = max(64, CHUNK.get(query.device.type, CHUNK["cpu"]) // (key.shape[0] * key.shape[1]))
    if rows >= query.shape[1]:
        return gather(query, key, value)
    chunks = query.split(rows, dim=1)
    if torch.is_grad_enabled():
        return torch.cat([checkpoint(gather, chunk, key, value, use_reentrant=False) for chunk in chunks], dim=1)
    return torch.cat([gather(chunk, key, value) for chunk in chunks], dim=1)


def softmax_affinity(query: Tensor, key: Tensor) -> Tensor:
    scores = query @ key.transpose(-2, -1)
    return scores.softmax(dim=-1, dtype=scores.dtype)  # autocast would raise it to fp32 on a GPU


def tanh_affinity(query: Tensor, key: Tensor) -> Tensor:
    return (query @ key.transpose(-2, -1)).tanh()


class SoftAttention(nn.Module):
    """Eq. 2: a softmax over all positions, in fp32. `(N, HW, C)` to `(N, HW, 1)`."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.score = nn.Linear(channels, 1, bias=False)
        nn.init.normal_(self.score.weight, std=0.1 / channels**0.5)

    def forward(self, x: Tensor) -> Tensor:
        return self.score(x).float().softmax(dim=1)


class Layer(nn.Module):
    """The weights of Eq. 2 and 4, which every form has. P and Q project to `width` channels."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.attend_appearance, self.attend_motion = SoftAttention(channels), SoftAttention(channels)
        self.p, self.q = nn.Linear(channels, width, bias=False), nn.Linear(channels, width, bias=False)

    def soft_attention(self, appearance: Tensor, motion: Tensor, size: Size, tap: Tap) -> tuple[Tensor, Tensor]:
        attention_a, attention_m = self.attend_appearance(appearance), self.attend_motion(motion)
        tap.distribution("appearance_attention", grid(attention_a, size))
        tap.distribution("motion_attention", grid(attention_m, size), "flow")
        return attention_a, attention_m


class ProductLayer(Layer):
    """Soft attention multiplies the raw features, as in the paper, and a ReLU follows each sum.

    `softmax` multiplies the soft attention by HW, scales the affinity and learns a gain for each update. `tanh`, the
    authors' released form, keeps Eq. 2 and normalises each update to unit length over its channels.
    """

    def __init__(self, channels: int, affinity: str) -> None:
        super().__init__(channels, max(1, channels // REDUCTION))
        self.affinity = affinity
        if affinity == "softmax":
            self.gain = nn.Parameter(torch.full((2,), 0.02))

    def forward(self, appearance: Tensor, motion: Tensor, size: Size, tap: Tap) -> tuple[Tensor, Tensor]:
        if torch.float16 in (appearance.dtype, _autocast_dtype(appearance)):  # factors of HW² leave its range
            with torch.autocast(appearance.device.type, enabled=False):
                return self.forward(appearance.float(), motion.float(), size, tap)
        count, dtype = appearance.shape[1], appearance.dtype
        scale, weights = (count, softmax_affinity) if self.affinity == "softmax" else (1, tanh_affinity)
        weight_a, weight_m = ((x * scale).to(dtype) for x in self.soft_attention(appearance, motion, size, tap))
        query, key = self.p(motion) * weight_m, self.q(appearance) * weight_a  # Eq. 4; a weight commutes with P and Q
        if self.affinity == "softmax":
            query = query * query.shape[-1] ** -0.5
        tap.attention(query, key, size, weights=weights)
        if self.affinity == "softmax":
            gain_a, gain_m = self.gain.to(dtype)
            update = transition(weights, query, key, appearance * weight_a)
            return F.relu(torch.addcmul(appearance, update, gain_a)), F.relu(motion * (1 + gain_m * weight_m))
        # The factor cancels in the normalisation, and keeps the sum of squares far from underflow.
        update = transition(weights, query, key, appearance * (weight_a * count**2))
        inverse = 1 / torch.linalg.vector_norm(update, dim=-1, keepdim=True).clamp_min(1e-12)
        return F.relu(torch.addcmul(appearance, update, inverse.to(dtype))), F.relu(motion * (1 + weight_m))


class GatedLayer(Layer):
    """Reads normalised features, and lets motion's soft attention decide how much each position is changed.

    Appearance's soft attention weights the positions that are gathered from. Each channel of each update has a gain,
    which starts at `gain`, and there is no ReLU. `aligned` also adds each position's query to its key, so that a
    position gathers from those that move as it does.
    """

    def __init__(self, channels: int, aligned: bool, gain: float) -> None:
        super().__init__(channels, max(16, channels // REDUCTION))
        self.aligned = aligned
        nn.init.normal_(self.p.weight, std=channels**-0.5)
        self.gain_appearance, self.gain_motion = (nn.Parameter(torch.full((channels,), gain)) for _ in range(2))

    def forward(self, appearance: Tensor, motion: Tensor, size: Size, tap: Tap) -> tuple[Tensor, Tensor]:
        a, m, dtype = contrast(appearance), contrast(motion), appearance.dtype
        attention_a, attention_m = self.soft_attention(a, m, size, tap)
        weight_a, weight_m = attention_a * a.shape[1], attention_m * a.shape[1]  # 1 where attention is uniform
        query, key = self.p(m), self.q(a)
        if self.aligned:
            key = key + query
        # One more channel adds log(weight_a) to the scores, which multiplies the weights by it before they sum to 1.
        query = F.pad(query * query.shape[-1] ** -0.5, (0, 1), value=1.0)
        key = torch.cat([key, weight_a.clamp_min(1e-20).log().to(key.dtype)], dim=-1)
        tap.attention(query, key, size, weights=softmax_affinity)
        gate = (2 * weight_m / (1 + weight_m)).to(dtype)
        update = transition(softmax_affinity, query, key, appearance) * self.gain_appearance.to(dtype)
        return appearance.addcmul(update, gate), motion.addcmul(motion * self.gain_motion.to(dtype), gate)


class MAT(nn.Module):
    """Eq. 6-7: `layers` residual layers with one set of weights, or one each. Takes `(N, C, H, W)` features."""

    def __init__(self, channels: int, layers: int, affinity: str, shared: bool = True) -> None:
        super().__init__()

        def layer() -> Layer:
            if affinity in ("softmax", "tanh"):
                return ProductLayer(channels, affinity)
            return GatedLayer(channels, affinity == "aligned", gain=0.25 / layers)

        self.depth = layers
        self.layers = nn.ModuleList(layer() for _ in range(1 if shared else layers))
        self.tap = Tap()

    def forward(self, appearance: Tensor, motion: Tensor) -> tuple[Tensor, Tensor]:
        a, m, size = tokens(appearance), tokens(motion), appearance.shape[-2:]
        for index in range(self.depth):
            a, m = self.layers[index % len(self.layers)](a, m, size, self.tap)
        self.tap(before=appearance, after=grid(a, size))
        return grid(a, size), grid(m, size)


def _autocast_dtype(x: Tensor) -> torch.dtype | None:
    return torch.get_autocast_dtype(x.device.type) if torch.is_autocast_enabled(x.device.type) else None
