"""Reading and writing frames and masks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from zvos.errors import ZvosError
from zvos.files import atomic

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp", ".avif"})


def read_frame(path: Path | str, page: int = 0) -> NDArray[np.uint8]:
    """An upright `(H, W, 3)` RGB frame. `page` counts within a TIFF stack."""
    suffix = os.path.splitext(path)[1].lower()
    with _reading("frame", path):
        # OpenCV decodes JPEG a quarter faster than Pillow, but its other decoders write their own errors to stderr.
        if suffix in (".jpg", ".jpeg"):
            pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)
            if pixels is None:
                raise ValueError("not decodable")
            return np.asarray(pixels, np.uint8)
        try:
            image = _upright(path, page)
        except UnidentifiedImageError:
            if suffix not in (".tif", ".tiff"):
                raise
            return _eight_bits(_float_colours(path, page), path)
    return to_frame(image, path)


def to_frame(image: Image.Image, path: Path | str = "") -> NDArray[np.uint8]:
    """An image of any mode as `(H, W, 3)` RGB. `path` is for messages."""
    if image.mode.startswith(("I", "F")):  # deep grey, which Pillow would clip
        return np.dstack([_eight_bits(np.asarray(image), path)] * 3)
    return np.array(image.convert("RGB"))


def open_image(path: Path | str) -> Image.Image:
    """A mask's image, decoded and upright, in the mode that it was stored in."""
    with _reading("mask", path):
        return _upright(path)


def _upright(path: Path | str, page: int = 0) -> Image.Image:
    with Image.open(path) as image:
        if page:
            image.seek(page)
        ImageOps.exif_transpose(image, in_place=True)
        return image


def _float_colours(path: Path | str, page: int) -> np.ndarray:
    """Pillow has no mode for a TIFF of floating-point colours."""
    flags = cv2.IMREAD_COLOR_BGR | cv2.IMREAD_ANYDEPTH
    decoded, pages = cv2.imdecodemulti(np.fromfile(path, np.uint8), flags, range=(page, page + 1))
    if not decoded:
        raise ValueError("not decodable")
    return pages[0][..., ::-1]


def _eight_bits(pixels: np.ndarray, path: Path | str) -> NDArray[np.uint8]:
    """From 16 bits, or from floats in 0-1 or 0-255. Either range may overshoot, as resampling makes it."""
    if pixels.dtype.kind != "f":
        return (pixels >> 8).astype(np.uint8)
    pixels = np.nan_to_num(pixels, posinf=0)
    peak = float(pixels.max())
    if peak <= 1.5:
        pixels = 255 * pixels
    elif peak > 1.5 * 255 or (peak < 32 and (pixels % 1).any()):
        raise ZvosError(f"The frame {path} holds floats up to {peak:.4g}: scale them to 0-1")
    return np.rint(pixels).clip(0, 255).astype(np.uint8)


def read_mask(path: Path | str) -> NDArray[np.bool_]:
    """An `(H, W)` mask that zvos wrote. Other people's masks go through `zvos.masks`."""
    return np.asarray(open_image(path).convert("L")) > 127


def write_png(path: Path, image: np.ndarray) -> None:
    """Write a grey (8 or 16 bits), RGB or RGBA image, or a boolean mask as 0/255, whole or not at all."""
    if image.dtype == np.bool_:
        image = image * np.uint8(255)
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR if image.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
    with atomic(path) as partial:
        partial.write_bytes(cv2.imencode(".png", image)[1].tobytes())


@contextmanager
def _reading(role: str, path: Path | str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, SyntaxError, ValueError, cv2.error, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or "it is damaged or not an image"
        raise ZvosError(f"Cannot read the {role} {path}: {reason}") from error
