"""MATNet: Zhou et al., "Motion-Attentive Transition for Zero-Shot Video Object Segmentation", AAAI 2020.

docs/papers.md lists the departures from the paper.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from zvos.errors import ZvosError
from zvos.networks.backbone import Pyramid
from zvos.networks.layers import BlockFactory, Network, flow_pictures
from zvos.networks.matnet.bar import BAR
from zvos.networks.matnet.mat import AFFINITIES, MAT
from zvos.networks.matnet.ssa import SSA
from zvos.networks.semantics import Join, Semantics
from zvos.structures import Prediction

STAGES = ("2", "3", "4", "5")  # the paper's numbers for the residual stages


class MATNet(Network):
    """An interleaved two-stream encoder (Eq. 1), an SSA bridge and a BAR decoder. Frames are independent.

    Args:
        appearance: The backbone for frames.
        motion: The backbone for flow pictures.
        mat_layers: The paper's L. 0 builds no MAT block.
        mat_stages: The stages, of 2 to 5, that end in a MAT block.
        affinity: MAT's form: `tanh`, `softmax`, `gated` or `aligned`. See `zvos.networks.matnet.mat`.
        share_layers: One set of weights for all L layers.
        ssa: False leaves plain skip connections.
        width: The decoder's channels.
        patches: A grid of DINOv2's patches, whose frozen features then join the appearance at stages 4 and 5.
        transition: Replaces MAT, wherever there would be one. `transition(C)` builds a block that takes
            `(appearance, motion)`, each `(N, C, h, w)`, and returns both.
        bridge: Replaces SSA. `bridge(2 * C)` builds a block from both streams' `(N, 2 * C, h, w)` to the same shape.
        decoder: Replaces BAR. `decoder(2 * C, width)` builds a block that takes the bridge's features and the coarser
            block's (None at stage 5), and returns `(N, width, h, w)` features and `(N, 1, h, w)` boundary logits.
    """

    directions = 1

    def __init__(
        self,
        appearance: Pyramid,
        motion: Pyramid,
        mat_layers: int = 5,
        mat_stages: Sequence[int] = (3, 4, 5),
        affinity: str = "aligned",
        share_layers: bool = True,
        ssa: bool = True,
        width: int = 256,
        patches: Sequence[int] | None = None,
        transition: BlockFactory | None = None,
        bridge: BlockFactory | None = None,
        decoder: Callable[[int, int], nn.Module] | None = None,
    ) -> None:
        super().__init__()
        if mat_layers < 0 or not {str(stage) for stage in mat_stages} <= set(STAGES):
            raise ZvosError("model.mat_layers must be 0 or more, and model.mat_stages among 2, 3, 4 and 5")
        if affinity not in AFFINITIES:
            raise ZvosError(f"model.affinity must be one of {', '.join(AFFINITIES)}, not {affinity!r}")
        if width < 4 or width % 4:
            raise ZvosError(f"model.width must be a multiple of 4, not {width}")
        self.appearance, self.motion = appearance, motion
        channels = dict(zip(STAGES, appearance.channels, strict=True))
        self.semantics = Semantics(patches) if patches else None
        self.join = nn.ModuleDict({s: Join(channels[s]) for s in STAGES[2:] if patches})
        with_mat = [str(stage) for stage in mat_stages if mat_layers]
        transition = transition or partial(MAT, layers=mat_layers, affinity=affinity, shared=share_layers)
        bridge = (bridge or SSA) if ssa else nn.Identity
        self.mat = nn.ModuleDict({s: transition(channels[s]) for s in with_mat})
        self.ssa = nn.ModuleDict({s: bridge(2 * c) for s, c in channels.items()})
        self.bar = nn.ModuleDict(
            {s: (decoder or partial(BAR, coarsest=s == "5"))(2 * c, width) for s, c in channels.items()}
        )
        self.head = nn.Conv2d(width, 1, 3, padding=1)
        nn.init.constant_(self.head.get_parameter("bias"), -2.0)

    def forward(self, frames: Tensor, flow: Tensor) -> Prediction:
        a, m = frames.flatten(0, 1), flow_pictures(flow.flatten(0, 1), frames.shape[-2:])
        semantics, bridged = self.semantics and self.semantics(a), {}
        for index, stage in enumerate(STAGES):
            a, m = self.appearance.stage(index, a), self.motion.stage(index, m)
            if stage in self.join:
                a = self.join[stage](a, semantics)
            if stage in self.mat:
                a, m = self.mat[stage](a, m)
            bridged[stage] = self.ssa[stage](torch.cat([a, m], dim=1))
        x, boundaries = None, []
        for stage in reversed(STAGES):
            x, boundary = self.bar[stage](bridged.pop(stage), x)
            boundaries.append(boundary.unflatten(0, frames.shape[:2]))
        return Prediction(self.head(x).unflatten(0, frames.shape[:2]), boundaries=boundaries if self.training else [])
