"""How far a network's logits can be trusted, and where they contradict a track."""

from collections.abc import Sequence
from itertools import groupby, pairwise

import cv2
import numpy as np

from zvos.refine.logits import dilate, parts_holding, resize, to_mask
from zvos.structures import Frame, Logits, Mask

GRID = (192, 192)  # masks are compared at this size
PROMPTABLE = 0.5  # the confidence from which a mask may be an anchor
CONFIDENT = 0.6  # and from which it may contradict a track
SURELY_EMPTY = -4.0  # a frame whose logits are all below this has no object


def iou(first: Mask, second: Mask) -> float:
    union = np.count_nonzero(first | second)
    return np.count_nonzero(first & second) / union if union else 1.0


def overlap(first: Logits, second: Logits) -> float:
    """IoU of the masks of two maps of any sizes."""
    return iou(to_mask(first, GRID), to_mask(second, GRID))


def confidence(logits: Logits) -> float:
    """The share of the mask that stays when the threshold moves from -1 to 1; 0 if the mask is empty."""
    return np.count_nonzero(logits > 1) / max(int(np.count_nonzero(logits > -1)), 1)


def candidates(network: Sequence[Logits], count: int) -> list[int]:
    """The best frame in each of `count` equal shares of the confident frames, best first.

    A frame is good if the network is confident and its mask has the shape that it has in the frames around.
    """
    sure = [confidence(logits) for logits in network]
    shapes = [_shape(logits) for logits in network]
    quality = {}
    for t in np.flatnonzero(np.array(sure) >= PROMPTABLE).tolist():
        around = [iou(shapes[t], shapes[u]) for u in range(max(t - 2, 0), min(t + 3, len(network))) if u != t]
        quality[t] = sure[t] * float(np.mean(around or [1.0]))
    usable = [t for t in quality if quality[t] > 0.25]
    shares = [share.tolist() for share in np.array_split(usable, count) if len(share)]
    return sorted((max(share, key=quality.__getitem__) for share in shares), key=lambda t: -quality[t])


def _shape(logits: Logits) -> Mask:
    """The mask within its bounding box, so that place and scale do not count but a stray blob does."""
    x, y, width, height = cv2.boundingRect((logits > 0).astype(np.uint8))
    return to_mask(logits[y : y + height, x : x + width], (32, 32)) if width else np.zeros((32, 32), bool)


def shots(frames: Sequence[Frame]) -> list[range]:
    """Split at cuts: changes of the picture that are large, and far larger than those around them."""
    small = [cv2.resize(frame, (32, 18), interpolation=cv2.INTER_AREA).astype(np.float32) for frame in frames]
    change = [float(np.abs(a - b).mean()) for a, b in pairwise(small)]
    starts = [0]
    for t, step in enumerate(change):
        around = change[max(t - 3, 0) : t] + change[t + 1 : t + 4]
        if step > max(20.0, 3 * float(np.median(around or [0.0]))):
            starts.append(t + 1)
    return [range(*ends) for ends in pairwise([*starts, len(frames)])]


def disputes(track: Sequence[Logits], network: Sequence[Logits], patience: int) -> list[range]:
    """Runs of frames in which a confident network contradicts the track for too long.

    That is `patience` frames, or a quarter of it while the track has none of the network's object.
    """
    verdicts = [_verdict(*pair) for pair in zip(track, network, strict=True)]
    runs, start = [], 0
    for disputed, group in groupby(verdicts, key=bool):
        weights = list(group)
        if disputed and sum(weights) >= patience:
            runs.append(range(start, start + len(weights)))
        start += len(weights)
    return runs


def _verdict(track: Logits, network: Logits) -> int:
    """How many frames of patience this frame uses up."""
    tracked, found = to_mask(track, GRID), to_mask(network, GRID)
    if network.max() < SURELY_EMPTY:
        return int(tracked.any())
    if confidence(network) < CONFIDENT:
        return 0
    agreement = iou(tracked, found)
    if agreement < 0.1:
        return 4
    missed = resize(network, GRID)[found & ~parts_holding(found, tracked, 0.1)]
    return int(agreement < 0.5 or (missed.size > 0.1 * found.sum() and float(np.median(missed)) > 3))


def settle(track: Logits, network: Logits) -> Logits:
    """The network's logits, but for those of its separate parts that the track follows well."""
    followed = parts_holding(to_mask(network, GRID), to_mask(track, GRID), 0.7)
    near = to_mask(dilate(followed, 3).astype(np.float32), track.shape)
    return np.where(near, track, resize(network, track.shape))
