"""One frame's pass through a network, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from zvos.analysis.attention.recording import Recording
from zvos.errors import ZvosError
from zvos.flow.color import to_color
from zvos.losses.boundary import edge_strength, mining_weights
from zvos.networks.tap import Meaning
from zvos.refine.logits import resize, to_mask
from zvos.structures import Frame, Logits, Mask

Pixel = tuple[float, float]  # x and y, as shares of the frame


@dataclass
class View:
    """Pictures have the network's size, and maps that of their features."""

    frames: np.ndarray  # the group that the network saw, (T, H, W, 3)
    flows: np.ndarray
    indices: Sequence[int]  # of the group's frames in the video
    truths: Sequence[Mask | None]  # their annotations
    position: int  # of this frame in the group
    logits: Logits
    recording: Recording

    @property
    def index(self) -> int:
        return self.indices[self.position]

    @property
    def frame(self) -> Frame:
        return self.frames[self.position]

    @property
    def truth(self) -> Mask | None:
        return self.truths[self.position]

    @property
    def mask(self) -> Mask:
        return to_mask(self.logits, self.frame.shape[:2])

    @property
    def flow(self) -> Frame:
        """The forward flow in colour; white for a network that reads none."""
        return self._flow_picture(self.position)

    def names(self, prefix: str = "") -> list[str]:
        """What `map` takes."""
        return [
            n for n, meaning in self.recording.meanings.items() if n.startswith(prefix) and meaning.kind != "attention"
        ]

    def affinities(self, prefix: str = "") -> list[str]:
        """What `affinity` takes."""
        return [
            n for n, meaning in self.recording.meanings.items() if n.startswith(prefix) and meaning.kind == "attention"
        ]

    def layers(self, name: str) -> int:
        return len(self.recording.values.get(name) or self.recording.values.get(f"{name}.key", []))

    def meaning(self, name: str) -> Meaning:
        if name not in self.recording.meanings:
            raise self._missing(name)
        return self.recording.meanings[name]

    def map(self, name: str, layer: int = 0) -> np.ndarray:
        """An `(h, w)` map, or a vector for a channel gate. Features are shown as their mean magnitude."""
        value = self._value(name, layer)
        if value.dim() == 3:
            value = value[0] if len(value) == 1 else value.abs().mean(dim=0)
        return torch.atleast_1d(value).numpy()

    def rows(self, name: str, cells: Sequence[int], layer: int = 0) -> np.ndarray:
        """The weights of some queries, numbered row by row on their grid, as `(heads, cells, sources, h, w)`."""
        meaning = self.meaning(name)
        query, key = (self._value(f"{name}.{part}", layer) for part in ("query", "key"))
        shape = len(cells), len(meaning.partners), *meaning.key_grid
        if (query.shape[-2], key.shape[-2]) != (np.prod(meaning.grid), np.prod(shape[1:])):
            raise ZvosError(f"{name} has {query.shape[-2]} queries and {key.shape[-2]} keys, unlike its tap's grids")
        return meaning.weights(query[..., list(cells), :], key).reshape(-1, *shape).detach().numpy()

    def affinity(self, name: str, pixel: Pixel, layer: int = 0, head: int | None = None) -> np.ndarray:
        """What the position at `pixel`, as shares `(x, y)` of the frame, gathers from: only this row is computed.

        Heads are averaged unless one is chosen. Several source frames are laid side by side, as in `source`.
        """
        if self.meaning(name).kind != "attention":
            raise ZvosError(f"{name} is a map. The affinities are: {', '.join(self.affinities()) or 'none'}")
        height, width = self.meaning(name).grid
        x, y = (min(max(int(share * n), 0), n - 1) for share, n in zip(pixel, (width, height), strict=True))
        heads = self.rows(name, [y * width + x], layer)[:, 0]
        if head is not None and not -len(heads) <= head < len(heads):
            raise ZvosError(f"{name} has no head {head}: it has {len(heads)}, numbered from 0")
        return np.hstack(list(heads.mean(axis=0) if head is None else heads[head]))

    def source_positions(self, name: str) -> list[int]:
        """The places in the group of the frames that a map or an affinity's keys come from."""
        return [(self.position + shift) % len(self.frames) for shift in self.meaning(name).partners]

    def source(self, name: str) -> Frame:
        """The picture that a map or an affinity's keys refer to: this frame or others, or their flow."""
        picture = self._flow_picture if self.meaning(name).source == "flow" else self.frames.__getitem__
        return np.hstack([picture(position) for position in self.source_positions(name)])

    def mined(self) -> np.ndarray:
        """The extra weight that hard example mining gives each pixel, by the annotation or else the prediction."""
        inside = self.mask if self.truth is None else resize(self.truth.astype(np.float32), self.frame.shape[:2])
        edges = edge_strength(torch.from_numpy(self.frame).permute(2, 0, 1)[None] / 255)
        return mining_weights(torch.from_numpy(inside).float()[None, None], edges)[0, 0].numpy() - 1

    def _flow_picture(self, position: int) -> Frame:
        if not self.flows.shape[-1]:
            return np.full_like(self.frame, 255)
        colour = to_color(torch.from_numpy(self.flows[position, ..., :2]).permute(2, 0, 1)).permute(1, 2, 0)
        return (255 * resize(colour.numpy(), self.frame.shape[:2])).round().astype(np.uint8)

    def _value(self, name: str, layer: int) -> Tensor:
        layers = self.recording.values.get(name, [])
        if not 0 <= layer < len(layers):
            raise self._missing(f"{name} at layer {layer}")
        if len(layers[layer]) != len(self.frames):
            raise ZvosError(f"The tap {name} needs an entry for each of {len(self.frames)} frames on its first axis")
        return layers[layer][self.position]

    def _missing(self, what: str) -> ZvosError:
        return ZvosError(f"This network has no {what}. It has: {', '.join(self.recording.meanings) or 'no taps'}")
