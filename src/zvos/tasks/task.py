"""The LightningModule behind every network."""

import inspect
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from lightning import LightningModule
from torch import Tensor, nn

from zvos import parts
from zvos.checkpoint import Blueprint, load_network, locate
from zvos.data.batches import ScoredVideo
from zvos.data.module import VideoData
from zvos.errors import ZvosError
from zvos.flow import Feed, open_flow
from zvos.flow.inputs import Inputs
from zvos.inference.predictor import Predictor
from zvos.inference.torch_runtime import TorchRuntime
from zvos.losses.weighted import MaskLoss, OwnLoss
from zvos.networks.outside import adapt, own_module, pickled
from zvos.overlap import signs
from zvos.structures import Batch, Prediction
from zvos.tasks.batch_norm import keep_activations_in_sync, speed_up_batch_norm
from zvos.tasks.optimization import Optimization
from zvos.tasks.scoring import Scorer

OWN = "own"  # what a checkpoint holds in place of a user's loss


class Task(LightningModule):
    """Trains a network. It logs `loss/total` and each term, and `dev/J`, `dev/F` and `dev/JF` (or `test/...`).

    Args:
        network: A module with `directions`, from frames and flow to logits.
        loss: A callable (see `OwnLoss`), or weights for the terms of the default one.
        lr: Short for that setting of `optimizer`.
        optimizer: An `Optimization`, or the settings of one.
        inputs: An `Inputs`, or the settings in which it differs from the default.
        flow: The settings of a `flow` config.
        frames: Frames of one video in a training sample.
        freeze: Parts of the network, by attribute name, that are held still, BatchNorm included.
        freeze_norm: Keep the statistics of every BatchNorm.
    """

    default_loss: ClassVar[type[MaskLoss]] = MaskLoss
    loss_settings: ClassVar[tuple[str, ...]] = ()  # those of the paper's toggles that belong to the loss

    def __init__(
        self,
        network: nn.Module,
        loss: Callable[..., Any] | Mapping[str, float] | str | None = None,
        *,
        lr: float | None = None,
        optimizer: Optimization | Mapping[str, Any] | None = None,
        inputs: Inputs | Mapping[str, Any] | None = None,
        flow: Mapping[str, Any] | None = None,
        frames: int = 1,
        freeze: Sequence[str] = (),
        freeze_norm: bool = False,
    ) -> None:
        super().__init__()
        self.network = adapt(network)
        self.spec: parts.Spec = getattr(self.network, "spec", None) or pickled(self.network)
        speed_up_batch_norm(self.network)
        self.loss = self.configure_losses(loss)
        chosen = optimizer if isinstance(optimizer, Optimization) else Optimization.from_config(optimizer or {})
        self.optimization = chosen if lr is None else replace(chosen, lr=lr)
        inputs = inputs if isinstance(inputs, Inputs) else replace(Feed().inputs, **inputs or {})
        self.feed = Feed(inputs, dict(flow or Feed().flow), self.network.directions, frames)
        self.freeze_parts, self.freeze_norm = list(freeze), freeze_norm
        for part in self._frozen():
            part.requires_grad_(False)
        self.trained: list[str] = list(getattr(network, "trained", []))  # see `zvos.overlap`
        self.config: dict[str, Any] = {}  # a job's, for the record
        self.first_step = 0  # for the logs, if a job goes on from a finished run
        self.max_steps = math.inf  # for the schedule, if a callback ends the training there
        self.dev_score: float | None = None
        self._scorer: Scorer | None = None
        self._window: list[dict[str, Tensor]] = []  # the losses since they were last written
        self._since = time.perf_counter()
        hidden = {"name", "pickled", parts.TARGET, *inspect.signature(Task).parameters}
        self.save_hyperparameters(
            {key: value for key, value in self.spec.items() if key not in hidden and not any(parts.targets(value))}
            | {"loss": OWN if callable(loss) else loss, "lr": self.optimization.lr, "frames": frames}
            | {"optimizer": self.optimization.plain(), "freeze": self.freeze_parts, "freeze_norm": freeze_norm}
        )

    @classmethod
    def split_settings(cls, toggles: Mapping[str, Any]) -> tuple[parts.Spec, parts.Spec]:
        """The network's, and the loss's."""
        of_loss = {key: value for key, value in toggles.items() if key in cls.loss_settings}
        return {key: value for key, value in toggles.items() if key not in of_loss}, of_loss

    def configure_losses(self, loss: Callable[..., Any] | Mapping[str, float] | str | None) -> nn.Module | None:
        if callable(loss):
            return loss if isinstance(loss, MaskLoss) else OwnLoss(loss)
        return None if isinstance(loss, str) else self.default_loss(**loss or {})

    def forward(self, frames: Tensor, flow: Tensor) -> Prediction:
        return self.network(frames, flow[:, :, : 2 * self.network.directions])

    def _frozen(self) -> list[nn.Module]:
        try:
            return [own_module(self.network).get_submodule(name) for name in self.freeze_parts]
        except AttributeError as error:
            raise ZvosError(f"Cannot freeze {', '.join(self.freeze_parts)}: {error}") from error

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        norms = [module for module in self.modules() if isinstance(module, nn.BatchNorm2d | nn.SyncBatchNorm)]
        for part in [*self._frozen(), *(norms if self.freeze_norm else ())]:
            part.eval()
        return self

    def setup(self, stage: str) -> None:
        data = getattr(self.trainer, "datamodule", None)
        if isinstance(data, VideoData):
            self.feed = data.feed(self.feed)
        if stage == "fit":
            if self.loss is None:
                raise ZvosError("This checkpoint was trained with a loss of your own: give it again as loss=")
            keep_activations_in_sync(self.trainer)
            self.train()  # Lightning leaves a loaded network in evaluation mode
            if isinstance(data, VideoData):
                self.trained = sorted({*self.trained, *signs(data.training_videos())})

    def training_step(self, batch: Batch, index: int) -> Tensor:
        assert self.loss
        batch = Batch(*batch)
        if not isinstance(getattr(self.trainer, "datamodule", None), VideoData):  # only the batches tell their size
            height, width = batch.frames.shape[-2:]
            self.feed = replace(self.feed, inputs=replace(self.feed.inputs, height=height, width=width))
        prediction = self(batch.frames, batch.flow)
        with torch.autocast(self.device.type, enabled=False):
            terms = self.loss(prediction, batch)
            total = torch.stack(list(terms.values())).sum()
            self._window.append({name: value.detach() for name, value in (terms | {"total": total}).items()})
            if self.trainer.world_size > 1:  # DDP wants a gradient for the heads that a loss leaves out
                spare = [prediction.mask, *prediction.sides, *prediction.boundaries, prediction.features]
                total = total + 0 * sum(x.float().mean() for x in spare if x is not None)
        return total

    def on_train_batch_end(self, outputs: Any, batch: Batch, index: int) -> None:
        """Log the means since they were last written. They are read only then, which spares a GPU a wait."""
        trainer: Any = self.trainer
        full = len(self._window) >= max(trainer.log_every_n_steps, 1) * trainer.accumulate_grad_batches
        ending = trainer.is_last_batch or trainer.should_stop or trainer.global_step == trainer.max_steps
        if not self._window or not (full or ending):
            return
        names = list(self._window[-1])
        means = torch.stack([torch.stack([row[name] for row in self._window if name in row]).mean() for name in names])
        values = dict(zip(names, trainer.strategy.reduce(means).tolist(), strict=True))
        if not math.isfinite(values["total"]):
            raise ZvosError(f"The loss became NaN or infinite by step {self.global_step}. Try a lower optimizer.lr.")
        frames = batch[0].shape[0] * batch[0].shape[1] * len(self._window) * trainer.world_size
        row = {f"loss/{name}": value for name, value in values.items()}
        row["lr"] = max(group["lr"] for group in trainer.optimizers[0].param_groups)
        self._log(row | {"frames_per_second": frames / (time.perf_counter() - self._since)}, shown="loss/total")
        self._window, self._since = [], time.perf_counter()

    def _log(self, row: dict[str, float], shown: str) -> None:
        """While fitting, loggers get the row at once: Lightning would drop what falls between its logging steps."""
        fitting = self.trainer.state.fn == "fit"
        for name, value in row.items():
            self.log(name, value, prog_bar=name == shown, logger=not fitting, batch_size=1)
        for logger in self.loggers if fitting and not self.trainer.sanity_checking else ():
            logger.log_metrics(row, self.first_step + self.global_step)
            logger.save()

    def on_train_epoch_start(self) -> None:
        self._since = time.perf_counter()

    def configure_optimizers(self) -> Any:
        self.optimization.check(own_module(self.network))
        fused = self.trainer.precision != "16-mixed"  # the gradients must be unscaled before they can be clipped
        optimizer = self.optimization.optimizer(own_module(self.network), fused)
        steps = min(self.trainer.estimated_stepping_batches, self.max_steps)
        scheduler = self.optimization.scheduler(optimizer, math.inf if steps < 0 else steps, self._epoch_steps)
        return {"optimizer": optimizer, "lr_scheduler": scheduler}

    def _epoch_steps(self) -> float:
        return self.trainer.num_training_batches / self.trainer.accumulate_grad_batches

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: Any = None, gradient_clip_algorithm: Any = None
    ) -> None:
        """Lightning's own refuses fused optimisers, though bf16 has no loss scale to undo."""
        plugin = self.trainer.precision_plugin
        if gradient_clip_val:
            clip = plugin.clip_grad_by_value if gradient_clip_algorithm == "value" else plugin.clip_grad_by_norm
            clip(optimizer, gradient_clip_val)

    def validation_step(self, item: ScoredVideo, *_: Any) -> None:
        if self._scorer is None:
            flow = open_flow(**self.feed.flow, device=str(self.device))
            self._scorer = Scorer(flow, self.network.directions, protocol=item.protocol)
        runtime = TorchRuntime(self.network, "bf16" if "bf16" in self.trainer.precision else "fp32")
        every = len(item.video.frames) if self.trainer.sanity_checking else item.every
        self._scorer.add(item.video, Predictor(runtime, self.feed.inputs), every)

    def test_step(self, item: ScoredVideo, *_: Any) -> None:
        self.validation_step(item)

    def _log_scores(self, split: str) -> float | None:
        scorer, self._scorer = self._scorer, None
        if scorer is None:
            return None
        result = scorer.result()
        self._log({f"{split}/{measure}": result[f"{measure}_mean"] for measure in ("J", "F", "JF")}, f"{split}/JF")
        return result["JF_mean"]

    def on_validation_epoch_end(self) -> None:
        self.dev_score = self._log_scores("dev")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def blueprint(self) -> Blueprint:
        flow = open_flow(**self.feed.flow).settings
        return Blueprint(self.spec, self.feed.inputs, flow, self.network.directions, self.config, self.trained)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["zvos"] = self.blueprint().plain()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.trained = sorted({*self.trained, *Blueprint.parse(checkpoint["zvos"], Path()).trained})

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: str | Path, map_location: Any = None, *, trust_code: bool = False, **kwargs: Any
    ) -> Self:
        """Takes whatever `zvos.load` takes, so also a job's folder or a shipped model's name."""
        path = locate(checkpoint_path)
        network, blueprint = load_network(path, trust_code)
        network.trained = blueprint.trained  # type: ignore[assignment]
        kwargs = {"network": network, "inputs": blueprint.inputs, "flow": blueprint.flow, **kwargs}
        if path.suffix == ".safetensors":
            return cls(**kwargs)
        kwargs.pop("weights_only", None)
        kwargs.setdefault("strict", False)  # the network has been checked, and a loss may have had weights
        return super().load_from_checkpoint(path, map_location or "cpu", weights_only=True, **kwargs)
