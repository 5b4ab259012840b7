"""Scout: a small network built from MATNet's and RTNet's ideas, for use on a CPU.

A light appearance backbone, optionally joined by frozen DINOv2 features, meets a small motion CNN in RTM's M branch
at stride 32. There, S and R blocks decide which object is the main one. A U-Net with STAFM and a boundary head
draws it, ending in a sub-pixel convolution at the frame's full size.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zvos.networks.backbone import Pyramid
from zvos.networks.layers import BlockFactory, Network, Residual, conv_bn, resize
from zvos.networks.rtnet.rtm import Design, Moving
from zvos.networks.rtnet.stafm import Sum, fusion_block, parse_toggles
from zvos.networks.scout.context import ContextBlock
from zvos.networks.scout.pooling import Pooling
from zvos.networks.semantics import CHANNELS, LAYERS, Semantics
from zvos.networks.tap import Tap
from zvos.structures import Prediction

MOTION = (8, 16, 32, 64, 96)  # the channels of the motion CNN's input, and of its stages


def motion_features(flow: Tensor) -> Tensor:
    """`(N, 4, h, w)` vectors to 8 channels that do not depend on the speed, but for a last one that gives it."""
    pairs = flow.float().unflatten(1, (2, 2))
    length = (pairs * pairs).sum(dim=2).sqrt()
    typical = length.mean(dim=(1, 2, 3), keepdim=True) + 0.05  # the floor keeps noise small in a still video
    gain = torch.log1p(length / typical) / (length + 1e-3)
    vectors = (pairs * gain[:, :, None]).flatten(1, 2)
    both = torch.log1p(length.amin(dim=1, keepdim=True) / typical)  # occlusion errors show in one direction only
    speed = (typical.log() / 2).expand_as(both)
    return torch.cat([vectors, length * gain, both, speed], dim=1).contiguous(memory_format=torch.channels_last)


class Scout(Network):
    """Gives a mask for each frame of a group.

    Args:
        appearance: The backbone for frames.
        patches: The grid of DINOv2 patches, or None to do without DINOv2.
        branches: Any of the letters S, M and R, or `none`, as in RTNet.
        reciprocal: False keeps only M's direction from motion to appearance.
        fusion: How motion joins the decoder: `none`, `sum`, `stafm`, or a factory as in RTNet. It applies at
            stride 16, with sums at the others.
        widths: Channels at strides 4, 8, 16 and 32.
        depth: The number of context blocks, S and R in turn.
        student: Add a head that predicts DINOv2's features, for distillation in training.
        pooling: Pool motion over what looks alike, in all frames of the group. It needs a network that reads flow.
    """

    def __init__(
        self,
        appearance: Pyramid,
        patches: Sequence[int] | None = None,
        branches: str = "SMR",
        reciprocal: bool = True,
        fusion: str | BlockFactory = "stafm",
        widths: Sequence[int] = (32, 64, 128, 240),
        depth: int = 6,
        student: bool = False,
        pooling: bool = False,
    ) -> None:
        super().__init__()
        letters = parse_toggles(branches, fusion)
        self.directions = 2 if "M" in letters or fusion != "none" else 0
        self.appearance = appearance
        self.lateral = nn.ModuleList(
            conv_bn(c, w, 1, relu=False) for c, w in zip(appearance.channels, widths, strict=True)
        )
        self.semantics = Semantics(patches) if patches else None
        if patches:
            self.to_middle = conv_bn(len(LAYERS) * CHANNELS, widths[2], 1, relu=False)
            self.to_coarse = conv_bn(len(LAYERS) * CHANNELS, widths[3], 1, relu=False)
        if self.directions:
            self.motion = nn.ModuleList(
                nn.Sequential(conv_bn(MOTION[i], c, stride=2 if i else 1), conv_bn(c, c) if i else nn.Identity())
                for i, c in enumerate(MOTION[1:])
            )
            joined = range(4) if fusion != "none" else [3]
            self.motion_lateral = nn.ModuleDict(
                {str(i): conv_bn(MOTION[i + 1], widths[i], 1, relu=False) for i in joined}
            )
        self.fusion = nn.ModuleDict(
            {str(i): fusion_block(fusion, widths[i]) if i == 2 else Sum() for i in range(4) if fusion != "none"}
        )
        self.M = Moving(Design(widths[3], 2, 32), reciprocal and fusion != "none") if "M" in letters else None
        kinds = [kind if kind in letters else None for kind in ("SR" * depth)[:depth]]
        self.context = nn.ModuleList(ContextBlock(widths[3], kind) for kind in kinds)
        self.reduce = nn.ModuleList(conv_bn(widths[i + 1], widths[i], 1, relu=False) for i in range(3))
        self.decoder = nn.ModuleList(Residual(width) for width in widths[:3])
        self.head = nn.Conv2d(widths[0], 16, 3, padding=1)
        self.head.weight.data[:] = self.head.weight.data[0].clone()  # sub-pixels start alike: no checkerboard
        nn.init.constant_(self.head.get_parameter("bias"), -2.0)
        self.sides = nn.ModuleList(nn.Conv2d(width, 1, 1) for width in widths[1:3])
        self.boundary = nn.Conv2d(widths[0], 1, 1)
        self.student = nn.Conv2d(widths[3], CHANNELS, 1) if student else None
        looks = widths[2], len(LAYERS) * CHANNELS if patches else widths[3]
        self.pooling = Pooling(looks, MOTION[3], (widths[2], widths[3])) if pooling and self.directions else None
        self.tap = Tap()

    def _encode(self, frames: Tensor, flow: Tensor, group: int) -> list[Tensor]:
        """Fused features at strides 4 to 32."""
        x, appearance = frames, []
        for index, lateral in enumerate(self.lateral):
            x = self.appearance.stage(index, x)
            appearance.append(lateral(x))
        semantics = appearance[3]
        if self.semantics:
            semantics = self.semantics(frames)
            for index, project in ((2, self.to_middle), (3, self.to_coarse)):
                appearance[index] = appearance[index] + resize(project(semantics), appearance[index].shape[-2:])
        if not self.directions:
            return appearance
        x, motion = resize(motion_features(flow), appearance[0].shape[-2:]), {}
        for index, stage in enumerate(self.motion):
            x = stage(x)
            if self.pooling and index == 2:
                for i, pooled in enumerate(self.pooling([appearance[2], semantics], x, group), start=2):
                    appearance[i] = appearance[i] + resize(pooled, appearance[i].shape[-2:])
            if str(index) in self.motion_lateral:
                motion[index] = resize(self.motion_lateral[str(index)](x), appearance[index].shape[-2:])
        if self.M:
            self.tap(before=appearance[3])
            moving = self.M(appearance[3], motion[3])
            appearance[3], motion[3] = appearance[3] + moving["appearance"], motion[3] + moving.get("motion", 0)
        return [self.fusion[str(i)](a, motion[i]) if self.fusion else a for i, a in enumerate(appearance)]

    def forward(self, frames: Tensor, flow: Tensor) -> Prediction:
        *skips, x = self._encode(frames.flatten(0, 1), flow.flatten(0, 1), frames.shape[1])
        for block in self.context:
            x = block(x, frames.shape[1])
        coarse, decoded = x, {}
        for i in (2, 1, 0):
            x = decoded[i] = self.decoder[i](F.relu(skips[i] + resize(self.reduce[i](x), skips[i].shape[-2:])))

        def split(y: Tensor) -> Tensor:
            return y.unflatten(0, frames.shape[:2])

        mask = split(F.pixel_shuffle(self.head(x), 4))
        if not self.training:
            return Prediction(mask)
        sides = [split(head(decoded[i])) for i, head in enumerate(self.sides, start=1)]
        return Prediction(mask, sides, [split(self.boundary(x))], split(self.student(coarse)) if self.student else None)
