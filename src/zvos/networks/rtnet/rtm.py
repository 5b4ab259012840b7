"""The Reciprocal Transformation Module, Eq. 1-8 of RTNet, in its three uses: S, M and R (Eq. 9-13).

Features are `(N, C, H, W)`, where N runs over samples and then their frames.

RTM has three forms. `released` is the authors'. `gated` reads normalised features, has gates that can close, gives each
channel of its result a gain, and adds that result in proportion to the features' size. `aligned` also adds each
position's query to its key, so that a position gathers from those that look like it: this is what tells M where in the
other stream to look.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from zvos.attention_kernel import attention
from zvos.networks.layers import grid, tokens
from zvos.networks.tap import Source, Tap

FORMS = ("released", "gated", "aligned")
PICTURE: dict[str, Source] = {"appearance": "frame", "motion": "flow"}  # what each stream's features describe
Show = Callable[[Tensor, Tensor], None]  # gives queries and keys to a tap


@dataclass(frozen=True)
class Design:
    """What the branches of one stage have in common."""

    channels: int
    heads: int
    head_width: int
    form: str = "released"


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

    def __init__(self, design: Design) -> None:
        super().__init__()
        channels, inner = design.channels, design.heads * design.head_width
        self.heads, self.aligned = design.heads, design.form == "aligned"
        self.query, self.value = nn.Linear(channels, inner), nn.Linear(channels, inner)
        self.key = nn.Linear(channels, inner, bias=False)  # a bias would cancel in the softmax
        self.out = nn.Identity() if inner == channels else nn.Linear(inner, channels)
        last = self.value if isinstance(self.out, nn.Identity) else self.out
        if design.form == "released":  # it has no gain, so it starts near zero here, and trained streams survive
            nn.init.normal_(last.weight, std=0.02 / last.in_features**0.5)
        nn.init.zeros_(last.bias)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, show: Show) -> Tensor:
        """For `(N, HW, C)` tokens that are already projected."""
        q, k, v = (x.unflatten(2, (self.heads, -1)).transpose(1, 2) for x in (query, key, value))
        show(q, k)
        return self.out(attention(q, k, v).transpose(1, 2).flatten(2))

    def forward(self, target: Tensor, source: Tensor, show: Show, frames: int = 1) -> Tensor:
        """With several `frames` in a sample, `source` is each one's partner."""
        flat = tokens(source)
        query, key = self.query(tokens(target)), self.key(flat)
        if self.aligned:
            key = key + (partners(query, frames) if frames > 1 else query)
        return grid(self.attend(query, key, self.value(flat), show), target.shape[-2:])


class Gating(nn.Module):
    """Eq. 7-8: a one-channel gate, computed from all the transformed features, weights the first of them."""

    def __init__(self, design: Design, inputs: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs * design.channels, 1, 1)
        self.gain = None if design.form == "released" else nn.Parameter(torch.full((design.channels,), 0.2))

    def forward(self, *transformed: Tensor) -> tuple[Tensor, Tensor]:
        """The result, and the gate."""
        x, gate = transformed[0], self.conv(torch.cat(transformed, dim=1)).sigmoid()
        return x * (1 + gate) if self.gain is None else x * gate * self.gain.to(x.dtype)[:, None, None], gate


def partners(x: Tensor, frames: int, shift: int = 1) -> Tensor:
    """For each frame, the features of the one `shift` places on in the same sample."""
    if x.dim() == 4:  # reorder in the layout that the memory has
        return grid(partners(tokens(x), frames, shift), x.shape[-2:])
    x = x.unflatten(0, (-1, frames))
    return torch.cat([x[:, shift:], x[:, :shift]], dim=1).flatten(0, 1)


class Salient(nn.Module):
    """S, Eq. 9: a frame with itself."""

    def __init__(self, design: Design, stream: str) -> None:
        super().__init__()
        self.scaling = Scaling(design.channels, 1, 1)
        self.transformation = Transformation(design)
        self.gating = Gating(design, 1)
        self.tap, self.source = Tap(), PICTURE[stream]

    def forward(self, x: Tensor) -> Tensor:
        (x,) = self.scaling(x)
        show = partial(self.tap.attention, grid=x.shape[-2:], source=self.source)
        result, gate = self.gating(self.transformation(x, x, show))
        self.tap.gate("gate", gate)
        return result


class Recurring(nn.Module):
    """R, Eq. 10: a frame with its partner. Both directions share their weights, so the order does not matter."""

    def __init__(self, design: Design, stream: str) -> None:
        super().__init__()
        self.scaling = Scaling(design.channels, 2, 1)
        self.transformation = Transformation(design)
        self.gating = Gating(design, 2)
        self.tap, self.source = Tap(), PICTURE[stream]

    def forward(self, x: Tensor, frames: int) -> Tensor:
        (x,) = self.scaling(x, partners(x, frames))
        show = partial(self.tap.attention, grid=x.shape[-2:], source=self.source, partners=[1])
        transformed = self.transformation(x, partners(x, frames), show, frames)
        result, gate = self.gating(transformed, partners(transformed, frames))
        self.tap.gate("gate", gate)
        return result


class Moving(nn.Module):
    """M, Eq. 11: appearance with motion. Parts are named by their destination; both read the scaled inputs (Eq. 6)."""

    def __init__(self, design: Design, reciprocal: bool) -> None:
        super().__init__()
        destinations = ("appearance", "motion") if reciprocal else ("appearance",)
        self.scaling = Scaling(design.channels, 2, 2)
        self.transformation = nn.ModuleDict({d: Transformation(design) for d in destinations})
        self.gating = nn.ModuleDict({d: Gating(design, len(destinations)) for d in destinations})
        self.tap = Tap()

    def forward(self, appearance: Tensor, motion: Tensor) -> dict[str, Tensor]:
        scaled = dict(zip(PICTURE, self.scaling(appearance, motion), strict=True))
        other, transformed, results = {"appearance": "motion", "motion": "appearance"}, {}, {}
        for stream, transformation in self.transformation.items():
            show = partial(self.tap.attention, grid=motion.shape[-2:], name=stream, source=PICTURE[other[stream]])
            transformed[stream] = transformation(scaled[stream], scaled[other[stream]], show)
        for stream, gating in self.gating.items():
            results[stream], gate = gating(*(transformed[s] for s in (stream, other[stream]) if s in transformed))
            self.tap.gate(f"{stream}.gate", gate)
        return results
