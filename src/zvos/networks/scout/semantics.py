"""Frozen DINOv2 features (Oquab et al., TMLR 2024). Its weights stay on the hub and never enter a checkpoint."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zvos.hub import load_pretrained
from zvos.networks.layers import ImageNetInput, grid

REPOSITORY = "facebook/dinov2-small"
CHANNELS, PATCH = 384, 14
LAYERS = (4, 8, 12)


class Semantics(nn.Module):
    """`(N, 3, H, W)` frames in [0, 1] to the patch features of three layers, `(N, 3 * 384, rows, columns)`.

    `patches` is the grid for a landscape frame; a portrait frame gets its transpose.
    """

    def __init__(self, patches: Sequence[int]) -> None:
        super().__init__()
        self.patches = tuple(patches)
        self.normalize = ImageNetInput()
        self.vit = load_pretrained("Dinov2Model", REPOSITORY)
        embeddings = self.vit.embeddings
        for name, (rows, columns) in (("landscape", self.patches), ("portrait", self.patches[::-1])):
            like = torch.empty(1, rows * columns + 1, CHANNELS)
            positions = embeddings.interpolate_pos_encoding(like, rows * PATCH, columns * PATCH)
            self.register_buffer(name, positions.detach(), persistent=False)
        self.register_state_dict_post_hook(_leave_out)
        self.register_load_state_dict_pre_hook(_put_back)

    def forward(self, frames: Tensor) -> Tensor:
        portrait = frames.shape[-2] > frames.shape[-1]
        size = self.patches[::-1] if portrait else self.patches
        frames = F.interpolate(frames, (size[0] * PATCH, size[1] * PATCH), mode="bilinear")
        embeddings = self.vit.embeddings
        x = embeddings.patch_embeddings(self.normalize(frames))
        x = torch.cat([embeddings.cls_token.to(x.dtype).expand(x.shape[0], -1, -1), x], dim=1)
        x = x + self.get_buffer("portrait" if portrait else "landscape")
        taps = []
        for depth, layer in enumerate(self.vit.encoder.layer, start=1):
            x = layer(x)
            if depth in LAYERS:
                taps.append(self.vit.layernorm(x[:, 1:]))
        return grid(torch.cat(taps, dim=2), size)


def _leave_out(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for key in [key for key in state if key.startswith(f"{prefix}vit.")]:
        del state[key]


def _put_back(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    state.update(module.get_submodule("vit").state_dict(prefix=f"{prefix}vit."))
