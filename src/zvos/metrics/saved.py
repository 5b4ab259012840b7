"""Scoring masks that are saved as files."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.console import Console
from rich.markup import escape
from rich.progress import track

from zvos.masks.pixels import read_pixels
from zvos.masks.reader import MaskReader
from zvos.metrics.frame import contour_f, region_j
from zvos.metrics.protocols import Summary, fit, summarize
from zvos.metrics.saliency import frame_saliency, with_saliency
from zvos.metrics.temporal import counted, sequence_stability, with_stability
from zvos.structures import Mask, Video


class MaskFiles(NamedTuple):
    """A method's files for the scored frames, by sequence and frame index, and how to read them."""

    files: Mapping[str, Mapping[int, str]]
    reader: MaskReader


@dataclass(frozen=True)
class SavedMasks:
    """One method's predictions on some videos. `soft` are the probabilities that it saved beside its masks."""

    videos: Sequence[Video]
    protocol: str
    masks: MaskFiles
    soft: MaskFiles | None = None

    def mask(self, name: str, index: int) -> Mask:
        return self.masks.reader(self.masks.files[name][index])

    def measure(self, *, temporal: bool = False, saliency: bool = False, title: str = "Scoring") -> Summary:
        """The summary, with J and F of each frame under `per_frame`."""
        groups = {video.name: video.group for video in self.videos}
        found = _each(lambda video: self._score(video, saliency), self.videos, title)
        summary = summarize({name: scores for name, (scores, _) in found.items()}, self.protocol, groups)
        if saliency:
            summary = with_saliency(summary, {name: curves for name, (_, curves) in found.items()}, groups)
            summary["soft"] = bool(self.soft) or self.masks.reader.soft
        if temporal:
            names = counted(list(groups))
            stable = [video for video in self.videos if video.name in names]
            summary = with_stability(summary, _each(lambda v: sequence_stability(self._in_order(v)), stable, "T"))
        summary["per_frame"] = {
            video.name: {
                Path(video.frames[index]).stem: [round(100 * value, 2) for value in pair]
                for index, pair in found[video.name][0].items()
            }
            for video in self.videos
        }
        return summary

    def _score(self, video: Video, saliency: bool) -> tuple[dict[int, tuple[float, float]], list[np.ndarray]]:
        scores, curves = {}, []
        for index, file in self.masks.files[video.name].items():
            truth, pixels = video.labels[index].read(), read_pixels(file)
            pred = fit(self.masks.reader.mask(pixels, file), truth, self.protocol, file)
            scores[index] = region_j(pred, truth), contour_f(pred, truth)
            if saliency and self.soft:
                soft = self.soft.reader.encoding.probability(read_pixels(self.soft.files[video.name][index]))
                curves.append(frame_saliency(soft, truth))
            elif saliency:
                reader = self.masks.reader
                curves.append(frame_saliency(reader.encoding.probability(pixels) if reader.soft else pred, truth))
        return scores, [np.mean(curves, axis=0)] if curves else []

    def _in_order(self, video: Video) -> Iterator[Mask]:
        files = self.masks.files[video.name]
        for index in sorted(files):
            if index - 1 not in files:
                yield np.zeros((1, 1), np.bool_)  # masks across a gap are not a pair
            yield self.mask(video.name, index)


def _each[T](work: Callable[[Video], T], videos: Iterable[Video], title: str) -> dict[str, T]:
    videos, console = list(videos), Console(stderr=True)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))  # decoding and morphology release the GIL
    try:
        jobs = {video.name: pool.submit(work, video) for video in sorted(videos, key=lambda v: -len(v.labels))}
        for job in track(
            jobs.values(), escape(title), console=console, transient=True, disable=not console.is_terminal
        ):
            job.result()
        return {video.name: jobs[video.name].result() for video in videos}
    finally:
        pool.shutdown(cancel_futures=True)
