"""Scores a network on a data set's videos, in validation and in evaluation alike."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from torch import nn

from zvos.flow import FlowSource
from zvos.images import read_frame, write_png
from zvos.inference.predictor import Predictor, from_video
from zvos.metrics.protocols import fit, scored, summarize
from zvos.metrics.torch_metric import JF
from zvos.refine import Refiner, to_mask
from zvos.structures import Logits, Video


class Scorer(nn.Module):
    """Collects J and F video by video, in any number of processes.

    Args:
        videos: What is scored.
        protocol: The benchmark's rules.
        flow: Where flow comes from.
        directions: How many of its directions the network reads.
        every: Score only every n-th frame, for a quick estimate.
        refiner: Applied after the network. The raw masks are then scored too.
        masks: A folder for `<video>/<frame>.png` of every labelled frame.
    """

    def __init__(
        self,
        videos: Sequence[Video],
        protocol: str,
        flow: FlowSource,
        directions: int,
        every: int = 1,
        refiner: Refiner | None = None,
        masks: Path | None = None,
    ) -> None:
        super().__init__()
        self.videos, self.protocol, self.flow, self.directions = videos, protocol, flow, directions
        self.every, self.refiner, self.masks = every, refiner, masks
        self.final, self.raw = JF(), JF()
        self.frames, self.seconds = 0, 0.0

    def add(self, number: int, predictor: Predictor) -> None:
        video, started = self.videos[number], time.perf_counter()
        counted = set(scored(self.protocol, video)[:: self.every])
        wanted = set(video.labels) if self.masks else counted
        first = read_frame(video.frames[0]).shape[:2]

        def record(metric: JF, index: int, logits: Logits) -> None:
            mask = to_mask(logits, first)
            if index in counted:
                truth = video.labels[index].read()
                metric.update(number, index, fit(mask, truth, self.protocol, video.frames[index]), truth)
            if self.masks and metric is self.final and index in wanted:
                write_png(self.masks / video.name / f"{Path(video.frames[index]).stem}.png", mask * np.uint8(255))

        def with_frames(stream: Iterator[Logits]) -> Iterator[tuple[np.ndarray, Logits]]:
            for index, logits in enumerate(stream):
                record(self.raw, index, logits)
                yield read_frame(video.frames[index]), logits

        pending = from_video(video, predictor.inputs, self.flow, self.directions)
        stream = predictor(pending, None if self.refiner else wanted)
        if self.refiner:
            stream = self.refiner(with_frames(cast(Iterator[Logits], stream)))
        for index, logits in enumerate(stream):
            if logits is not None:
                record(self.final, index, logits)
                self.frames += 1
        self.seconds += time.perf_counter() - started

    def result(self) -> dict[str, Any]:
        """The summary over all processes, with `per_frame` scores and, after a refiner, the `raw` summary."""
        groups = {video.name: video.group for video in self.videos}

        def named(metric: JF) -> dict[str, dict[int, tuple[float, float]]]:
            scores = metric.compute()
            metric.reset()
            return {video.name: scores.get(number, {}) for number, video in enumerate(self.videos)}

        final = named(self.final)
        result = summarize(final, self.protocol, groups)
        if self.refiner:
            result["raw"] = summarize(named(self.raw), self.protocol, groups)
        stems = {video.name: [Path(frame).stem for frame in video.frames] for video in self.videos}
        result["per_frame"] = {
            name: {stems[name][index]: [round(100 * value, 2) for value in pair] for index, pair in frames.items()}
            for name, frames in final.items()
        }
        return result | {"frames_per_second": self.frames / self.seconds}
