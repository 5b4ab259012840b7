"""RTNet: Ren et al., "Reciprocal Transformations for Unsupervised Video Object Segmentation", CVPR 2021.

docs/papers.md lists the departures from the paper.
"""

from torch import Tensor, nn
from torch.nn import functional as F

from zvos.errors import ZvosError
from zvos.networks.backbone import Backbone
from zvos.networks.layers import Network, Tap, flow_pictures, resize
from zvos.networks.rtnet.decoder import Decoder
from zvos.networks.rtnet.rtm import Moving, Recurring, Salient
from zvos.networks.rtnet.stafm import STAFM, Sum, parse_toggles
from zvos.structures import Prediction

Streams = dict[str, Tensor]


def streams_needed(branches: str, fusion: str) -> list[str]:
    """Without M and without fusion, flow cannot reach the mask, so there is no motion stream."""
    return ["appearance", "motion"] if "M" in parse_toggles(branches, fusion) or fusion != "none" else ["appearance"]


class Exchange(nn.Module):
    """Eq. 12-13: adds the S, R and M branches of one encoder stage to both streams' features."""

    def __init__(
        self, streams: list[str], branches: frozenset[str], reciprocal: bool, pool: int, shape: tuple[int, int, int]
    ) -> None:
        super().__init__()
        self.pool = pool
        self.S = nn.ModuleDict({stream: Salient(*shape) for stream in streams if "S" in branches})
        self.R = nn.ModuleDict({stream: Recurring(*shape) for stream in streams if "R" in branches})
        self.M = Moving(*shape, reciprocal) if "M" in branches else None
        self.tap = Tap()

    def forward(self, features: Streams, frames: int, wanted: list[str]) -> Streams:
        small = {k: F.max_pool2d(x, self.pool, ceil_mode=True) if self.pool > 1 else x for k, x in features.items()}
        self.tap(before=small["appearance"])
        moving = self.M(small["appearance"], small["motion"]) if self.M else {}
        result = {}
        for stream in wanted:
            x, terms = features[stream], [moving[stream]] if stream in moving else []
            if self.S:
                terms.append(self.S[stream](small[stream]))
            if self.R:
                terms.append(self.R[stream](small[stream], frames))
            result[stream] = x + resize(sum(terms[1:], terms[0]), x.shape[-2:]) if terms else x
        return result


class RTNet(Network):
    """Two encoder-decoder streams that exchange features after every encoder stage. It gives a mask for each frame.

    Args:
        encoders: Backbones for `appearance` (one picture) and `motion` (two). With only one, it is trained alone.
        branches: Any of the letters S (salient), M (moving) and R (recurring), or `none`.
        reciprocal: False keeps only M's direction from motion to appearance.
        fusion: How the motion skips join the appearance decoder: `none`, `sum` or `stafm`.
        width: The channels of the decoders' last stage.
        head_width: The width of an attention head. The stages have 1, 2, 4 and 8 heads.
    """

    def __init__(
        self,
        encoders: dict[str, Backbone],
        branches: str = "SMR",
        reciprocal: bool = True,
        fusion: str = "stafm",
        width: int = 64,
        head_width: int = 64,
    ) -> None:
        super().__init__()
        letters, streams = parse_toggles(branches, fusion), list(encoders)
        if streams != streams_needed(branches, fusion) and (letters or fusion != "none"):
            raise ZvosError("A stream trained alone needs model.branches=none and model.fusion=none")
        self.directions = 2 if "motion" in encoders else 0
        channels = encoders[streams[0]].channels
        self.encoders = nn.ModuleDict(encoders)
        self.decoders = nn.ModuleDict({stream: Decoder(channels, width) for stream in streams})
        self.rtm = nn.ModuleDict(
            {
                str(i + 1): Exchange(streams, letters, reciprocal, 1 if i else 2, (c, 2**i, head_width))
                for i, c in enumerate(channels)
                if letters
            }
        )
        skips = [] if fusion == "none" else channels[:3]
        self.fusion = nn.ModuleDict({str(i + 1): STAFM(c) if fusion == "stafm" else Sum() for i, c in enumerate(skips)})

    def streams(self) -> list[nn.Module]:
        """The parts that are trained first, and frozen while RTM and STAFM learn."""
        return [self.encoders, self.decoders]

    def forward(self, frames: Tensor, flow: Tensor) -> Prediction:
        streams = list(self.encoders)
        decoded = streams if self.training else streams[:1]  # the second decoder only gives a training signal
        x = {"appearance": frames.flatten(0, 1)}
        if self.directions:
            x["motion"] = flow_pictures(flow.flatten(0, 1), frames.shape[-2:])
        skips: dict[str, list[Tensor]] = {stream: [] for stream in decoded}
        for index, stage in enumerate("1234"):
            x = {stream: self.encoders[stream].stage(index, x[stream]) for stream in streams}  # type: ignore[operator]
            if stage in self.rtm:
                x = self.rtm[stage](x, frames.shape[1], decoded if stage == "4" else streams)
            for stream in decoded:
                fused = stream == "appearance" and stage in self.fusion
                skips[stream].append(self.fusion[stage](x["appearance"], x["motion"]) if fused else x[stream])
        logits = [y for stream in decoded for y in self.decoders[stream](skips[stream], self.training)]
        mask, *sides = (y.unflatten(0, frames.shape[:2]) for y in logits)
        return Prediction(mask, sides)
