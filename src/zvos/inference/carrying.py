"""Saves a frozen encoder's work on every other frame, by carrying its neighbours' features to it along the flow."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field

import numpy as np

from zvos.inference.prepared import Prepared, mirror
from zvos.refine.neighbours import is_steady, places
from zvos.structures import Frame

Encoder = Callable[[Frame], np.ndarray]  # a frame at the network's size to `(h, w, C)` features; thread-safe


def carry(before: np.ndarray, frame: Prepared, after: np.ndarray) -> np.ndarray:
    """The mean of both neighbours' features, sampled bilinearly. OpenCV cannot warp so many channels."""
    total = np.zeros_like(before)
    for features, there in zip((after, before), places(frame.flow, frame.image.shape, before.shape), strict=True):
        x, y = there[..., 0], there[..., 1]
        for row, row_weight in ((np.floor(y), 1 - y % 1), (np.ceil(y), y % 1)):
            for column, weight in ((np.floor(x), 1 - x % 1), (np.ceil(x), x % 1)):
                total += (row_weight * weight / 2)[..., None] * features[row.astype(int), column.astype(int)]
    return total


@dataclass
class Features:
    """Submits the jobs for the features of a window of `count` frames, each once, and after those that it needs."""

    pool: Executor
    encoder: Encoder
    prepared: Callable[[int], Future[Prepared]]
    count: int
    mirrored: bool
    carry: bool  # false encodes every frame
    jobs: dict[int, Future[np.ndarray]] = field(default_factory=dict)

    def at(self, index: int) -> Future[np.ndarray]:
        if index not in self.jobs:
            around = [index - 1, index + 1] if self.carry and index % 2 and index + 1 < self.count else []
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
        if is_steady(before.result().image, frame.image, after.result().image, frame.flow):
            return carry(features_before.result(), seen, features_after.result())
    return encoder(seen.image)
