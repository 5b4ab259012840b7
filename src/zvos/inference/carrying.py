"""Saves a frozen encoder's work on every other frame, by carrying its neighbours' features to it along the flow."""

from collections.abc import Callable
from concurrent.futures import Executor, Future

import cv2
import numpy as np

from zvos.flow.estimators import shrink
from zvos.inference.prepared import Prepared, mirror
from zvos.structures import Frame

Encoder = Callable[[Frame], np.ndarray]  # a frame at the network's size to `(h, w, C)` features; thread-safe

BLOCK = 32  # the side, in pixels, of the blocks in which a frame is compared with its neighbours
TOLERANCE = 25  # the most levels by which any block may differ from them on average


def _places(frame: Prepared, grid: tuple[int, ...]) -> np.ndarray:
    """`(h, w, 4)`: where each cell of a grid over the frame lies in the next frame, and in the previous one."""
    (rows, columns), (height, width) = grid[:2], frame.image.shape[:2]
    shifts = cv2.resize(frame.flow, (columns, rows), interpolation=cv2.INTER_AREA)
    cells = np.dstack(np.meshgrid(np.arange(columns), np.arange(rows)))
    places = np.tile(cells, 2) + shifts * np.tile([columns / width, rows / height], 2)
    return places.clip(0, np.tile([columns - 1, rows - 1], 2)).astype(np.float32)


def is_steady(before: Frame, frame: Prepared, after: Frame) -> bool:
    """Whether the flow explains the frame everywhere, as it does not at a cut or around a fast, bending limb."""
    places = _places(frame, frame.flow.shape)
    own, *others = (shrink(image, places.shape[1::-1]) for image in (frame.image, after, before))
    misses = [
        cv2.absdiff(own, cv2.remap(other, places[..., 2 * n : 2 * n + 2].copy(), None, cv2.INTER_LINEAR))
        for n, other in enumerate(others)
    ]
    blocks = [max(side // BLOCK, 1) for side in frame.image.shape[1::-1]]
    return bool(
        np.mean([cv2.resize(miss, blocks, interpolation=cv2.INTER_AREA) for miss in misses], (0, 3)).max() < TOLERANCE
    )


def carry(before: np.ndarray, frame: Prepared, after: np.ndarray) -> np.ndarray:
    """The mean of both neighbours' features, sampled bilinearly. OpenCV cannot warp so many channels."""
    places, total = _places(frame, before.shape), np.zeros_like(before)
    for features, x, y in ((after, places[..., 0], places[..., 1]), (before, places[..., 2], places[..., 3])):
        for row, row_weight in ((np.floor(y), 1 - y % 1), (np.ceil(y), y % 1)):
            for column, weight in ((np.floor(x), 1 - x % 1), (np.ceil(x), x % 1)):
                total += (row_weight * weight / 2)[..., None] * features[row.astype(int), column.astype(int)]
    return total


class Features:
    """Submits the jobs for the features of a window of `count` frames, each once, and after those that it needs."""

    def __init__(
        self, pool: Executor, encoder: Encoder, prepared: Callable[[int], Future[Prepared]], count: int, mirrored: bool
    ) -> None:
        self.pool, self.prepared, self.count = pool, prepared, count
        self.encoder, self.mirrored = encoder, mirrored
        self.jobs: dict[int, Future[np.ndarray]] = {}

    def at(self, index: int) -> Future[np.ndarray]:
        if index not in self.jobs:
            around = [index - 1, index + 1] if index % 2 and index + 1 < self.count else []
            neighbours = [(self.prepared(other), self.at(other)) for other in around]
            self.jobs[index] = self.pool.submit(
                _features, self.encoder, self.mirrored, self.prepared(index), neighbours
            )
        return self.jobs[index]


def _features(
    encoder: Encoder,
    mirrored: bool,
    job: Future[Prepared],
    neighbours: list[tuple[Future[Prepared], Future[np.ndarray]]],
) -> np.ndarray:
    frame = job.result()
    seen = Prepared(*mirror(*frame)) if mirrored else frame
    if neighbours:
        (before, features_before), (after, features_after) = neighbours
        if is_steady(before.result().image, frame, after.result().image):
            return carry(features_before.result(), seen, features_after.result())
    return encoder(seen.image)
