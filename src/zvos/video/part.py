"""The part of an input that `--start` and `--end` choose."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from zvos.errors import ZvosError
from zvos.video.source_frame import BadInput


class Position(NamedTuple):
    value: Fraction
    in_frames: bool  # else in seconds since the first frame

    @classmethod
    def parse(cls, given: str | float) -> "Position":
        text = str(given).strip()
        if re.fullmatch(r"\d+f", text):
            return cls(Fraction(text[:-1]), True)
        if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", text):
            raise ZvosError(f"{text!r} is no place in a video: give seconds (90.5), a time (1:30.5) or a frame (120f)")
        fields = reversed(text.split(":"))
        return cls(sum((Fraction(field) * 60**power for power, field in enumerate(fields)), Fraction(0)), False)

    def reached(self, number: int, time: Fraction) -> bool:
        return (number if self.in_frames else time) >= self.value


@dataclass(frozen=True)
class Part:
    """The frames that begin at `start` or later, and before `end`."""

    start: Position | None = None
    end: Position | None = None

    @classmethod
    def parse(cls, start: str | float | None, end: str | float | None) -> "Part":
        first, last = (None if given is None else Position.parse(given) for given in (start, end))
        if first and last and first.in_frames == last.in_frames and last.value <= first.value:
            raise ZvosError(f"The end, {end}, must come after the start, {start}")
        return cls(first, last)

    def has_begun(self, number: int, time: Fraction) -> bool:
        return self.start is None or self.start.reached(number, time)

    def is_over(self, number: int, time: Fraction) -> bool:
        return self.end is not None and self.end.reached(number, time)

    def as_slice(self, label: object) -> slice:
        """For an input whose frames have no times."""
        if any(position and not position.in_frames for position in (self.start, self.end)):
            raise BadInput(f"{label} has no frame rate: give the start and end as frames, such as 120f")
        return slice(*(int(position.value) if position else None for position in (self.start, self.end)))


WHOLE = Part()
