"""The Reciprocal Transformation Module, Eq. 1-8 of RTNet, in its three uses: S, M and R (Eq. 9-13).

Features are `(N, C, H, W)`, where N runs over samples and then their frames.
"""

import torch
from torch import Tensor, nn

from zvos.attention_kernel import attention
from zvos.networks.layers import Tap, grid, tokens


class Scaling(nn.Module):
    """Eq. 1-2: squeezes all `inputs` together, and scales the channels of the first `outputs` of them."""

    def __init__(self, channels: int, inputs: int, outputs: int) -> None:
        super().__init__()
        hidden = max(8, channels // 8)
        self.excite = nn.Sequential(
            nn.Linear(inputs * channels, hidden), nn.ReLU(), nn.Linear(hidden, outputs * channels), nn.Sigmoid()
        )

    def forward(self, *features: Tensor) -> list[Tensor]:
        weights = self.excite(torch.cat([x.mean(dim=(2, 3)) for x in features], dim=1))
        factors = (1 + weights)[..., None, None].split(features[0].shape[1], dim=1)
        return [x * factor for x, factor in zip(features, factors, strict=False)]


class Transformation(nn.Module):
    """Eq. 4-5, as multi-head attention: each position of `target` gathers from all of `source`."""

    def __init__(self, channels: int, heads: int, head_width: int) -> None:
        super().__init__()
        inner = heads * head_width
        self.heads = heads
        self.query, self.value = nn.Linear(channels, inner), nn.Linear(channels, inner)
        self.key = nn.Linear(channels, inner, bias=False)  # a bias would cancel in the softmax
        self.out = nn.Identity() if inner == channels else nn.Linear(inner, channels)
        last = self.value if isinstance(self.out, nn.Identity) else self.out
        nn.init.normal_(last.weight, std=0.02 / last.in_features**0.5)  # starts near zero, so trained streams survive
        nn.init.zeros_(last.bias)
        self.tap = Tap()

    @staticmethod
    def weights(query: Tensor, key: Tensor) -> Tensor:
        """Rows of the attention that the fused kernel never holds, for inspection."""
        return (query @ key.mT * query.shape[-1] ** -0.5).softmax(dim=-1)

    def attend(self, target: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """For `(N, HW, C)` tokens, with keys and values that are already projected."""
        q, k, v = (x.unflatten(2, (self.heads, -1)).transpose(1, 2) for x in (self.query(target), key, value))
        self.tap(query=q, key=k)
        return self.out(attention(q, k, v).transpose(1, 2).flatten(2))

    def forward(self, target: Tensor, source: Tensor) -> Tensor:
        flat = tokens(source)
        return grid(self.attend(tokens(target), self.key(flat), self.value(flat)), target.shape[-2:])


class Gating(nn.Module):
    """Eq. 7-8: a one-channel gate, computed from all the transformed features, amplifies the first of them."""

    def __init__(self, channels: int, inputs: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs * channels, 1, 1)
        self.tap = Tap()

    def forward(self, *transformed: Tensor) -> Tensor:
        gate = self.conv(torch.cat(transformed, dim=1)).sigmoid()
        self.tap(gate=gate)
        return transformed[0] * (1 + gate)


def partners(x: Tensor, frames: int, shift: int = 1) -> Tensor:
    """For each frame, the features of the one `shift` places on in the same sample."""
    if x.dim() == 4:  # reorder in the layout that the memory has
        return grid(partners(tokens(x), frames, shift), x.shape[-2:])
    x = x.unflatten(0, (-1, frames))
    return torch.cat([x[:, shift:], x[:, :shift]], dim=1).flatten(0, 1)


class Salient(nn.Module):
    """S, Eq. 9: a frame with itself."""

    def __init__(self, channels: int, heads: int, head_width: int) -> None:
        super().__init__()
        self.scaling = Scaling(channels, 1, 1)
        self.transformation = Transformation(channels, heads, head_width)
        self.gating = Gating(channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        (x,) = self.scaling(x)
        return self.gating(self.transformation(x, x))


class Recurring(nn.Module):
    """R, Eq. 10: a frame with its partner. Both directions share their weights, so the order does not matter."""

    def __init__(self, channels: int, heads: int, head_width: int) -> None:
        super().__init__()
        self.scaling = Scaling(channels, 2, 1)
        self.transformation = Transformation(channels, heads, head_width)
        self.gating = Gating(channels, 2)

    def forward(self, x: Tensor, frames: int) -> Tensor:
        (x,) = self.scaling(x, partners(x, frames))
        transformed = self.transformation(x, partners(x, frames))
        return self.gating(transformed, partners(transformed, frames))


class Moving(nn.Module):
    """M, Eq. 11: appearance with motion. Parts are named by their destination; both read the scaled inputs (Eq. 6)."""

    def __init__(self, channels: int, heads: int, head_width: int, reciprocal: bool) -> None:
        super().__init__()
        destinations = ("appearance", "motion") if reciprocal else ("appearance",)
        self.scaling = Scaling(channels, 2, 2)
        self.transformation = nn.ModuleDict({d: Transformation(channels, heads, head_width) for d in destinations})
        self.gating = nn.ModuleDict({d: Gating(channels, len(destinations)) for d in destinations})

    def forward(self, appearance: Tensor, motion: Tensor) -> dict[str, Tensor]:
        a, m = self.scaling(appearance, motion)
        to_a = self.transformation["appearance"](a, m)
        if "motion" not in self.transformation:
            return {"appearance": self.gating["appearance"](to_a)}
        to_m = self.transformation["motion"](m, a)
        return {"appearance": self.gating["appearance"](to_a, to_m), "motion": self.gating["motion"](to_m, to_a)}
