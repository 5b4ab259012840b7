"""One frame of an input, the limit on its size, and what can be wrong with an input."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from zvos.errors import ZvosError
from zvos.structures import Frame

MAX_SIDE = 8192


class BadInput(ZvosError):
    """An error that concerns one input alone, so that a batch can go on."""


class DamagedInput(BadInput):
    """Raised after the last frame of an input of which only a part could be read."""


class Sound(NamedTuple):
    """Where a video's sound is."""

    path: Path
    origin: Fraction  # the file's clock, in seconds, at the video's first frame


@dataclass(frozen=True, slots=True)
class FrameInfo:
    """All about a frame but its pixels."""

    name: str
    size: tuple[int, int]  # (H, W)


@dataclass(frozen=True, slots=True)
class SourceFrame:
    """An upright RGB frame. Only frames of video files have a time."""

    name: str
    image: Frame
    time: Fraction | None = None  # seconds since the first frame
    duration: Fraction | None = None
    aspect: Fraction = Fraction(1)  # a pixel's width over its height
    sound: Sound | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[0], self.image.shape[1]

    @property
    def info(self) -> FrameInfo:
        return FrameInfo(self.name, self.size)


def numbered(index: int) -> str:
    """The name of a frame that has no file of its own."""
    return f"{index:05d}"


def name_frames(numbers: list[int]) -> str:
    """Rising numbers in words, such as `frames 30, 32-39`."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    names = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return f"{'frames' if len(numbers) > 1 else 'frame'} {list_some(names)}"


def list_some(names: list[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def check_size(label: object, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise BadInput(f"{label} is {width}x{height}, and the limit is {MAX_SIDE} pixels a side: scale it down")
