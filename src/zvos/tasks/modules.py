"""The LightningModules: one for each network's loss, over a shared training loop."""

import time
from functools import partial
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor
from torch.nn import functional as F

from zvos.errors import ZvosError
from zvos.checkpoint import Blueprint
from zvos.inference.predictor import Predictor
from zvos.inference.torch_runtime import TorchRuntime
from zvos.losses.boundary import boundary_loss, edge_strength, mining_weights
from zvos.losses.hybrid import bce_loss, iou_loss, ssim_loss
from zvos.networks.layers import Network, resize
from zvos.networks.rtnet.network import RTNet
from zvos.networks.scout.semantics import CHANNELS, Semantics
from zvos.structures import Batch, Prediction
from zvos.tasks.batch_norm import speed_up_batch_norm
from zvos.tasks.optimization import Optimization
from zvos.tasks.scoring import Scorer


def at_mask_size(outputs: list[Tensor], batch: Batch) -> list[Tensor]:
    return [resize(x.flatten(0, 1).float(), batch.masks.shape[-2:]) for x in outputs]


class Task(LightningModule):
    """Trains a network, and scores it on the development videos after each epoch.

    Args:
        network: What is trained.
        blueprint: Stored in every checkpoint.
        optimization: The optimiser and its schedule.
        epoch_steps: Steps in an epoch.
        scorer: Scores the development videos.
        freeze: Hold RTNet's streams still, BatchNorm included.
        mining: Weight MATNet's boundary loss by hard example mining.
    """

    def __init__(
        self,
        network: Network,
        blueprint: Blueprint,
        optimization: Optimization,
        epoch_steps: int,
        scorer: Scorer,
        freeze: bool = False,
        mining: bool = False,
    ) -> None:
        super().__init__()
        speed_up_batch_norm(network)
        self.network, self.blueprint, self.optimization, self.scorer = network, blueprint, optimization, scorer
        self.epoch_steps, self.mining = epoch_steps, mining
        self.frozen = network.streams() if freeze and isinstance(network, RTNet) else []
        for part in self.frozen:
            part.requires_grad_(False)
        self.recent: list[Tensor] = []
        self.dev_score: float | None = None

    def losses(self, prediction: Prediction, batch: Batch) -> dict[str, Tensor]:
        """The terms whose sum is minimised."""
        raise NotImplementedError

    def on_train_epoch_start(self) -> None:
        self.train()
        for part in self.frozen:
            part.eval()
        self.since, self.dev_score = time.perf_counter(), None

    def training_step(self, batch: Batch, index: int) -> Tensor:
        prediction = self.network(batch.frames, batch.flow)
        with torch.autocast(self.device.type, enabled=False):
            terms = self.losses(prediction, batch)
        values = torch.stack(list(terms.values()))
        self.recent.append(values.detach())
        if len(self.recent) >= self.trainer.log_every_n_steps or self.trainer.is_last_batch:  # type: ignore[attr-defined]
            self._report(list(terms), batch.frames.shape[0] * batch.frames.shape[1])
        return values.sum()

    def _report(self, names: list[str], frames: int) -> None:
        """Log the means since the last report. Reading them only here spares a GPU a wait on every step."""
        means = self.trainer.strategy.reduce(torch.stack(self.recent).mean(dim=0))
        if not means.isfinite().all():
            raise ZvosError(
                f"The loss became NaN or infinite by step {self.global_step + 1}. Try a lower optimizer.lr."
            )
        rate = frames * len(self.recent) * self.trainer.world_size / (time.perf_counter() - self.since)
        row = {f"loss/{name}": value for name, value in zip(names, means.tolist(), strict=True)}
        self.log("loss", sum(row.values()), prog_bar=True, logger=False)
        lr = max(group["lr"] for group in self.trainer.optimizers[0].param_groups)
        self._write(row | {"loss/total": sum(row.values()), "lr": lr, "frames_per_second": rate}, self.global_step + 1)
        self.recent, self.since = [], time.perf_counter()

    def _write(self, row: dict[str, float], step: int) -> None:
        for logger in self.loggers:
            logger.log_metrics(row, step)
            logger.save()

    def configure_gradient_clipping(self, optimizer: Any, gradient_clip_val: Any = None, **_: Any) -> None:  # type: ignore[override]
        if gradient_clip_val:  # Lightning's own refuses fused optimisers, though bf16 has no loss scale to undo
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), gradient_clip_val, foreach=True)

    def validation_step(self, number: int) -> None:
        precision = "bf16" if "bf16" in self.trainer.precision else "fp32"
        self.scorer.add(number, Predictor(TorchRuntime(self.network, precision), self.blueprint.inputs))

    def on_validation_epoch_end(self) -> None:
        result = self.scorer.result()
        self.dev_score = result["JF_mean"]
        self.log("dev J&F", result["JF_mean"], prog_bar=True, logger=False)
        self._write({f"dev/{measure}": result[f"{measure}_mean"] for measure in ("J", "F", "JF")}, self.global_step)

    def configure_optimizers(self) -> Any:
        optimizer = self.optimization.optimizer(self.network)
        factor = partial(self.optimization.factor, steps=self.trainer.max_steps, epoch_steps=self.epoch_steps)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: factor(step))  # a lambda is not stored
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Checkpoints are written as an epoch ends, before Lightning counts it. Resume at the start of the next."""
        loop = checkpoint["loops"]["fit_loop"]
        for counts in (loop["epoch_progress"]["total"], loop["epoch_progress"]["current"]):
            counts["completed"] = counts["processed"]
        batches = loop["epoch_loop.batch_progress"]
        batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["zvos"] = self.blueprint.plain()


class MATNetTask(Task):
    def losses(self, prediction: Prediction, batch: Batch) -> dict[str, Tensor]:
        """Eq. 13."""
        masks, weights = batch.masks.flatten(0, 1), None
        if self.mining:
            edges = edge_strength(batch.frames.flatten(0, 1)) if batch.edges is None else batch.edges.flatten(0, 1)
            weights = mining_weights(masks, edges)
        mask, *boundaries = at_mask_size([prediction.mask, *prediction.boundaries], batch)
        return {"mask": bce_loss(mask, masks), "boundary": boundary_loss(boundaries, masks, weights)}


class RTNetTask(Task):
    def losses(self, prediction: Prediction, batch: Batch) -> dict[str, Tensor]:
        """Eq. 18-19: summed over both frames and the four outputs of each stream."""
        logits = torch.cat(at_mask_size([prediction.mask, *prediction.sides], batch), dim=1)
        logits = logits.contiguous(memory_format=torch.channels_last)  # SSIM's filters are much faster so
        masks, probabilities = batch.masks.flatten(0, 1), logits.sigmoid()
        terms = {
            "bce": bce_loss(logits, masks),
            "ssim": ssim_loss(probabilities, masks),
            "iou": iou_loss(probabilities, masks),
        }
        return {name: value * batch.masks.shape[1] for name, value in terms.items()}


class ScoutTask(Task):
    """BCE and IoU on the mask and two coarser outputs, MATNet's boundary loss, and distillation from DINOv2."""

    def __init__(self, network: Network, blueprint: Blueprint, *args: Any, **kwargs: Any) -> None:
        super().__init__(network, blueprint, *args, **kwargs)
        patches = [-(-side // 32) * 3 // 2 for side in blueprint.inputs.size]
        self.teacher = Semantics(patches) if getattr(network, "student", None) else None

    def losses(self, prediction: Prediction, batch: Batch) -> dict[str, Tensor]:
        masks = batch.masks.flatten(0, 1)
        mask, *boundaries = at_mask_size([prediction.mask, *prediction.boundaries], batch)
        terms = {"bce": bce_loss(mask, masks), "iou": iou_loss(mask.sigmoid(), masks)}
        terms["boundary"], terms["sides"] = 2 * boundary_loss(boundaries, masks), masks.new_zeros(())
        for side in prediction.sides:
            logits = side.flatten(0, 1).float()
            target = F.adaptive_avg_pool2d(masks, logits.shape[-2:])  # type: ignore[arg-type]
            terms["sides"] = terms["sides"] + 0.5 * bce_loss(logits, target) + 0.2 * iou_loss(logits.sigmoid(), target)
        if self.teacher and prediction.features is not None:
            with torch.no_grad(), torch.autocast(self.device.type, torch.bfloat16, "bf16" in self.trainer.precision):
                wanted = self.teacher(batch.frames.flatten(0, 1))[:, -CHANNELS:].float()
            given = resize(prediction.features.flatten(0, 1).float(), wanted.shape[-2:])
            terms["distill"] = 2 * (1 - F.cosine_similarity(given, wanted).mean())
        return terms


TASKS: dict[str, type[Task]] = {"matnet": MATNetTask, "rtnet": RTNetTask, "scout": ScoutTask}
