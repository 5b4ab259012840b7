"""Which frames to show, and how they look as annotated and as each method saw them."""

import base64
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np

from zvos.errors import ZvosError
from zvos.images import read_frame
from zvos.inference.overlay import draw
from zvos.reports.comparison import Benchmark, Comparison, Method, Scored
from zvos.structures import Frame, Mask

TRUTH_COLOUR = (40, 220, 90)
MOST_METHODS = 24
SHOWN = 6  # frames, unless the user names them


class Place(NamedTuple):
    benchmark: Benchmark
    sequence: str
    frame: str  # its file's stem


class View(NamedTuple):
    """One frame, with everything at one size. What is not at hand is None."""

    image: Frame | None
    truth: Mask | None
    masks: dict[Method, Mask | None]
    size: tuple[int, int]  # width and height

    def overlay(self, mask: Mask | None, **style: tuple[int, int, int]) -> Frame:
        image = np.zeros((*self.size[::-1], 3), np.uint8) if self.image is None else self.image
        return image if mask is None else draw(image, mask, **style)


def pictured(comparison: Comparison, benchmark: Benchmark) -> list[tuple[Method, Scored]]:
    """The first methods whose masks are at hand."""
    found = [(m, scored) for m, scored in comparison.on(benchmark) if scored.masks and "per_frame" in scored.runs[0]]
    return found[:MOST_METHODS]


def j_by_frame(comparison: Comparison, benchmark: Benchmark) -> dict[str, dict[str, list[float]]]:
    """The J of each pictured method, by sequence and frame."""
    tables = [scored.runs[0]["per_frame"] for _, scored in pictured(comparison, benchmark)]
    return {
        name: {f: [table[name][f][0] for table in tables] for f in frames if all(f in table[name] for table in tables)}
        for name, frames in (tables[0].items() if tables else ())
    }


def worst(values: Sequence[float]) -> float:
    return -fmean(values)


def disagreement(values: Sequence[float]) -> float:
    """For one method alone, its error."""
    return max(values) - min(values) if len(values) > 1 else worst(values)


def choose_places(comparison: Comparison, interest: Callable[[Sequence[float]], float]) -> list[Place]:
    """The frames whose Js have the most `interest`, one a sequence, taken from each benchmark in turn."""
    ranked = []
    for benchmark in comparison.benchmarks:
        tops = [
            max((interest(values), name, frame) for frame, values in frames.items())
            for name, frames in j_by_frame(comparison, benchmark).items()
            if frames
        ]
        ranked.append([Place(benchmark, name, frame) for _, name, frame in sorted(tops, reverse=True)[:SHOWN]])
    return [place for turn in zip_longest(*ranked) for place in turn if place][:SHOWN]


def look(comparison: Comparison, place: Place, side: int) -> View:
    """`side` is the most that the longer side may have. Data that has moved or changed is left out."""
    image, truth = None, None
    video = place.benchmark.videos.get(place.sequence)
    for index, label in video.labels.items() if video else ():
        if video and Path(video.frames[index]).stem == place.frame:
            with suppress(ZvosError):
                truth = label.read()
                image = None if video.frames[index] in label.files else read_frame(video.frames[index])
            break
    found = {m: s.masks(place.sequence, place.frame) for m, s in pictured(comparison, place.benchmark) if s.masks}
    height, width = next((x.shape[:2] for x in (image, truth, *found.values()) if x is not None), (9, 16))
    scale = min(1, side / max(height, width))
    size = max(1, round(width * scale)), max(1, round(height * scale))

    def small(mask: Mask | None) -> Mask | None:
        return None if mask is None else cv2.resize(mask * np.uint8(255), size) > 127

    reduced = None if image is None else np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
    return View(reduced, small(truth), {method: small(mask) for method, mask in found.items()}, size)


def data_address(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def as_jpeg(image: Frame, quality: int = 85) -> str:
    return data_address(
        cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes(), "jpeg"
    )


def as_png(mask: Mask) -> str:
    options = [cv2.IMWRITE_PNG_BILEVEL, 1, cv2.IMWRITE_PNG_COMPRESSION, 6]
    return data_address(cv2.imencode(".png", mask * np.uint8(255), options)[1].tobytes(), "png")
