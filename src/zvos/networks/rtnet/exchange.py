"""Eq. 12-13 of RTNet: the S, R and M branches of one encoder stage, added to both streams' features."""

from collections.abc import Mapping

from torch import Tensor, nn
from torch.nn import functional as F

from zvos.networks.layers import BlockFactory, contrast, grid, resize, tokens
from zvos.networks.rtnet.rtm import Design, Moving, Recurring, Salient
from zvos.networks.tap import Tap


class Exchange(nn.Module):
    """Takes and returns each stream's features by its name.

    Args:
        streams: The streams' names.
        branches: The letters that are on, each with a factory that replaces it or with None.
        design: The branches' size and form.
        reciprocal: False keeps only M's direction from motion to appearance.
        pool: The branches work on features that are max-pooled by this.
        last: No stage follows, so that in use nothing reads the motion stream's result, and it is left out.
    """

    def __init__(
        self,
        streams: list[str],
        branches: Mapping[str, BlockFactory | None],
        design: Design,
        reciprocal: bool = True,
        pool: int = 1,
        last: bool = False,
    ) -> None:
        super().__init__()

        def build(letter: str, built_in: type[nn.Module], *arguments: object) -> nn.Module:
            factory = branches[letter]
            return factory(design.channels) if factory else built_in(design, *arguments)

        self.pool, self.last, self.normalize = pool, last, design.form != "released"
        self.S = nn.ModuleDict({stream: build("S", Salient, stream) for stream in streams if "S" in branches})
        self.R = nn.ModuleDict({stream: build("R", Recurring, stream) for stream in streams if "R" in branches})
        self.M = build("M", Moving, reciprocal) if "M" in branches else None
        self.tap = Tap()

    def _read(self, x: Tensor) -> Tensor:
        if self.pool > 1:
            x = F.max_pool2d(x, self.pool, ceil_mode=True)
        return grid(contrast(tokens(x)), x.shape[-2:]) if self.normalize else x

    def _add(self, x: Tensor, update: Tensor) -> Tensor:
        if self.normalize:  # back at the features' scale, which differs tenfold between stages and backbones
            update = update * x.detach().abs().mean(dim=(1, 2, 3), keepdim=True)
        return x + resize(update, x.shape[-2:])

    def forward(self, features: dict[str, Tensor], frames: int) -> dict[str, Tensor]:
        small = {stream: self._read(x) for stream, x in features.items()}
        self.tap(before=small["appearance"])
        moving = {} if self.M is None else self.M(small["appearance"], small["motion"])
        result = {}
        for stream in ["appearance"] if self.last and not self.training else features:
            x, terms = features[stream], [moving[stream]] if stream in moving else []
            if self.S:
                terms.append(self.S[stream](small[stream]))
            if self.R:
                terms.append(self.R[stream](small[stream], frames))
            result[stream] = self._add(x, sum(terms[1:], terms[0])) if terms else x
        return result
