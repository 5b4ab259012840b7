"""Writes checkpoints so that a kill or a full disk at any moment leaves the last one whole."""

from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins import TorchCheckpointIO

from zvos.errors import ZvosError
from zvos.files import atomic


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


class Checkpoints(Callback):
    """After each epoch, writes `last.ckpt` for resuming, and `kept.ckpt` with the weights that the stage ends with.

    Those are the best on the development split if `keep_best` is set and there is one, and otherwise the latest.
    """

    def __init__(self, folder: Path, keep_best: bool) -> None:
        self.last, self.kept, self.keep_best = folder / "last.ckpt", folder / "kept.ckpt", keep_best
        self.best = -1.0

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        if not torch.stack([value.isfinite().all() for value in task.state_dict().values()]).all():
            raise ZvosError(
                f"The weights became NaN or infinite by step {trainer.global_step}. Try a lower optimizer.lr."
            )
        score: Any = task.dev_score if self.keep_best else None
        if self.best < 0 or (score is not None and score >= self.best):
            self.best = -1.0 if score is None else score
            trainer.save_checkpoint(self.kept, weights_only=True)
        if trainer.global_step < trainer.max_steps:
            trainer.save_checkpoint(self.last, weights_only=False)

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.best = state["best"]
