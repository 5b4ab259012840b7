"""Reading and writing frames and masks."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from zvos.errors import ZvosError
from zvos.files import atomic

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp"})


def read_frame(path: Path | str) -> NDArray[np.uint8]:
    """An upright `(H, W, 3)` RGB frame."""
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)
    except (OSError, cv2.error) as error:
        raise ZvosError(f"Cannot read the frame {path}") from error
    if image is None:
        raise ZvosError(f"Cannot read the frame {path}: it is damaged or not an image")
    return np.asarray(image, np.uint8)


def read_mask(path: Path | str) -> NDArray[np.bool_]:
    """An `(H, W)` mask."""
    with Image.open(path) as image:
        return np.asarray(image.convert("L")) > 127


def write_png(path: Path, image: np.ndarray) -> None:
    """Write a grey, RGB or RGBA image, whole or not at all."""
    with atomic(path) as partial:
        Image.fromarray(image).save(partial, "PNG")
