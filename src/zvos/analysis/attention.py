"""Looks inside any checkpoint while it segments one frame. docs/attention.md lists the names."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zvos.errors import ZvosError
from zvos.flow import FlowSource, open_flow
from zvos.flow.color import to_color
from zvos.checkpoint import load_network
from zvos.inference.predictor import Pending, Predictor, from_stream, from_video
from zvos.inference.segmenter import Input, Segmenter
from zvos.inference.sources import open_source
from zvos.inference.torch_runtime import TorchRuntime
from zvos.losses.boundary import edge_strength, mining_weights
from zvos.networks.layers import Tap
from zvos.refine.logits import resize, to_mask
from zvos.structures import Frame, Logits, Mask, Video


@dataclass
class Recording:
    """What a network's taps were given, by name, with an entry for each layer. Attention is kept as its factors."""

    values: dict[str, list[Tensor]] = field(default_factory=lambda: defaultdict(list))
    owners: dict[str, Any] = field(default_factory=dict)  # the module that turns a name's query and key into weights


@contextmanager
def capture(network: nn.Module) -> Iterator[Recording]:
    """Record the forward passes made inside the block. Their results do not change."""
    recording = Recording()

    def listen(name: str, tap: Tap) -> Any:
        def keep(_: nn.Module, __: Any, values: dict[str, Tensor]) -> None:
            for key, value in values.items():
                recording.values[f"{name}.{key}".lstrip(".")].append(value.detach().float().cpu())

        return tap.register_forward_pre_hook(keep, with_kwargs=True)

    with ExitStack() as hooks:
        for path, module in network.named_modules():
            if isinstance(tap := getattr(module, "tap", None), Tap):
                name = re.sub(r"\.(layers\.\d+|transformation|gating)", "", path)
                name += (
                    f".{branch}"
                    if (branch := getattr(network.get_submodule(path.rpartition(".")[0]), "branch", ""))
                    else ""
                )
                hooks.callback(listen(name, tap).remove)
                if hasattr(module, "weights"):
                    recording.owners[name] = module
        yield recording


@dataclass
class View:
    """One frame's pass through a network. Pictures have the network's size, and maps that of their features."""

    frames: np.ndarray  # the group that the network saw, (T, H, W, 3)
    flows: np.ndarray
    position: int  # of this frame in the group
    logits: Logits
    recording: Recording
    truth: Mask | None = None

    @property
    def frame(self) -> Frame:
        return self.frames[self.position]

    @property
    def mask(self) -> Mask:
        return to_mask(self.logits, self.frame.shape[:2])

    @property
    def flow(self) -> Frame:
        """The forward flow in colour; white for a network that reads none."""
        if not self.flows.shape[-1]:
            return np.full_like(self.frame, 255)
        colour = to_color(torch.from_numpy(self.flows[self.position, ..., :2]).permute(2, 0, 1)).permute(1, 2, 0)
        return (255 * resize(colour.numpy(), self.frame.shape[:2])).round().astype(np.uint8)

    def names(self, prefix: str = "") -> list[str]:
        """What `map` takes."""
        return [
            name for name in self.recording.values if name.startswith(prefix) and not name.endswith(("query", "key"))
        ]

    def affinities(self, prefix: str = "") -> list[str]:
        """What `affinity` takes."""
        return [
            name for name in self.recording.owners if name.startswith(prefix) and f"{name}.key" in self.recording.values
        ]

    def layers(self, name: str) -> int:
        return len(self.recording.values.get(name) or self.recording.values.get(f"{name}.key", []))

    def map(self, name: str, layer: int = 0) -> np.ndarray:
        """An `(h, w)` map, or a vector for a channel gate. Features are shown as their mean magnitude."""
        value = self._value(name, layer)
        if value.dim() == 2:
            value = value.reshape(self._grid(len(value)))
        elif value.dim() == 3:
            value = value.abs().mean(dim=0)
        return value.numpy()

    def affinity(self, name: str, pixel: tuple[float, float], layer: int = 0, head: int | None = None) -> np.ndarray:
        """What the position at `pixel`, as shares `(x, y)` of the frame, gathers from: only this row is computed.

        Heads are averaged unless one is chosen. Several source frames are laid side by side, as in `source`.
        """
        query, key = (self._value(f"{name}.{part}", layer) for part in ("query", "key"))
        height, width = self._grid(query.shape[-2])
        x, y = (min(max(int(share * n), 0), n - 1) for share, n in zip(pixel, (width, height), strict=True))
        row = self.recording.owners[name].weights(query[..., [y * width + x], :], key).reshape(-1, key.shape[-2])
        return np.hstack((row.mean(dim=0) if head is None else row[head]).reshape(-1, height, width).numpy())

    def source(self, name: str) -> Frame:
        """The picture that an affinity's keys come from: this frame, its flow, or the other frames."""
        others = np.roll(self.frames, -self.position, axis=0)[1:]
        if len(others) and ".R." in name:
            return others[0]
        if len(others) and name.endswith(".R"):
            return np.hstack(list(others))
        return self.flow if name.endswith(("M.appearance", "S.motion")) else self.frame

    def mined(self) -> np.ndarray:
        """The extra weight that hard example mining gives each pixel, by the annotation or else the prediction."""
        inside = self.mask if self.truth is None else resize(self.truth.astype(np.float32), self.frame.shape[:2])
        edges = edge_strength(torch.from_numpy(self.frame).permute(2, 0, 1)[None] / 255)
        return mining_weights(torch.from_numpy(inside).float()[None, None], edges)[0, 0].numpy() - 1

    def _value(self, name: str, layer: int) -> Tensor:
        if not 0 <= layer < len(self.recording.values.get(name, [])):
            raise ZvosError(
                f"This network has no {name} at layer {layer}. It has: {', '.join(self.names() + self.affinities())}"
            )
        return self.recording.values[name][layer][self.position]

    def _grid(self, count: int) -> tuple[int, ...]:
        shapes = (
            values[0].shape[2:] for values in (v for k, v in self.recording.values.items() if k.endswith("before"))
        )
        return next(tuple(shape) for shape in shapes if shape.numel() == count)


def inspect(checkpoint: str | Path, video: Input | Video, frame: int = 0, flow: FlowSource | None = None) -> View:
    """Segment one frame of a video file, a folder, arrays or a data set's `Video`, in fp32, and keep the insides."""
    segmenter = Segmenter(checkpoint, refine="none")
    network, blueprint = load_network(segmenter.path)
    runtime, seen = TorchRuntime(network.to(segmenter.device), "fp32"), []
    if isinstance(video, Video):
        pending = iter(from_video(video, blueprint.inputs, flow or open_flow(**blueprint.flow), blueprint.directions))
    else:
        images = (item.image for item in open_source(video))
        pending = from_stream(images, blueprint.inputs, segmenter.estimator, blueprint.directions)
    target: list[Pending] = []

    def watched() -> Iterator[Pending]:
        for index, item in enumerate(pending):
            target.extend([item] * (index == frame))
            yield item

    def run(frames: np.ndarray, flows: np.ndarray) -> np.ndarray:
        seen.append((frames[0], flows[0]))
        return runtime(frames, flows)

    with capture(network) as recording:
        logits = next(
            islice(Predictor(run, replace(blueprint.inputs, smoothing=0))(watched(), {frame}), max(frame, 0), None),
            None,
        )
    if logits is None:
        raise ZvosError(f"The video has no frame {frame}")
    (frames, flows), wanted = seen[0], target[0]()
    wanted = wanted._replace(flow=blueprint.inputs.stabilized(wanted.flow))
    position = next(
        t for t in range(len(frames)) if (frames[t] == wanted.image).all() and (flows[t] == wanted.flow).all()
    )
    truth = video.labels[frame].read() if isinstance(video, Video) and frame in video.labels else None
    return View(frames, flows, position, logits, recording, truth)
