"""A mask file's values, apart from how they happen to be stored."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from zvos.images import open_image

VOID = 255  # the id of unlabelled pixels, in DAVIS-17 and PASCAL VOC
_VOID_COLOUR = (224, 224, 192)  # what their palette shows it as


@dataclass(frozen=True)
class Pixels:
    """One picture gives the same values as 1-bit, grey, RGB or a grey palette, as PNG optimisers choose by file."""

    levels: np.ndarray  # (H, W): grey levels, ids, a cut-out's alpha, or the brightest channel
    colours: np.ndarray | None = None  # (H, W, 3), unless they are all grey
    indexed: bool = False  # `levels` are the ids of a colour palette
    lossy: bool = False

    @property
    def channels(self) -> np.ndarray:
        """`(H, W, 3)` colours, or `(H, W, 1)` levels."""
        return self.levels[..., None] if self.colours is None else self.colours


def read_pixels(path: Path | str) -> Pixels:
    image = open_image(path)
    lossy = image.format == "JPEG"
    if image.mode == "P":
        palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
        if palette.any() and (palette == palette[:, :1]).all() and "transparency" not in image.info:
            return Pixels(np.asarray(image.convert("L")))
        if not palette[:1].any():  # otherwise the order may be an optimiser's, and only the colours have a meaning
            return Pixels(np.asarray(image), indexed=True)
    elif image.mode == "1":
        return Pixels(np.asarray(image.convert("L")))
    elif image.mode == "F":
        return Pixels(np.nan_to_num(np.asarray(image)))
    elif len(image.getbands()) == 1:
        return Pixels(np.asarray(image), lossy=lossy)
    red, green, blue, alpha = cv2.split(np.asarray(image.convert("RGBA")))
    if alpha.min() < 128 and (alpha.min() < alpha.max() or not alpha.any()):
        return Pixels(alpha)
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return Pixels(red, lossy=lossy)
    colours = cv2.merge([red, green, blue])
    known = cv2.inRange(colours, np.array(_VOID_COLOUR), np.array(_VOID_COLOUR)) == 0
    return Pixels(np.maximum.reduce([red, green, blue]) * known, colours * known[..., None], lossy=lossy)
