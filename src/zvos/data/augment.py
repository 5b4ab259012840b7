"""Augmentation. A loader draws the random choices; one batched warp applies them, on the training device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from zvos.data.textures import log_uniform
from zvos.structures import Batch


class Sample(NamedTuple):
    """`T` frames as loaded, with the augmentation that they are to get. Collating adds a leading `B` axis."""

    pictures: Tensor  # (T, 4 or 5, H, W) uint8: RGB, the mask and, if given, edges
    flow: Tensor  # (T, 2 * directions, h, w)
    warp: Tensor  # (T, 2, 3): where each output position lies in the input, both in [-1, 1] coordinates
    color: Tensor  # (3, 4): an affine map of RGB


@dataclass(frozen=True)
class Augmentation:
    flip: float = 0.5  # the chance of a left-right flip
    vertical_flip: float = 0.0
    rotate: float = 0.0  # degrees either way
    scale: Sequence[float] = (1.0, 1.0)
    shift: float = 0.0  # share of the frame, on top of the room that zooming in leaves
    color: float = 0.0  # strength of brightness, contrast, saturation and tint changes
    sizes: Sequence[Sequence[int]] = ()  # `(height, width)` pairs that batches take in turn
    drop_flow: float = 0.0  # the chance that a sample has no flow, so that still objects are found
    unrelated: float = 0.0  # the chance that a sample's frames come from different videos, as around a cut
    clutter: float = 0.0  # the chance that a still image gets distractors
    crowds: float = 0.0  # that it gets several objects, which may be tiny, and move each in its own way
    limbs: float = 0.0  # that only a part of one of its objects moves
    strings: float = 0.0  # that its object gets thin lines
    scenery: float = 0.0  # the chance that a sample shows only what is beside its object
    overlays: float = 0.0  # that it gets a caption or a logo
    degrade: float = 0.0  # that it is dim or heavily compressed

    def draw(self, rng: np.random.Generator, frames: int, aspect: float) -> tuple[Tensor, Tensor]:
        """A sample's `warp` and `color`. Its frames share flips and colour, but each has its own framing."""
        mirror = np.diag([-1.0 if rng.random() < chance else 1.0 for chance in (self.flip, self.vertical_flip)])
        warps = []
        for _ in range(frames):
            angle, zoom = np.radians(rng.uniform(-self.rotate, self.rotate)), log_uniform(rng, *self.scale)
            cos, sin = np.cos(angle), np.sin(angle)
            linear = np.array([[cos, -sin / aspect], [sin * aspect, cos]]) @ mirror / zoom
            warps.append(np.column_stack([linear, rng.uniform(-1, 1, 2) * (abs(1 - 1 / zoom) + 2 * self.shift)]))
        brightness, contrast, saturation = np.exp(rng.uniform(-1, 1, 3) * self.color * [0.7, 0.7, 1.5])
        mix = saturation * np.eye(3) + (1 - saturation) * np.array([[0.3, 0.59, 0.11]] * 3)
        tint = rng.normal(0, 0.25 * self.color, (3, 3))
        mix += tint - 0.8 * tint.mean(axis=1, keepdims=True)
        color = brightness * np.column_stack([contrast * mix, np.full(3, 0.45 * (1 - contrast))])
        return torch.tensor(np.stack(warps), dtype=torch.float32), torch.tensor(color, dtype=torch.float32)

    def apply(self, sample: Sample, step: int = 0) -> Batch:
        """Warp a collated sample. The flow's vectors turn and stretch with the picture."""
        pictures, flow, warp = (x.flatten(0, 1) for x in sample[:3])
        height, width = pictures.shape[-2:]
        size = tuple(self.sizes[step % len(self.sizes)]) if self.sizes else (height, width)
        with torch.autocast(pictures.device.type, enabled=False):
            pictures = _warp(pictures.float(), warp, size).unflatten(0, sample.warp.shape[:2])
            frames = pictures[:, :, :3]
            if self.color:
                mixed = (sample.color[:, None, :, :3] @ frames.flatten(3)).view(frames.shape)
                frames = (mixed + 255 * sample.color[:, None, :, 3, None, None]).clamp_(0, 255)
            if flow.shape[1]:
                flow = _warp(
                    flow, warp, (round(flow.shape[2] * size[0] / height), round(flow.shape[3] * size[1] / width))
                )
                a, b, c, d = warp[:, :, :2].flatten(1).T[..., None, None, None]
                u, v, determinant = flow[:, 0::2], flow[:, 1::2], a * d - b * c
                x, y = size[1] / determinant, size[0] / determinant
                turned = [u * (x * d / width) - v * (x * b / height), v * (y * a / height) - u * (y * c / width)]
                flow = torch.stack(turned, dim=2).flatten(1, 2)
        edges = pictures[:, :, 4:] / 255 if pictures.shape[2] > 4 else None
        return Batch(frames / 255, flow.unflatten(0, sample.warp.shape[:2]), pictures[:, :, 3:4] / 255, edges)


def _warp(x: Tensor, warp: Tensor, size: tuple[int, ...]) -> Tensor:
    # The grid of F.affine_grid, by broadcasting, which is several times faster than its matrix product.
    ys, xs = ((torch.arange(n, device=x.device) + 0.5) * (2 / n) - 1 for n in size)
    per_x, per_y, offset = warp[..., None, None].unbind(2)
    grid = (per_x * xs + offset) + per_y * ys[:, None]
    return F.grid_sample(x, grid.permute(0, 2, 3, 1), align_corners=False)
