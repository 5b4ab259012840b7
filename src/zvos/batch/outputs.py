"""Writing one input's results, frame by frame."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np

from zvos.batch.ledger import Ledger
from zvos.errors import ZvosError
from zvos.images import write_png
from zvos.inference.output_names import VIDEOS
from zvos.inference.overlay import draw
from zvos.refine.logits import resize, to_mask
from zvos.structures import Frame, Logits, Mask
from zvos.video.source_frame import FrameInfo, SourceFrame

FEATHER = 1 / 854  # the blur of a soft edge, as a share of the frame's longer side


@dataclass(frozen=True)
class Outputs:
    """What is written beside the masks."""

    probabilities: bool = False
    cutouts: bool = False
    overlay: bool = False
    transparent: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for kind in self.transparent:
            if f"transparent.{kind}" not in VIDEOS:
                raise ZvosError(f"A transparent video is webm or mov, not {kind!r}")

    @property
    def need_pixels(self) -> bool:
        """If false, `Writer.write` also takes a `FrameInfo`."""
        return self.overlay or self.cutouts or bool(self.transparent)


def _levels(logits: Logits, mask: Mask) -> np.ndarray:
    """8-bit probabilities, of which 128 and up are exactly the mask."""
    levels = cv2.convertScaleAbs(np.tanh(logits * np.float32(0.5)), alpha=127.5, beta=127.5)
    return np.minimum(levels, 127, out=levels, where=~mask)


def soft_cutout(image: Frame, mask: Mask) -> np.ndarray:
    """RGBA whose alpha fades across the outline. Further out the picture is black, which is quick to encode."""
    sigma = max(FEATHER * max(mask.shape), 0.7)
    margin = round(3 * sigma) + 8  # a codec's blocks would carry a nearer black into the edge
    cutout = np.zeros((*mask.shape, 4), np.uint8)
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    if width:
        box = np.s_[max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin]
        inside, pixels = mask[box] * np.uint8(255), cv2.cvtColor(image[box], cv2.COLOR_RGB2RGBA)
        pixels[..., 3] = cv2.GaussianBlur(inside, (0, 0), sigma)
        cutout[box] = cv2.copyTo(pixels, cv2.dilate(inside, np.ones((2 * margin + 1,) * 2, np.uint8)))
    return cutout


class Writer:
    """Writes into the ledger's folder. Each file appears whole: the videos only if the block ends normally."""

    def __init__(self, ledger: Ledger, outputs: Outputs) -> None:
        self.ledger, self.outputs = ledger, outputs
        self._open = ExitStack()
        self._videos: dict[str, Callable[[SourceFrame], None]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)

    def write(self, frame: SourceFrame | FrameInfo, logits: Logits) -> None:
        logits = resize(logits, frame.size)
        mask = to_mask(logits, frame.size)
        self._save(f"masks/{frame.name}.png", mask)
        if self.outputs.probabilities:
            self._save(f"probabilities/{frame.name}.png", _levels(logits, mask))
        if not self.outputs.need_pixels:
            return
        if not isinstance(frame, SourceFrame):
            raise TypeError("Videos and cut-outs need the frame's pixels")
        if self.outputs.cutouts:
            cutout = cv2.copyTo(cv2.cvtColor(frame.image, cv2.COLOR_RGB2RGBA), mask.view(np.uint8))
            self._save(f"cutouts/{frame.name}.png", cutout)
        if self.outputs.overlay:
            self._show("overlay.mp4", replace(frame, image=draw(frame.image, mask)))
        if self.outputs.transparent:
            soft = replace(frame, image=soft_cutout(frame.image, mask))
            for kind in self.outputs.transparent:
                self._show(f"transparent.{kind}", soft)

    def _save(self, name: str, image: np.ndarray) -> None:
        with self.ledger.writing(name) as path:
            write_png(path, image)

    def _show(self, name: str, frame: SourceFrame) -> None:
        if name not in self._videos:
            from zvos.video.writer import video_writer

            path = self._open.enter_context(self.ledger.writing(name))
            self._videos[name] = self._open.enter_context(video_writer(path, frame))
        self._videos[name](frame)
