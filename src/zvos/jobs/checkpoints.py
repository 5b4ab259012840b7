"""Writes checkpoints so that a signal loses no step, and a kill or a full disk leaves the last one whole."""

import signal
import time
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from zvos.errors import ZvosError
from zvos.files import atomic
from zvos.jobs.signals import Signals, Stopped

INTERVAL = 600  # seconds between checkpoints within an epoch
FOR_RESUMING = ("optimizer_states", "lr_schedulers", "callbacks", "current_model_state", "averaging_state")


class AtomicCheckpointIO(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        try:
            with atomic(Path(path), durable=True) as partial, partial.open("wb") as file:
                torch.save(checkpoint, file)
        except (OSError, RuntimeError) as error:
            cause = error.__context__ or error  # torch buries the system's error under one of its own
            raise ZvosError(f"Cannot write the checkpoint {path}: {cause}") from error

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return torch.load(path, "cpu", weights_only=True)


class Checkpoints(Checkpoint):
    """Writes `last.ckpt` for resuming, and `kept.ckpt` with the weights that the stage ends with.

    Those are the best on the development split if `keep_best` is set and there is one, and otherwise the latest.
    It also ends the stage at `max_steps`: given to the Trainer, they would make it repeat an epoch's end on resuming.
    """

    def __init__(self, folder: Path, keep_best: bool, max_steps: float, signals: Signals) -> None:
        self.last, self.kept = folder / "last.ckpt", folder / "kept.ckpt"
        self.keep_best, self.max_steps, self.signals = keep_best, max_steps, signals
        self.best, self.keeping, self.saved_at = -1.0, False, time.monotonic()

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        self.signals.deferring = True
        self.signals.install()  # over Lightning's handler, which exits with status 0

    def on_train_batch_end(self, trainer: Trainer, task: LightningModule, outputs: Any, batch: Any, index: int) -> None:
        trainer.should_stop |= trainer.global_step >= self.max_steps
        ends_epoch = trainer.should_stop or index + 1 >= trainer.num_training_batches
        if not ends_epoch and (index + 1) % trainer.accumulate_grad_batches == 0:
            self._save_last(trainer, self.signals.wants_checkpoint or time.monotonic() > self.saved_at + INTERVAL)

    def on_validation_end(self, trainer: Trainer, task: LightningModule) -> None:
        score: Any = task.dev_score
        if self.keep_best and not trainer.sanity_checking and score is not None and score >= self.best:
            self.best = score
            self._save(trainer, self.kept)

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        if not trainer.should_stop and trainer.current_epoch + 1 != trainer.max_epochs:
            self._save_last(trainer, due=True)

    def on_train_end(self, trainer: Trainer, task: LightningModule) -> None:
        if self.best < 0:
            self._save(trainer, self.kept)

    def _save_last(self, trainer: Trainer, due: bool) -> None:
        """Save if any process finds it due or has been told to stop, and in the second case stop."""
        wishes = [float(due), float(self.signals.received)]
        if trainer.world_size > 1:
            wishes = trainer.strategy.reduce(torch.tensor(wishes, device=trainer.strategy.root_device)).tolist()
        if any(wishes):
            self._save(trainer, self.last)
            self.saved_at, self.signals.wants_checkpoint = time.monotonic(), False
        if wishes[1]:
            raise Stopped(self.signals.received or self.signals.requeue or signal.SIGTERM)

    def _save(self, trainer: Trainer, path: Path) -> None:
        weights = trainer.lightning_module.parameters()
        if not torch.stack([value.isfinite().all() for value in weights]).all():
            raise ZvosError(
                f"The weights became NaN or infinite by step {trainer.global_step}. Try a lower optimizer.lr."
            )
        self.keeping = path == self.kept
        trainer.save_checkpoint(path, weights_only=False)  # or callbacks, such as weight averaging, would have no say
        self.keeping = False

    def on_save_checkpoint(self, trainer: Trainer, task: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["dev_score"] = task.dev_score
        for key in FOR_RESUMING if self.keeping else ():
            checkpoint.pop(key, None)

    def on_load_checkpoint(self, trainer: Trainer, task: LightningModule, checkpoint: dict[str, Any]) -> None:
        data: Any = getattr(trainer, "datamodule", None)
        data.load_state_dict({"step": checkpoint["global_step"]})  # format 1 has no state of the data module

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.best = state["best"]
