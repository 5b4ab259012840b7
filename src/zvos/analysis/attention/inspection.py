"""Runs a network on chosen frames, each with the partners that `segment` gives it, and keeps the insides."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from zvos.analysis.attention.recording import capture
from zvos.analysis.attention.view import View
from zvos.checkpoint import load_network
from zvos.errors import ZvosError
from zvos.flow import FlowSource, open_flow
from zvos.flow.inputs import Inputs
from zvos.inference.predictor import Pending, from_stream, from_video, groups, windows
from zvos.inference.segmenter import Input, Segmenter
from zvos.inference.sources import open_source
from zvos.inference.torch_runtime import TorchRuntime
from zvos.networks.layers import Network
from zvos.structures import Label, Video


def inspect(
    checkpoint: str | Path,
    video: Input | Video,
    frame: int = 0,
    flow: FlowSource | None = None,
    trust_code: bool = False,
) -> View:
    """Segment one frame of a video file, a folder, arrays or a data set's `Video`, in fp32, and keep the insides.

    `flow` is the source of a `Video`'s flow, by default the checkpoint's. `trust_code` allows a checkpoint that names
    outside code.
    """
    return inspect_frames(checkpoint, video, [frame], flow, trust_code)[0]


def inspect_frames(
    checkpoint: str | Path,
    video: Input | Video,
    frames: Iterable[int],
    flow: FlowSource | None = None,
    trust_code: bool = False,
) -> list[View]:
    """As `inspect` for several frames, with one reading of the checkpoint and of the video."""
    segmenter = Segmenter(checkpoint, refine="none", trust_code=trust_code)
    network, blueprint = load_network(segmenter.path, trust_code)
    network.to(segmenter.device)
    if isinstance(video, Video):
        return video_views(network, blueprint.inputs, video, frames, flow or open_flow(**blueprint.flow))
    images = (item.image for item in open_source(video))
    pending = from_stream(images, blueprint.inputs, segmenter.estimator, network.directions)
    return _views(network, blueprint.inputs, pending, list(frames), {})


def inspect_network(network: Network, inputs: Inputs, video: Video, frame: int, flow: FlowSource) -> View:
    """As `inspect` for a live network, on its own device. One that is training is left as it was."""
    return video_views(network, inputs, video, [frame], flow)[0]


def video_views(network: Network, inputs: Inputs, video: Video, frames: Iterable[int], flow: FlowSource) -> list[View]:
    return _views(network, inputs, from_video(video, inputs, flow, network.directions), list(frames), video.labels)


def _views(
    network: Network, inputs: Inputs, pending: Iterable[Pending], wanted: list[int], labels: Mapping[int, Label]
) -> list[View]:
    views: dict[int, View] = {}
    with ExitStack() as modes:
        for module in network.modules():
            modes.callback(setattr, module, "training", module.training)
        runtime = TorchRuntime(network.eval(), "fp32")
        for group, positions in _groups(pending, inputs, set(wanted)):
            indices, prepared = [index for index, _ in group], [prepare() for _, prepare in group]
            frames = np.stack([item.image for item in prepared])
            flows = np.stack([inputs.stabilized(item.flow) for item in prepared])
            truths = [labels[index].read() if index in labels else None for index in indices]
            with capture(network) as recording:
                logits = runtime(frames[None], flows[None])[0]
            views |= {indices[t]: View(frames, flows, indices, truths, t, logits[t], recording) for t in positions}
    if missing := [index for index in wanted if index not in views]:
        raise ZvosError(f"The video has no frame {missing[0]}")
    return [views[index] for index in wanted]


def _groups(
    pending: Iterable[Pending], inputs: Inputs, wanted: Collection[int]
) -> Iterator[tuple[list[tuple[int, Pending]], list[int]]]:
    """The groups of numbered frames that give a wanted frame's mask, each with those frames' places in it."""
    for window in windows(enumerate(pending), inputs.group * inputs.span):
        for group in groups(len(window), inputs.group):
            if positions := [t for t, i in enumerate(group) if i < len(window) and window[i][0] in wanted]:
                yield [window[i % len(window)] for i in group], positions
        if window[-1][0] >= max(wanted, default=0):
            return
