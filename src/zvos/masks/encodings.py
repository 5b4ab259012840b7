"""The ways in which a file's values say where the object is. `str` of each is the name that a user gives."""

import re
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from zvos.errors import ZvosError
from zvos.masks.pixels import VOID, Pixels

NAMES = "nonzero, ids, a range such as 0-255 or 0-1, logits, on-black, on-white, or a background such as on-440154"
NOISE = 24  # the most by which compression moves a flat colour
_BACKGROUNDS = {"black": "000000", "white": "ffffff"}


class Encoding(Protocol):
    @property
    def meaning(self) -> str: ...

    def mask(self, pixels: Pixels) -> np.ndarray:
        """`(H, W)` booleans."""

    def probability(self, pixels: Pixels) -> np.ndarray:
        """`(H, W)` floats in 0-1 or 8-bit levels, or the mask where the file says no more than that."""
        return self.mask(pixels)


@dataclass(frozen=True)
class Nonzero(Encoding):
    meaning = "every value but 0 is the object"

    def __str__(self) -> str:
        return "nonzero"

    def mask(self, pixels: Pixels) -> np.ndarray:
        if pixels.indexed and (objects := Ids().mask(pixels)).any():
            return objects  # in a palette, 255 beside other ids can only be void
        return pixels.levels != 0


@dataclass(frozen=True)
class Ids(Encoding):
    meaning = f"every id but 0 is the object, and {VOID} is void"

    def __str__(self) -> str:
        return "ids"

    def mask(self, pixels: Pixels) -> np.ndarray:
        objects = pixels.levels != 0
        return objects & (pixels.levels != VOID) if pixels.colours is None else objects


@dataclass(frozen=True)
class Range(Encoding):
    top: int = 255

    def __str__(self) -> str:
        return f"0-{self.top}"

    @property
    def meaning(self) -> str:
        return f"values above {self.top / 2:g} are the object"

    def mask(self, pixels: Pixels) -> np.ndarray:
        return pixels.levels > (self.top / 2 if pixels.levels.dtype.kind == "f" else self.top // 2)

    def probability(self, pixels: Pixels) -> np.ndarray:
        if self.top == 255 and pixels.levels.dtype == np.uint8:
            return pixels.levels
        return (pixels.levels / self.top).clip(0, 1)


@dataclass(frozen=True)
class Logits(Encoding):
    meaning = "values above 0 are the object"

    def __str__(self) -> str:
        return "logits"

    def mask(self, pixels: Pixels) -> np.ndarray:
        return pixels.levels > 0

    def probability(self, pixels: Pixels) -> np.ndarray:
        return (1 + np.tanh(pixels.levels / 2)) / 2


@dataclass(frozen=True)
class OnColour(Encoding):
    background: tuple[int, ...] = (0, 0, 0)

    def __str__(self) -> str:
        digits = bytes(self.background).hex()
        return "on-" + next((name for name, value in _BACKGROUNDS.items() if value == digits), digits)

    @property
    def meaning(self) -> str:
        return "whatever stands out from that background is the object"

    def mask(self, pixels: Pixels) -> np.ndarray:
        """Objects may have any colours. A blended edge is cut halfway between the background and its own object."""
        distance = np.maximum.reduce(
            [
                np.abs(channel - np.float32(level))
                for channel, level in zip(_planes(pixels), self.background, strict=True)
            ]
        )
        ground = distance <= (NOISE if pixels.lossy else min(NOISE, distance.max() / 4))
        around = np.ones((5, 5), np.uint8)
        edge = cv2.dilate(ground.view(np.uint8), around).view(np.bool_)
        return ~ground & (~edge | (2 * distance >= cv2.dilate(distance, around)))


def _planes(pixels: Pixels) -> list[np.ndarray]:
    return [pixels.levels] * 3 if pixels.colours is None else list(cv2.split(pixels.colours))


def parse_encoding(name: object) -> Encoding:
    text = str(name).strip().lower()
    if text in (plain := {str(encoding): encoding for encoding in (Nonzero(), Ids(), Logits())}):
        return plain[text]
    if match := re.fullmatch(r"0-([1-9]\d*)", text):
        return Range(int(match[1]))
    if match := re.fullmatch(r"on-#?([0-9a-f]{6}|black|white)", text):
        return OnColour(tuple(bytes.fromhex(_BACKGROUNDS.get(match[1], match[1]))))
    raise ZvosError(f"Unknown mask encoding {name!r}. Choose {NAMES}")
