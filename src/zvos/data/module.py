"""The LightningDataModules: any data set, or a weighted mix of them, over the shared loader."""

import math
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import cv2
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from zvos.data.augment import Augmentation, Sample
from zvos.data.batches import Batches, BatchNumbers, ScoredVideo
from zvos.data.catalog import open_data
from zvos.data.loader import Samples
from zvos.data.mixing import hold_out, mix_sets
from zvos.flow import Feed, FlowCache, FlowFiles, FlowSource, open_flow
from zvos.flow.estimators import DIS
from zvos.hardware import own_cores, process_rank
from zvos.structures import DataSet, Video


class VideoData(LightningDataModule):
    """Augmented training batches, new in every epoch, and whole videos to validate and test on.

    The frames' size, the flow and the frames in a sample are what the trainer's task asks for, unless given here.

    Args:
        root: The set's folder or its parent, or a `DataSet`.
        batch_size: Samples a step in each process.
        size: `(height, width)` of the frames.
        frames: Frames of one video in a sample.
        flow: `dis`, `raft`, or the settings of a `flow` config.
        augmentation: By default, flips.
        mix: Further training sets by name, each with its weight, where this one has 1. None is by size.
        only: A set of `mix` to train on alone.
        use_dev: Train on the development split too, and do not validate.
        dev_every: Validate on every n-th frame.
        epoch_steps: Optimiser steps in an epoch. By default as many as `passes` over the labelled frames take.
        num_workers: Loader processes. By default none on a CPU, which the network needs, and the free cores on a GPU.
        seed: Of the samples.
        edges: A folder of edge maps for MATNet's mining.
        options: The reader's, such as `year=2016`.
    """

    reader: ClassVar[str] = "auto"

    def __init__(
        self,
        root: str | Path | DataSet | None = None,
        batch_size: int = 4,
        *,
        size: Sequence[int] | None = None,
        frames: int | None = None,
        flow: str | Mapping[str, Any] | None = None,
        augmentation: Augmentation | None = None,
        mix: Mapping[str, "tuple[DataSet | VideoData, float | None]"] | None = None,
        only: str | None = None,
        use_dev: bool = False,
        dev_every: int = 1,
        epoch_steps: int | None = None,
        passes: float = 1,
        num_workers: int | None = None,
        seed: int | Sequence[int] = 0,
        edges: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.data = root if isinstance(root, DataSet) else hold_out(open_data(self.reader, str(root or ""), options))
        self.dev = () if use_dev else self.data.dev
        extra = {name: (s if isinstance(s, DataSet) else s.data, weight) for name, (s, weight) in (mix or {}).items()}
        self.sampler = mix_sets(self.data, extra, use_dev, [seed, 0] if isinstance(seed, int) else list(seed), only)
        self.batch_size, self.epoch_steps, self.passes, self.num_workers = batch_size, epoch_steps, passes, num_workers
        self.size, self.frames, self.flow = size, frames, {"kind": flow} if isinstance(flow, str) else flow
        self.augmentation, self.dev_every, self.edges = augmentation or Augmentation(), dev_every, edges
        self._resumed_at = 0  # Lightning may start the loader before it restores its own count of steps

    def feed(self, asked: Feed) -> Feed:
        """What a task asks for, with this module's own settings laid over it."""
        inputs = replace(asked.inputs, height=self.size[0], width=self.size[1]) if self.size else asked.inputs
        return replace(asked, inputs=inputs, flow=dict(self.flow or asked.flow), frames=self.frames or asked.frames)

    def training_videos(self) -> list[Video]:
        return [video for videos in self.sampler.sets for video in videos]

    def steps_per_epoch(self, batches_per_step: int) -> int:
        return self.epoch_steps or math.ceil(self.passes * len(self.sampler) / (self.batch_size * batches_per_step))

    def setup(self, stage: str | None = None) -> None:
        """Find missing flow files now, and estimate here what loader processes cannot, for want of the GPU."""
        if stage not in ("fit", None):
            return
        samples, (rank, world) = self.samples(), process_rank()
        videos = [video for video in (*self.training_videos(), *self.dev) if len(video.frames) > 1]
        frames = [(video, t) for video in videos for t in video.labels if samples.directions]
        flow: FlowSource = samples.flow
        if isinstance(flow, FlowFiles):
            for video, t in frames:
                for direction in range(samples.directions):
                    flow.locate(video, t, direction)
        elif isinstance(flow, FlowCache) and not isinstance(flow.estimator, DIS) and self._workers():
            flow.fill(frames[rank::world], samples.directions)

    def _device(self) -> torch.device:
        return self.trainer.strategy.root_device if self.trainer else torch.device("cpu")

    def samples(self, asked: Feed | None = None) -> Samples:
        """The stream of training samples, by default as the trainer's task asks for them."""
        feed = self.feed(asked or getattr(self.trainer and self.trainer.lightning_module, "feed", Feed()))
        flow = open_flow(**feed.flow, device=str(self._device()) if self.trainer else "auto")
        return Samples(self.sampler, flow, feed.inputs, self.augmentation, feed.directions, feed.frames, self.edges)

    def _workers(self) -> int:
        if self.num_workers is not None or not self.trainer or self._device().type == "cpu":
            return self.num_workers or 0
        return max(0, min(12, own_cores(self.trainer.num_devices) - 1))

    def train_dataloader(self) -> DataLoader[Any]:
        (rank, world), trainer, on_cpu = process_rank(), self.trainer, self._device().type == "cpu"
        per_step = world * (trainer.accumulate_grad_batches if trainer else 1)
        batches = Batches(self.samples(), self.batch_size, per_step, self.steps_per_epoch(per_step), augment=on_cpu)
        return DataLoader(
            batches,
            batch_size=None,
            sampler=BatchNumbers(batches, rank, world, self._step if trainer else None),
            num_workers=self._workers(),
            persistent_workers=self._workers() > 0,
            # Python's default would import the user's script again in each worker, and so start its training anew.
            multiprocessing_context="fork" if self._workers() and sys.platform == "linux" else None,
            pin_memory=self._device().type == "cuda",
            worker_init_fn=partial(_start_worker, trainer is not None),
        )

    def val_dataloader(self) -> DataLoader[ScoredVideo]:
        return self._to_score(self.dev, self.dev_every)

    def test_dataloader(self) -> DataLoader[ScoredVideo]:
        return self._to_score(self.data.test, 1)

    def _to_score(self, videos: Sequence[Video], every: int) -> DataLoader[ScoredVideo]:
        items: Any = [ScoredVideo(video, self.data.protocol, every) for video in videos]
        return DataLoader(items, batch_size=None)

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        return self.augmentation.apply(batch, self._step()) if isinstance(batch, Sample) else batch

    def _step(self) -> int:
        return max(self.trainer.global_step if self.trainer else 0, self._resumed_at)

    def state_dict(self) -> dict[str, Any]:
        return {"step": self._step()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._resumed_at = state["step"]

    def teardown(self, stage: str) -> None:
        self._resumed_at = 0


def _start_worker(has_trainer: bool, _: int) -> None:
    cv2.setNumThreads(0)
    if has_trainer:  # a signal to the whole job is the trainer's to handle: it saves, and then ends its loaders
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)


class DAVIS16(VideoData):
    reader = "davis16"


class DAVIS17(VideoData):
    reader = "davis17"


class DUTS(VideoData):
    reader = "duts"


class FBMS(VideoData):
    reader = "fbms"


class YouTubeVOS(VideoData):
    reader = "youtube_vos"


class YouTubeObjects(VideoData):
    reader = "youtube_objects"


class SegTrack(VideoData):
    reader = "segtrack"


class ViSal(VideoData):
    reader = "visal"


class VideoPack(VideoData):
    reader = "pack"


class VideoFolder(VideoData):
    reader = "folder"


class GeneratedScenes(VideoData):
    reader = "generated"
