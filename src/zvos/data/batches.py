"""What the loaders give: numbered batches for training, and whole videos for scoring."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from torch.utils.data import Dataset, DistributedSampler, default_collate

from zvos.data.augment import Sample
from zvos.data.loader import Samples
from zvos.structures import Batch, Video


@dataclass(eq=False)
class Batches(Dataset[Batch | Sample]):
    """Item `n` is the n-th batch of a run, counted over all processes. It has an epoch's length, but never runs out."""

    samples: Samples
    size: int
    per_step: int  # batches that all processes take for one step of the optimiser
    epoch_steps: int
    augment: bool  # false leaves the augmentation to the GPU

    def __len__(self) -> int:
        return self.epoch_steps * self.per_step

    def __getitem__(self, n: int) -> Batch | Sample:
        sample = default_collate([self.samples[i] for i in range(n * self.size, (n + 1) * self.size)])
        return self.samples.augmentation.apply(sample, n // self.per_step) if self.augment else sample


class BatchNumbers(DistributedSampler[int]):
    """This process's batches for an epoch that starts at `step()`, or without a trainer after the epoch before.

    Lightning leaves a `DistributedSampler` as it is.
    """

    def __init__(self, batches: Batches, rank: int, world: int, step: Callable[[], int] | None) -> None:
        super().__init__(batches, world, rank, shuffle=False)
        self.batches, self.step, self.epochs = batches, step, 0

    def __iter__(self) -> Iterator[int]:
        first = self.step() * self.batches.per_step if self.step else self.epochs * len(self.batches)
        self.epochs += 1
        return iter(range(first + self.rank, first + len(self.batches), self.num_replicas))


class ScoredVideo:
    """An item of the validation and test loaders. A video is scored whole, by the path that `zvos segment` takes."""

    def __init__(self, video: Video, protocol: str, every: int) -> None:
        self.video, self.protocol, self.every = video, protocol, every
