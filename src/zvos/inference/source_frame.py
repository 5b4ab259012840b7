"""One frame of an input, and the limit on its size."""

from dataclasses import dataclass
from fractions import Fraction

from zvos.errors import ZvosError
from zvos.structures import Frame

MAX_SIDE = 8192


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

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[0], self.image.shape[1]

    @property
    def info(self) -> FrameInfo:
        return FrameInfo(self.name, self.size)


def numbered(index: int) -> str:
    """The name of a frame that has no file of its own."""
    return f"{index:05d}"


def check_size(label: object, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise ZvosError(f"{label} is {width}x{height}, and the limit is {MAX_SIDE} pixels a side: scale it down")
