"""Scores a network on a data set's videos, in validation and in evaluation alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import numpy as np
import torch

from zvos.flow import FlowSource
from zvos.hardware import process_rank
from zvos.images import read_frame, write_png
from zvos.inference.predictor import Predictor, from_video
from zvos.metrics.frame import contour_f, region_j
from zvos.metrics.protocols import fit, scored, summarize
from zvos.metrics.saliency import frame_saliency, with_saliency
from zvos.metrics.temporal import stability, with_stability
from zvos.refine import Refiner, to_mask
from zvos.refine.logits import to_probability
from zvos.structures import Logits, Mask, Video


@dataclass
class VideoScores:
    """J and F by the index of each scored frame, and what else was measured."""

    group: str
    stems: list[str]
    final: dict[int, tuple[float, float]] = field(default_factory=dict)
    raw: dict[int, tuple[float, float]] = field(default_factory=dict)  # before a refiner
    stability: list[float] = field(default_factory=list)
    saliency: Any = 0  # the sum of `frame_saliency` over the frames


@dataclass
class Scorer:
    """Collects scores video by video, in any number of processes. A video that is scored twice counts once."""

    flow: FlowSource
    directions: int  # of flow that the network reads
    refiner: Refiner | None = None  # applied after the network. The raw masks are then scored too
    masks: Path | None = None  # a folder for `<video>/<frame>.png` of every labelled frame
    temporal: Sequence[str] = ()  # the videos on which T is measured
    saliency: bool = False
    protocol: str = "davis16"
    videos: dict[str, VideoScores] = field(default_factory=dict)

    def add(self, video: Video, predictor: Predictor, every: int = 1, made: Iterator[Logits] | None = None) -> None:
        """Score every n-th of the frames that count. `made` has the logits of all frames, if they come another way."""
        size = read_frame(video.frames[0]).shape[:2]
        scores = self.videos[video.name] = VideoScores(video.group, [Path(frame).stem for frame in video.frames])
        indices = set(scored(self.protocol, video)[::every])
        wanted = set(video.labels) if self.masks else indices

        def measure(index: int, mask: Mask, truth: Mask) -> tuple[float, float]:
            mask = fit(mask, truth, self.protocol, video.frames[index])
            return region_j(mask, truth), contour_f(mask, truth)

        def with_frames(stream: Iterator[Logits]) -> Iterator[tuple[np.ndarray, Logits]]:
            for index, logits in enumerate(stream):
                if index in indices:
                    scores.raw[index] = measure(index, to_mask(logits, size), video.labels[index].read())
                yield read_frame(video.frames[index]), logits

        pending = from_video(video, predictor.inputs, self.flow, self.directions)
        stream = made or predictor(pending, None if self.refiner else wanted)
        if self.refiner:
            stream = self.refiner(with_frames(cast(Iterator[Logits], stream)))
        previous = None
        for index, logits in enumerate(stream):
            if logits is None or index not in wanted:
                continue
            mask = to_mask(logits, size)
            if self.masks:
                write_png(self.masks / video.name / f"{scores.stems[index]}.png", mask)
            if index in indices:
                truth = video.labels[index].read()
                scores.final[index] = measure(index, mask, truth)
                if self.saliency:
                    scores.saliency += frame_saliency(to_probability(logits, size), truth)
                if previous is not None and video.name in self.temporal and index - 1 in indices:
                    scores.stability += [t for t in [stability(previous, mask)] if t is not None]
                previous = mask

    def result(self, order: Sequence[str] = ()) -> dict[str, Any]:
        """The summary over all processes, with `per_frame` scores and, after a refiner, the `raw` summary."""
        gathered = [self.videos] * process_rank()[1]
        if len(gathered) > 1:
            torch.distributed.all_gather_object(gathered, self.videos)
        found = {name: scores for part in gathered for name, scores in part.items()}
        videos = {name: found[name] for name in order or sorted(found)}
        groups = {name: scores.group for name, scores in videos.items()}
        result = summarize({name: scores.final for name, scores in videos.items()}, self.protocol, groups)
        if self.refiner:
            result["raw"] = summarize({name: scores.raw for name, scores in videos.items()}, self.protocol, groups)
        if self.temporal:
            result = with_stability(result, {name: fmean(s.stability) for name, s in videos.items() if s.stability})
        if self.saliency:
            means = {name: [scores.saliency / len(scores.final)] for name, scores in videos.items()}
            result = with_saliency(result, means, groups) | {"soft": True}
        result["per_frame"] = {
            name: {s.stems[index]: [round(100 * value, 2) for value in pair] for index, pair in s.final.items()}
            for name, s in videos.items()
        }
        return result
