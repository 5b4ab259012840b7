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
VOID = 255  # the palette index of unlabelled pixels in DAVIS-17
_LARGEST_ID = 31  # a grey mask that goes higher holds probabilities, not object ids
_COLOURED = 48  # the spread between channels from which a pixel is an object's colour, not a grey level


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
    """An `(H, W)` mask from any usual encoding. Objects are merged, and soft masks are cut at half their range."""
    levels = read_levels(path)
    return levels > mask_threshold(levels)


def read_annotation(path: Path | str) -> NDArray[np.bool_]:
    """As `read_mask`, but index 255 of a colour palette is void even in a frame that shows no object."""
    levels = read_levels(path, always_void=True)
    return levels > mask_threshold(levels)


def read_levels(path: Path | str, *, always_void: bool = False) -> np.ndarray:
    """One number a pixel, high on the object: booleans where the file leaves no doubt, else the stored levels."""
    image = open_image(path)
    if image.mode == "P":
        return _palette_levels(image, always_void)
    if image.mode == "1":
        return np.asarray(image.convert("L")) != 0
    levels = np.asarray(image) if len(image.getbands()) == 1 else _colour_levels(image)
    return levels > 127 if image.format == "JPEG" else levels  # small values in a JPEG are noise, never ids


def mask_threshold(levels: np.ndarray) -> float:
    """The level above which a pixel is object: 0 for 0/1 masks and object ids, else half the range."""
    if levels.dtype.kind == "f":
        return 0.5 if levels.max() <= 1 else 127.5
    peak = int(levels.max())
    if peak > _LARGEST_ID:
        return 127 if peak <= 255 else 32767
    if peak <= 2:
        return 0
    # Small values are ids or a soft mask that found nothing. The second fades out, so only 1 borders on 0.
    beside_background = cv2.dilate((levels == 0).view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_)
    return 0 if (levels[beside_background] > 1).any() else 127


def _colour_levels(image: Image.Image) -> np.ndarray:
    red, green, blue, alpha = cv2.split(np.asarray(image.convert("RGBA")))
    if alpha.min() < 128:  # a cut-out
        return alpha
    high, low = np.maximum.reduce([red, green, blue]), np.minimum.reduce([red, green, blue])
    return np.where(high - low >= _COLOURED, np.uint8(255), high)


def _palette_levels(image: Image.Image, always_void: bool) -> np.ndarray:
    indices = np.asarray(image)
    palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
    colours = np.pad(palette, ((0, 256 - len(palette)), (0, 0)))
    if colours.any() and (colours == colours[:, :1]).all():  # a grey image, stored compactly
        return colours[:, 0][indices]
    if colours[0].any() and not palette.any(axis=1).all():  # an optimiser moved black away from index 0
        shown = (colours.max(axis=1) > 0)[indices]
        if not shown.all():
            return shown
    objects = (indices != 0) & (indices != VOID)
    return objects if always_void or objects.any() else indices != 0  # 255 alone: a 0/255 mask given a palette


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
