"""Steadies a video's logits by averaging each frame's with its neighbours', carried along the flow."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import cv2
import numpy as np

from zvos.flow.estimators import shrink
from zvos.flow.inputs import Inputs
from zvos.structures import Logits

LIMIT = 5.0  # the most that one frame's logits count for
TOLERANCE = 0.5  # squared cells by which following the flow there and back may miss, for a trust of 1/e


class Moving(NamedTuple):
    logits: Logits
    motion: np.ndarray  # (h, w, 4): forward and backward flow with the camera's motion, in pixels of the frames


def smooth(frames: Iterable[Moving | None], inputs: Inputs) -> Iterator[Logits | None]:
    """Only a coarse correction is added, so outlines stay sharp.

    A neighbour counts where its flow leads back, which it does not at an occlusion or across a cut.
    """

    def coarse(frame: Moving | None) -> tuple[Logits, np.ndarray, list[np.ndarray]] | None:
        if frame is None:
            return None
        flows = [frame.motion[..., i : i + 2] / np.float32(inputs.flow_stride) for i in (0, 2)]
        return frame.logits, shrink(frame.logits, frame.motion.shape[1::-1]).clip(-LIMIT, LIMIT), flows

    for (before, now), (_, after) in pairwise(pairwise(chain([None], map(coarse, frames), [None]))):
        if now is None:
            yield None
            continue
        logits, own, flows = now
        cells = np.dstack(np.meshgrid(*(np.arange(n, dtype=np.float32) for n in own.shape[::-1])))
        change, total = np.zeros_like(own), np.ones_like(own)
        for direction, other in enumerate((after, before)):
            if other is not None:
                there = cells + flows[direction]
                theirs, back = (
                    cv2.remap(x, there, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
                    for x in (other[1], other[2][1 - direction])
                )
                miss = np.square(flows[direction] + back)
                weight = inputs.smoothing * np.exp((miss[..., 0] + miss[..., 1]) / -TOLERANCE)
                change += weight * (theirs - own)
                total += weight
        yield logits + cv2.resize(change / total, logits.shape[::-1])
