"""Pictures of masks and attention, for the loggers that can show them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import Logger, TensorBoardLogger

from zvos.analysis import figures
from zvos.analysis.attention import View, inspect_network
from zvos.flow import open_flow
from zvos.inference.overlay import draw
from zvos.structures import Video

VIDEOS = 4  # that get pictures


def shows_pictures(logger: Logger) -> bool:
    return hasattr(logger, "log_image") or isinstance(logger, TensorBoardLogger)


def log_panels(
    loggers: Sequence[Any], videos: Sequence[Video], look: Callable[[Video, int], View], step: int | None = None
) -> None:
    """Log `masks`, `attention` and MATNet's `boundaries` for the middle one of each video's labelled frames."""
    panels, captions = defaultdict(list), []
    for video in videos:
        index = sorted(video.labels)[len(video.labels) // 2]
        view = look(video, index)
        captions.append(f"{video.name}, frame {index}")
        panels["masks"].append(draw(view.frame, view.mask))
        panels["attention"].append(np.asarray(figures.attention(view)))
        if view.names("bar."):
            panels["boundaries"].append(np.asarray(figures.boundaries(view)))
    for logger in loggers:
        for key, pictures in panels.items():
            if isinstance(logger, TensorBoardLogger):
                for caption, picture in zip(captions, pictures, strict=True):
                    logger.experiment.add_image(f"{key}/{caption}", picture, step, dataformats="HWC")
            else:
                logger.log_image(key, pictures, step, caption=captions)


class Panels(Callback):
    """After each epoch, logs pictures of a few development videos, or of training videos if there are none."""

    def __init__(self, videos: int = 2) -> None:
        self.videos = videos

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        task: Any = module
        data: Any = getattr(trainer, "datamodule", None)
        loggers = [logger for logger in trainer.loggers if shows_pictures(logger)]
        if not (trainer.is_global_zero and loggers and data):
            return
        flow = open_flow(**task.feed.flow, device=str(task.device))
        task.eval()
        log_panels(
            loggers,
            (data.dev or data.training_videos())[: self.videos],
            lambda video, index: inspect_network(task.network, task.feed.inputs, video, index, flow),
            task.first_step + trainer.global_step,
        )
        task.train()
