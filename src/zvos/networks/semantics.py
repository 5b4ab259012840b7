"""Frozen DINOv2 features (Oquab et al., TMLR 2024). Its weights stay on the hub and never enter a checkpoint."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zvos.attention_kernel import attention
from zvos.hub import DINOV2, load_pretrained
from zvos.networks.layers import IMAGENET, Normalize, conv_bn, resize

CHANNELS, PATCH = 384, 14
LAYERS = (4, 8, 12)


class Semantics(nn.Module):
    """`(N, 3, H, W)` frames in [0, 1] to the patch features of three layers, `(N, 3 * 384, rows, columns)`.

    `patches` is the grid for a landscape frame; a portrait frame gets its transpose.
    """

    def __init__(self, patches: Sequence[int]) -> None:
        super().__init__()
        self.patches = tuple(patches)
        self.normalize = Normalize(*IMAGENET)
        if self.normalize.mean.is_meta:  # only a config is being checked, so nothing is downloaded
            return
        from transformers import AttentionInterface

        AttentionInterface.register("zvos", _attend)
        self.vit = load_pretrained("Dinov2Backbone", DINOV2, out_indices=list(LAYERS), attn_implementation="zvos")
        self.register_state_dict_post_hook(_leave_out)
        self.register_load_state_dict_pre_hook(_put_back)

    def forward(self, frames: Tensor) -> Tensor:
        portrait = frames.shape[-2] > frames.shape[-1]
        size = self.patches[::-1] if portrait else self.patches
        frames = F.interpolate(frames, (size[0] * PATCH, size[1] * PATCH), mode="bilinear")
        return torch.cat(self.vit(self.normalize(frames)).feature_maps, dim=1).contiguous(
            memory_format=torch.channels_last
        )


class Join(nn.Module):
    """Adds DINOv2's features to a backbone's, which have `channels`."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project = conv_bn(len(LAYERS) * CHANNELS, channels, 1, relu=False)

    def forward(self, x: Tensor, semantics: Tensor) -> Tensor:
        return x + resize(self.project(semantics), x.shape[-2:])


def _attend(module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_: Any, **__: Any) -> tuple[Tensor, None]:
    return attention(query, key, value).transpose(1, 2).contiguous(), None


def _leave_out(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for key in [key for key in state if key.startswith(f"{prefix}vit.")]:
        del state[key]


def _put_back(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    state.update(module.get_submodule("vit").state_dict(prefix=f"{prefix}vit."))
