"""Which labelled frame the n-th training sample shows.

The order is a pure function of the seed and n. A resumed run therefore continues exactly, whatever the number of
workers, and two processes see together what one would see with twice the batch.
"""

from collections.abc import Sequence

import numpy as np

from zvos.structures import Video

BLOCK = 1000  # samples in which each set gets exactly its share


class Sampler:
    """A weighted mix of sets. Each set is gone through in whole shuffled passes."""

    def __init__(self, sets: Sequence[Sequence[Video]], weights: Sequence[float], seed: Sequence[int]) -> None:
        self.sets, self.seed = sets, list(seed)
        self.items = [np.array([(v, t) for v, video in enumerate(videos) for t in video.labels]) for videos in sets]
        self.counts = np.maximum(1, np.round(BLOCK * np.array(weights) / sum(weights))).astype(int)
        slots = [(owner, rank) for owner, count in enumerate(self.counts) for rank in range(count)]
        self.slots = sorted(slots, key=lambda slot: (slot[1] + 0.5) / self.counts[slot[0]])  # evenly interleaved
        self.orders: dict[int, tuple[int, np.ndarray]] = {}

    def __len__(self) -> int:
        """The labelled frames of all sets: one epoch."""
        return sum(map(len, self.items))

    def __getitem__(self, n: int) -> tuple[int, Video, int]:
        """The set's number, the video, and the frame's index."""
        block, slot = divmod(n, len(self.slots))
        owner, rank = self.slots[slot]
        lap, position = divmod(block * int(self.counts[owner]) + rank, len(self.items[owner]))
        if owner not in self.orders or self.orders[owner][0] != lap:
            self.orders[owner] = lap, np.random.default_rng([*self.seed, owner, lap, 1]).permutation(self.items[owner])
        video, frame = self.orders[owner][1][position]
        return owner, self.sets[owner][video], int(frame)
