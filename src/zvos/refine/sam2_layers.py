"""SAM 2's image encoder and memory attention, run on transformers' weights with less work than its own passes."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zvos.attention_kernel import attention


def sine_positions(side: int, channels: int) -> Tensor:
    """SAM 2's `(side * side, channels)` encoding of a grid. Made in fp32, since bf16 cannot hold the angles."""
    places = torch.arange(1, side + 1) / side * 2 * torch.pi
    angles = places[:, None] / 10000 ** (torch.arange(0, channels // 2, 2) / (channels // 2))
    line = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
    return torch.cat([line.repeat_interleave(side, 0), line.repeat(side, 1)], 1)


class HieraAttention(nn.Module):
    """Stands in for a Hiera block's attention, which also computes weights that it throws away."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.qkv, self.proj = original.qkv, original.proj
        self.heads, self.pool = original.num_attention_heads, original.query_stride

    def forward(self, hidden_states: Tensor) -> Tensor:
        query, key, value = self.qkv(hidden_states).chunk(3, -1)
        if self.pool:
            query = F.max_pool2d(query.permute(0, 3, 1, 2), self.pool).permute(0, 2, 3, 1).contiguous()
        heads = [x.flatten(1, 2).unflatten(2, (self.heads, -1)).transpose(1, 2) for x in (query, key, value)]
        return self.proj(attention(*heads).transpose(1, 2).reshape(query.shape))


class ImageEncoder(nn.Module):
    """A normalised `(1, 3, size, size)` image to the decoder's maps at strides 4, 8 and 16."""

    def __init__(self, model: Any, size: int) -> None:
        super().__init__()
        backbone = model.vision_encoder.backbone
        self.embed, self.blocks, self.ends = backbone.patch_embed, backbone.blocks, backbone.stage_ends
        self.neck = model.vision_encoder.neck.convs  # coarsest first
        self.skip4, self.skip8 = model.mask_decoder.conv_s0, model.mask_decoder.conv_s1
        for block in self.blocks:
            block.attn = HieraAttention(block.attn)
        window = backbone.pos_embed_window
        repeats = size // 4 // window.shape[-1]
        positions = F.interpolate(backbone.pos_embed, size // 4, mode="bicubic") + window.tile(repeats, repeats)
        self.positions = nn.Buffer(positions.detach().permute(0, 2, 3, 1).contiguous())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, stages = self.embed(image) + self.positions, []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in self.ends:
                stages.append(x.permute(0, 3, 1, 2))
        at32, at16, at8, at4 = (conv(stage) for conv, stage in zip(self.neck, reversed(stages), strict=True))
        return self.skip4(at4), self.skip8(at8), at16 + F.interpolate(at32, scale_factor=2.0)


class MemoryAttention(nn.Module):
    """Attention from a frame to memory tokens that each carry their own place, so that any of them can be left out."""

    def __init__(self, model: Any, side: int) -> None:
        super().__init__()
        self.layers, self.norm = model.memory_attention.layers, model.memory_attention.layer_norm
        width = model.hidden_dim
        self.positions = nn.Buffer(0.1 * sine_positions(side, width))
        cells = torch.arange(side * side)
        speeds = 10000 ** -(torch.arange(0, width, 4) / width)
        angles = torch.cat([(cells % side)[:, None] * speeds, (cells // side)[:, None] * speeds], 1)
        angles = F.pad(angles, (0, 0, 0, 1))  # cell -1, where object pointers are, is not turned
        self._turns = torch.polar(torch.ones_like(angles), angles)  # no buffer: a cast to bf16 would spoil it

    def forward(self, x: Tensor, keys: Tensor, values: Tensor, cells: Tensor) -> Tensor:
        """`(side * side, C)` features, given `(N, 64)` keys and values and the `(N,)` grid cells that they are from."""
        self._turns = self._turns.to(x.device)
        # oneDNN keeps a kernel of megabytes for every shape that it meets, so the memory comes in few sizes.
        count, extra = len(cells), -len(cells) % 256
        keys, values, cells = F.pad(keys, (0, 0, 0, extra)), F.pad(values, (0, 0, 0, extra)), F.pad(cells, (0, extra))
        own, theirs = self._turns[:-1], self._turns[cells]
        x = x + self.positions
        for layer in self.layers:
            normed = layer.layer_norm1(x)
            x = x + _attend(layer.self_attn, normed, normed, normed, own, own)
            x = x + _attend(layer.cross_attn_image, layer.layer_norm2(x), keys, values, own, theirs, count)
            x = x + layer.linear2(layer.activation(layer.linear1(layer.layer_norm3(x))))
        return self.norm(x)


def _attend(
    layer: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    query_turns: Tensor,
    key_turns: Tensor,
    count: int | None = None,
) -> Tensor:
    """One head of attention with rotary positions."""
    query, key, value = (
        _turn(layer.q_proj(query), query_turns),
        _turn(layer.k_proj(key), key_turns),
        layer.v_proj(value),
    )
    return layer.o_proj(attention(query[None, None], key[None, None], value[None, None], count)[0, 0])


def _turn(x: Tensor, turns: Tensor) -> Tensor:
    return torch.view_as_real(torch.view_as_complex(x.float().unflatten(1, (-1, 2))) * turns).flatten(1).to(x.dtype)
