"""SAM 2.1 (Ravi et al., 2024) as a `Tracker`.

It departs from the published tracker in two ways: memories keep only a sample of the background far from the object,
and the network's mask helps to choose among the decoder's three readings of a frame.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from zvos.errors import ZvosError
from zvos.hardware import has_bf16
from zvos.hub import load_pretrained
from zvos.refine.evidence import overlap
from zvos.refine.logits import resize
from zvos.refine.sam2_layers import ImageEncoder, MemoryAttention, sine_positions
from zvos.structures import Frame, Logits

MODEL = "facebook/sam2.1-hiera-tiny"
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
ABSENT = -32.0  # the logits of a frame without the object
HINT = 0.5  # the weight of a reading's IoU with the hint, where the IoU that SAM expects of it has 1
MARGIN = 2  # cells around the object that a memory keeps in full

Features = tuple[Tensor, Tensor, Tensor]  # at strides 4, 8 and 16


class Memory(NamedTuple):
    tokens: Tensor  # (N, 64)
    cells: Tensor  # (N,), their places in the grid at stride 16
    pointer: Tensor  # (256,), the decoder's summary of the object


class Sam2Tracker:
    """`size` is the side of the square that SAM sees. A memory keeps one far cell in `stride` each way."""

    def __init__(
        self, device: str = "cpu", model: str = MODEL, size: int = 768, precision: str = "auto", stride: int = 3
    ) -> None:
        if size < 128 or size % 32 or stride < 1 or precision not in ("auto", "fp32", "bf16"):
            raise ZvosError("SAM 2 needs a size of 128, 160, 192..., a stride from 1, and precision auto, fp32 or bf16")
        self.device, self.size, self.side, self.stride = torch.device(device), size, size // 16, stride
        half = precision == "bf16" or (precision == "auto" and has_bf16(self.device.type))
        self.dtype = torch.bfloat16 if half else torch.float32
        self.model = load_pretrained("Sam2VideoModel", model).to(self.device)
        # The heavy parts take the chosen precision. The decoder, whose logits place the outline, stays in fp32.
        self.encoder = ImageEncoder(self.model, size).to(self.device, self.dtype)
        self.attention = MemoryAttention(self.model, self.side).to(self.device, self.dtype)
        self.model.memory_encoder.to(self.dtype).to(memory_format=torch.channels_last)
        self.positions = sine_positions(self.side, self.model.mem_dim).to(self.device)
        centres = (torch.arange(self.side, device=self.device) + 0.5) / self.side
        grid = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), -1)
        self.decoder_positions = self.model.shared_image_embedding(grid).permute(2, 0, 1)[None]

    @torch.inference_mode()
    def encode(self, frame: Frame) -> Features:
        image = torch.from_numpy(cv2.resize(frame, (self.size, self.size), interpolation=cv2.INTER_CUBIC))
        image = image.to(self.device).float()
        image = (image - 255 * image.new_tensor(MEAN)) / (255 * image.new_tensor(STD))
        return self.encoder(image.to(self.dtype)[None].permute(0, 3, 1, 2))

    @torch.inference_mode()
    def prompt(self, features: Features, logits: Logits) -> Memory:
        mask = torch.from_numpy(resize(logits, (self.size, self.size)) > 0).to(self.device).float()[None, None]
        dense = self.model.prompt_encoder.mask_embed(self.model.mask_downsample(mask))
        _, expected, tokens, present = self._decode(features, features[2], dense)
        memory = self._remember(features, mask, tokens[expected.argmax()])
        # As SAM 2 was trained: a mask in which the decoder sees no object still counts, but gets no pointer.
        return memory if present.item() > 0 else memory._replace(pointer=self.model.no_object_pointer[0])

    @torch.inference_mode()
    def find(
        self, features: Features, anchors: Sequence[tuple[int, Memory]], recent: Sequence[Memory], hint: Logits
    ) -> Logits:
        return self._read(features, anchors, recent, hint)[0]

    @torch.inference_mode()
    def follow(
        self, features: Features, anchors: Sequence[tuple[int, Memory]], recent: Sequence[Memory], hint: Logits
    ) -> tuple[Logits, Memory]:
        logits, token = self._read(features, anchors, recent, hint)
        mask = torch.from_numpy(resize(logits, (self.size, self.size))).to(self.device).sigmoid()[None, None]
        return logits, self._remember(features, mask, token)

    def _read(
        self, features: Features, anchors: Sequence[tuple[int, Memory]], recent: Sequence[Memory], hint: Logits
    ) -> tuple[Logits, Tensor | None]:
        """The logits of the best reading and its token, which is None if the object is absent."""
        flat = features[2][0].permute(1, 2, 0).flatten(0, 1)
        informed = self.attention(flat, *self._bank(anchors, recent)).T.reshape(features[2].shape)
        no_mask = self.model.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1)
        masks, expected, tokens, present = self._decode(features, informed, no_mask)
        readings = masks.cpu().numpy()
        if present.item() <= 0:
            return np.full_like(readings[0], ABSENT), None
        best = int(np.argmax(expected.cpu().numpy() + HINT * np.array([overlap(one, hint) for one in readings])))
        return readings[best].copy(), tokens[best]

    def _bank(self, anchors: Sequence[tuple[int, Memory]], recent: Sequence[Memory]) -> tuple[Tensor, Tensor, Tensor]:
        """Keys, values and cells of all memories and their object pointers."""
        ages = self.model.memory_temporal_positional_encoding[:, 0, 0]  # by age from 1, then that of anchors
        memories = [memory for _, memory in anchors] + list(recent)
        slots = [-1] * len(anchors) + list(range(len(recent)))
        offsets = [self.positions[memory.cells] + ages[slot] for memory, slot in zip(memories, slots, strict=True)]

        distances = ages.new_tensor([distance for distance, _ in anchors] + list(range(1, len(recent) + 1)))
        half = self.model.hidden_dim // 2
        periods = 10000 ** (2 * (torch.arange(half, device=self.device) // 2) / half)
        angles = distances[:, None] / (self.model.config.max_object_pointers_in_encoder - 1) / periods
        times = self.model.temporal_positional_encoding_projection_layer(torch.cat([angles.sin(), angles.cos()], 1))
        pointers = torch.cat([memory.pointer for memory in memories]).view(-1, self.model.mem_dim)
        offsets.append(times.repeat_interleave(len(pointers) // len(memories), 0))

        values = torch.cat([memory.tokens for memory in memories] + [pointers])
        cells = F.pad(torch.cat([memory.cells for memory in memories]), (0, len(pointers)), value=-1)
        return (values + torch.cat(offsets)).to(self.dtype), values.to(self.dtype), cells

    def _decode(self, features: Features, top: Tensor, dense: Tensor) -> list[Tensor]:
        """Three readings' logits, expected IoUs and tokens, and the logit of the object being in the frame."""
        outputs = self.model.mask_decoder(
            image_embeddings=top.float().contiguous(),
            image_positional_embeddings=self.decoder_positions,
            sparse_prompt_embeddings=self.model.prompt_encoder.not_a_point_embed.weight.expand(1, 1, 2, -1),
            dense_prompt_embeddings=dense,
            multimask_output=True,
            high_resolution_features=[features[0].float(), features[1].float()],
        )
        return [output[0, 0] for output in outputs[:4]]

    def _remember(self, features: Features, mask: Tensor, token: Tensor | None) -> Memory:
        """Encode a `(1, 1, size, size)` mask in [0, 1], keeping the cells near the object and a sample of the rest."""
        config = self.model.config
        scaled = mask * config.sigmoid_scale_for_mem_enc + config.sigmoid_bias_for_mem_enc
        tokens = self.model.memory_encoder(features[2], scaled.to(self.dtype))[0][0].flatten(1).T.float()
        if token is None:
            tokens, pointer = tokens + self.model.occlusion_spatial_embedding_parameter, self.model.no_object_pointer[0]
        else:
            pointer = self.model.object_pointer_proj(token)
        keep = F.max_pool2d(F.max_pool2d(mask, 16), 2 * MARGIN + 1, 1, MARGIN)[0, 0] > 0.5
        keep[self.stride // 2 :: self.stride, self.stride // 2 :: self.stride] = True
        cells = keep.flatten().nonzero()[:, 0]
        return Memory(tokens[cells], cells, pointer)
