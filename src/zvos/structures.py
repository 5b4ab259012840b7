"""The values that pass between the layers. Importing this module does not import torch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zvos.images import read_mask

if TYPE_CHECKING:
    from torch import Tensor

Frame = NDArray[np.uint8]  # (H, W, 3) RGB
Mask = NDArray[np.bool_]  # (H, W)
Logits = NDArray[np.float32]  # (h, w), covering the whole frame at any resolution; the object is where it exceeds 0
Flow = NDArray[np.float32]  # (h, w, 2): x right and y down, in pixels of its own grid


@dataclass(frozen=True, slots=True)
class Label:
    """The annotation of one frame: the union of the masks that `decode` reads from `files`."""

    files: tuple[str, ...]
    decode: Callable[[str], Mask] = read_mask

    def read(self) -> Mask:
        return np.logical_or.reduce([self.decode(file) for file in self.files])


@dataclass(frozen=True, slots=True)
class Video:
    """Paths of consecutive frames, and labels for some of them by frame index. A still image has one frame."""

    name: str
    frames: tuple[str, ...]
    labels: Mapping[int, Label]
    group: str = ""  # the class, where a protocol averages over classes


@dataclass(frozen=True)
class DataSet:
    """An indexed data set. Choices are made on `dev`, which is held out of `train`; `test` is only reported."""

    name: str
    layout: str  # what was found on disk, in words, including which annotations
    train: tuple[Video, ...] = ()
    dev: tuple[Video, ...] = ()
    test: tuple[Video, ...] = ()
    protocol: str = "davis16"
    unsplit: bool = False  # nothing on disk splits it, so `train` and `test` both hold every video
    absent: Mapping[str, int] = field(default_factory=dict)  # by split, the videos that are listed but not on disk


class Batch(NamedTuple):
    """`T` frames from each of `B` videos."""

    frames: Tensor  # (B, T, 3, H, W), RGB in [0, 1]
    flow: Tensor  # (B, T, 2 or 4, h, w): forward, then backward vectors, in pixels of `frames`
    masks: Tensor  # (B, T, 1, H, W) in [0, 1]
    edges: Tensor | None = None  # (B, T, 1, H, W) edge probabilities, if maps were given


@dataclass
class Prediction:
    """Logits, each `(B, T, 1, h, w)` at its own resolution. All but `mask` are computed only in training."""

    mask: Tensor
    sides: list[Tensor] = field(default_factory=list)
    boundaries: list[Tensor] = field(default_factory=list)
    features: Tensor | None = None  # (B, T, C, h, w), to be matched with a teacher's
