"""The U-Net decoder of each RTNet stream."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from zvos.networks.layers import conv_bn, resize


class Decoder(nn.Module):
    """Parallel dilated convolutions on the coarsest features, then four stages with a mask head each."""

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.dilated = nn.ModuleList(conv_bn(channels[3], 2 * width, rate=rate) for rate in (1, 2, 4, 8))
        outputs = [4 * width, 2 * width, width, width]
        inputs = [skip + below for skip, below in zip(channels[::-1], [8 * width, *outputs[:3]], strict=True)]
        self.stages = nn.ModuleList(
            nn.Sequential(conv_bn(i, o), conv_bn(o, o), conv_bn(o, o)) for i, o in zip(inputs, outputs, strict=True)
        )
        self.heads = nn.ModuleList(nn.Conv2d(o, 1, 3, padding=1) for o in outputs)
        for head in self.heads:
            nn.init.constant_(head.get_parameter("bias"), -2.0)  # most pixels are background

    def forward(self, features: Sequence[Tensor], all_heads: bool) -> list[Tensor]:
        """Logits from the finest head, followed on request by those of the other three."""
        x = torch.cat([conv(features[3]) for conv in self.dilated], dim=1)
        logits = []
        for skip, stage, head in zip(features[::-1], self.stages, self.heads, strict=True):
            x = stage(torch.cat([skip, resize(x, skip.shape[-2:])], dim=1))
            if all_heads or head is self.heads[-1]:
                logits.append(head(x))
        return logits[::-1]
