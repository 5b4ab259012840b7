"""Scoring masks that are saved as files."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from zvos.images import mask_threshold, read_levels
from zvos.metrics.frame import contour_f, region_j
from zvos.metrics.protocols import fit
from zvos.metrics.temporal import sequence_stability
from zvos.structures import Mask, Video


@dataclass
class SavedMasks:
    """The predicted masks of one video, by the index of each scored frame.

    A faint soft mask can look like a 0/1 mask or like ids. Once any file of the video proves to be soft, all of them
    are cut at half their range.
    """

    video: Video
    files: Mapping[int, str]
    protocol: str
    _floor: float = field(default=0, init=False)  # the threshold that soft files have shown to apply
    _thresholds: dict[int, float] = field(default_factory=dict, init=False)

    def scores(self) -> dict[int, tuple[float, float]]:
        scores = {index: self._score(index) for index in self.files}
        return scores | {index: self._score(index) for index in self.files if self._thresholds[index] < self._floor}

    def stability(self) -> float | None:
        """T over the scored frames. Call `scores` first, which finds out whether the masks are soft."""
        return sequence_stability(self._in_order())

    def _in_order(self) -> Iterator[Mask]:
        for index in sorted(self.files):
            if index - 1 not in self.files:
                yield np.zeros((1, 1), np.bool_)  # masks across a gap are not a pair
            yield self._read(index)

    def _score(self, index: int) -> tuple[float, float]:
        truth = self.video.labels[index].read()
        pred = fit(self._read(index), truth, self.protocol, self.files[index])
        return region_j(pred, truth), contour_f(pred, truth)

    def _read(self, index: int) -> Mask:
        levels = read_levels(self.files[index])
        if levels.dtype == np.bool_:
            self._thresholds[index] = np.inf
            return levels
        threshold = self._thresholds[index] = max(mask_threshold(levels), self._floor)
        mask = levels > threshold
        if threshold > self._floor and np.count_nonzero(levels) > np.count_nonzero(mask):
            self._floor = threshold
        return mask
