"""RTNet: Ren et al., "Reciprocal Transformations for Unsupervised Video Object Segmentation", CVPR 2021.

docs/papers.md lists the departures from the paper.
"""

from collections.abc import Sequence

from torch import Tensor, nn

from zvos.errors import ZvosError
from zvos.networks.backbone import Pyramid
from zvos.networks.layers import BlockFactory, Network, flow_pictures
from zvos.networks.rtnet.decoder import Decoder
from zvos.networks.rtnet.exchange import Exchange
from zvos.networks.rtnet.rtm import FORMS, Design
from zvos.networks.rtnet.stafm import fusion_block, parse_toggles
from zvos.networks.semantics import Join, Semantics
from zvos.structures import Prediction


def streams_needed(branches: str, fusion: str | BlockFactory) -> list[str]:
    """Without M and without fusion, flow cannot reach the mask, so there is no motion stream."""
    return ["appearance", "motion"] if "M" in parse_toggles(branches, fusion) or fusion != "none" else ["appearance"]


class RTNet(Network):
    """Two encoder-decoder streams that exchange features after every encoder stage. It gives a mask for each frame.

    Args:
        encoders: Backbones for `appearance` (one picture) and `motion` (two). With only one, it is trained alone.
        branches: Any of the letters S (salient), M (moving) and R (recurring), or `none`.
        reciprocal: False keeps only M's direction from motion to appearance.
        fusion: How the motion skips join the appearance decoder: `none`, `sum`, `stafm`, or a factory.
            `fusion(C)` builds a block from `(appearance, motion)`, each `(N, C, h, w)`, to one such tensor.
        width: The channels of the decoders' last stage.
        head_width: The width of an attention head. The stages have 1, 2, 4 and 8 heads.
        form: RTM's: `released`, `gated` or `aligned`. See `zvos.networks.rtnet.rtm`. The last two normalise what
            the branches read, a replaced one included, and scale what they return by the features' mean magnitude.
        pools: By how much each stage's features are max-pooled for its branches, whose cost falls by the 4th power.
        patches: A grid of DINOv2's patches, whose frozen features then join the appearance at stages 3 and 4.
        salient: Replaces S. `salient(C)` builds a block from one stream's `(N, C, h, w)` to what is added to it.
        moving: Replaces M. Its block takes `(appearance, motion)`, and returns what is added to each in a dict with
            the key `appearance` and, if it changes that too, `motion`.
        recurring: Replaces R. Its block takes one stream's features and T, the frames in each sample.
        exchange: Replaces all of a stage's branches, unless `branches` is `none`. `exchange(C)` builds a block that
            takes a dict of each stream's features, and T, and returns the dict of the changed features.
    """

    def __init__(
        self,
        encoders: dict[str, Pyramid],
        branches: str = "SMR",
        reciprocal: bool = True,
        fusion: str | BlockFactory = "stafm",
        width: int = 64,
        head_width: int = 64,
        form: str = "aligned",
        pools: Sequence[int] = (2, 1, 1, 1),
        patches: Sequence[int] | None = None,
        salient: BlockFactory | None = None,
        moving: BlockFactory | None = None,
        recurring: BlockFactory | None = None,
        exchange: BlockFactory | None = None,
    ) -> None:
        super().__init__()
        letters, streams = parse_toggles(branches, fusion), list(encoders)
        if streams != streams_needed(branches, fusion) and (letters or fusion != "none"):
            raise ZvosError("A stream trained alone needs model.branches=none and model.fusion=none")
        if letters and form not in FORMS:
            raise ZvosError(f"model.form must be one of {', '.join(FORMS)}, not {form!r}")
        if not isinstance(pools, Sequence) or len(pools) != 4 or not all(isinstance(n, int) and n > 0 for n in pools):
            raise ZvosError(f"model.pools must be four whole numbers from 1, not {pools!r}")
        self.directions = 2 if "motion" in encoders else 0
        channels = encoders[streams[0]].channels
        self.encoders = nn.ModuleDict(encoders)
        self.semantics = Semantics(patches) if patches and "appearance" in encoders else None
        self.join = nn.ModuleDict({str(i + 1): Join(channels[i]) for i in (2, 3) if self.semantics})
        self.decoders = nn.ModuleDict({stream: Decoder(channels, width) for stream in streams})
        branch_factories = {letter: {"S": salient, "M": moving, "R": recurring}[letter] for letter in letters}
        self.rtm = nn.ModuleDict()
        for i, c in enumerate(channels if letters else []):
            design, pool = Design(c, 2**i, head_width, form), pools[i]
            self.rtm[str(i + 1)] = (
                exchange(c) if exchange else Exchange(streams, branch_factories, design, reciprocal, pool, last=i == 3)
            )
        skips = [] if fusion == "none" else channels[:3]
        self.fusion = nn.ModuleDict({str(i + 1): fusion_block(fusion, c) for i, c in enumerate(skips)})

    def forward(self, frames: Tensor, flow: Tensor) -> Prediction:
        streams = list(self.encoders)
        decoded = streams if self.training else streams[:1]  # the second decoder only gives a training signal
        x = {"appearance": frames.flatten(0, 1)}
        if self.directions:
            x["motion"] = flow_pictures(flow.flatten(0, 1), frames.shape[-2:])
        semantics = self.semantics and self.semantics(x["appearance"])
        skips: dict[str, list[Tensor]] = {stream: [] for stream in decoded}
        for index, stage in enumerate("1234"):
            x = {stream: self.encoders[stream].stage(index, x[stream]) for stream in streams}  # type: ignore[operator]
            if stage in self.join:
                x["appearance"] = self.join[stage](x["appearance"], semantics)
            if stage in self.rtm:
                x = self.rtm[stage](x, frames.shape[1])
            for stream in decoded:
                fused = stream == "appearance" and stage in self.fusion
                skips[stream].append(self.fusion[stage](x["appearance"], x["motion"]) if fused else x[stream])
        logits = [y for stream in decoded for y in self.decoders[stream](skips[stream], self.training)]
        mask, *sides = (y.unflatten(0, frames.shape[:2]) for y in logits)
        return Prediction(mask, sides)
