"""The LightningDataModule: any data set, or a weighted mix of them, over the shared loader."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from zvos.data.augment import Sample
from zvos.data.loader import Samples
from zvos.data.sampler import Sampler
from zvos.errors import ZvosError
from zvos.flow import FlowCache, FlowFiles
from zvos.flow.estimators import RAFT
from zvos.hardware import cores
from zvos.structures import DataSet, Video


def mix_sets(
    main: DataSet, extra: Mapping[str, tuple[DataSet, float | None]], use_dev: bool, seed: list[int]
) -> Sampler:
    """Sample from `main` with weight 1, and from each extra set by its weight, or else in proportion to its size.

    A video that `main` holds out is never trained on through another set, as DAVIS-17 would do to DAVIS-16.
    """
    held_out = {video.name for video in main.test + (() if use_dev else main.dev)}
    sets, weights = [main.train + (main.dev if use_dev else ())], [1.0]
    size = sum(len(video.labels) for video in sets[0])
    if not size:
        raise ZvosError(f"{main.name} has no videos to train on here ({main.layout})")
    for name, (data, weight) in extra.items():
        videos = tuple(video for video in data.train if video.name not in held_out)
        if not videos:
            raise ZvosError(f"mix.{name} has no videos to train on ({data.layout})")
        sets.append(videos)
        weights.append(sum(len(video.labels) for video in videos) / size if weight is None else weight)
    return Sampler(sets, weights, seed)


def indices_loader(count: int) -> DataLoader[int]:
    """This process's share of `range(count)`, padded so that every process has as many."""
    rank, world = process_rank()
    return DataLoader([i % count for i in range(rank, count + -count % world, world)], batch_size=None)  # type: ignore[arg-type]


def process_rank() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return 0, 1


class VideoData(LightningDataModule):
    """Augmented training batches, and the development videos by number.

    Args:
        samples: The stream of training samples.
        dev: The videos that are scored after each epoch.
        batch_size: Samples a step in each process.
        epoch_steps: Optimiser steps in an epoch.
        workers: Loader processes. None takes none on a CPU, which the network needs, and the free cores on a GPU.
    """

    def __init__(
        self, samples: Samples, dev: Sequence[Video], batch_size: int, epoch_steps: int, workers: int | None
    ) -> None:
        super().__init__()
        self.samples, self.dev = samples, dev
        self.batch_size, self.epoch_steps, self.workers = batch_size, epoch_steps, workers

    def prepare_data(self) -> None:
        """Find missing flow files now, and run RAFT here, since loader processes cannot share the GPU."""
        flow, directions = self.samples.flow, self.samples.directions
        videos = [video for videos in (*self.samples.sampler.sets, self.dev) for video in videos]
        frames = [(video, t) for video in videos if len(video.frames) > 1 and directions for t in video.labels]
        if isinstance(flow, FlowFiles):
            for video, t in frames:
                for direction in range(directions):
                    flow.locate(video, t, direction)
        elif isinstance(flow, FlowCache) and isinstance(flow.estimator, RAFT) and self._workers():
            flow.fill(frames, directions)

    def _workers(self) -> int:
        assert self.trainer
        if self.workers is not None:
            return self.workers
        return (
            0 if self.trainer.strategy.root_device.type == "cpu" else min(12, cores() // self.trainer.num_devices - 1)
        )

    def train_dataloader(self) -> DataLoader[Sample]:
        """The samples of the coming epoch. The trainer asks anew for each."""
        assert self.trainer
        (rank, world), step = process_rank(), self.trainer.global_step
        per_step = self.batch_size * world * self.trainer.accumulate_grad_batches
        end = min(step + self.epoch_steps, self.trainer.max_steps)
        return DataLoader(
            self.samples,
            self.batch_size,
            sampler=range(step * per_step + rank, end * per_step, world),
            num_workers=max(0, self._workers()),
            pin_memory=self.trainer.strategy.root_device.type == "cuda",
            worker_init_fn=_single_thread,
        )

    def val_dataloader(self) -> DataLoader[int] | list[Any]:
        return indices_loader(len(self.dev)) if self.dev else []

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        assert self.trainer
        return self.samples.augmentation.apply(batch, self.trainer.global_step) if isinstance(batch, Sample) else batch


def _single_thread(_: int) -> None:
    cv2.setNumThreads(0)
