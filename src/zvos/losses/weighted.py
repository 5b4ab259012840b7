"""The networks' losses, as weighted terms. A loss takes a `Prediction` and a `Batch`, and names its terms."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zvos.errors import ZvosError
from zvos.losses.boundary import boundary_loss, edge_strength, mining_weights
from zvos.losses.hybrid import bce_loss, iou_loss, ssim_loss
from zvos.networks.layers import resize
from zvos.networks.semantics import CHANNELS, Semantics
from zvos.parts import refuse_unknown
from zvos.structures import Batch, Prediction

Terms = dict[str, Tensor]
NAMES = ("bce", "iou", "ssim", "boundary", "sides", "distill")


def at_mask_size(outputs: list[Tensor], batch: Batch) -> list[Tensor]:
    """Each as `(B * T, 1, H, W)`."""
    return [resize(x.flatten(0, 1).float(), batch.masks.shape[-2:]) for x in outputs]


class MaskLoss(nn.Module):
    """Scout's loss, and the default for a user's network: BCE and IoU on the mask, and whatever else it predicts.

    The arguments are the terms' weights: `bce`, `iou`, `ssim`, and for a `Prediction` that has these outputs,
    `boundary` (MATNet's), `sides` (BCE and IoU at their own size) and `distill` (the distance from DINOv2's features).
    """

    defaults: ClassVar[Mapping[str, float]] = {"bce": 1, "iou": 1, "boundary": 2, "sides": 1, "distill": 2}

    def __init__(self, **weights: float) -> None:
        super().__init__()
        refuse_unknown("loss", weights, NAMES)
        for name, weight in weights.items():
            if not isinstance(weight, int | float) or not weight >= 0:
                raise ZvosError(f"loss.{name} must be a number from 0, not {weight!r}")
        self.weights = {name: weight for name, weight in {**self.defaults, **weights}.items() if weight}
        self.required = {name for name, weight in weights.items() if weight}

    def forward(self, prediction: Prediction, batch: Batch) -> Terms:
        terms = self.terms(prediction, batch)
        for name in sorted(self.required - terms.keys()):
            raise ZvosError(f"loss.{name} would do nothing: this network has no output for that term")
        if not terms:
            raise ZvosError("Every term of the loss has weight 0")
        return {name: self.weights[name] * value for name, value in terms.items()}

    def terms(self, prediction: Prediction, batch: Batch) -> Terms:
        """Those that have a weight, not yet weighted."""
        mask, *boundaries = at_mask_size([prediction.mask, *prediction.boundaries], batch)
        masks = batch.masks.flatten(0, 1)
        terms = self.region_terms(mask, masks)
        if boundaries and "boundary" in self.weights:
            terms["boundary"] = boundary_loss(boundaries, masks, self.boundary_weights(batch))
        if prediction.sides and "sides" in self.weights:
            terms["sides"] = torch.stack([_side_loss(side, masks) for side in prediction.sides]).sum()
        if prediction.features is not None and "distill" in self.weights:
            terms["distill"] = _distillation(prediction.features, batch.frames)
        return terms

    def region_terms(self, logits: Tensor, masks: Tensor) -> Terms:
        terms = {"bce": bce_loss(logits, masks)} if "bce" in self.weights else {}
        soft = {name: loss for name, loss in (("ssim", ssim_loss), ("iou", iou_loss)) if name in self.weights}
        probabilities = logits.sigmoid() if soft else logits
        return terms | {name: loss(probabilities, masks) for name, loss in soft.items()}

    def boundary_weights(self, batch: Batch) -> Tensor | None:
        return None


class MATNetLoss(MaskLoss):
    """Eq. 13. `mining` weights the boundary term by hard example mining."""

    defaults: ClassVar[Mapping[str, float]] = {"bce": 1, "boundary": 1}

    def __init__(self, mining: bool = True, **weights: float) -> None:
        super().__init__(**weights)
        self.mining = mining

    def boundary_weights(self, batch: Batch) -> Tensor | None:
        if not self.mining:
            return None
        edges = edge_strength(batch.frames.flatten(0, 1)) if batch.edges is None else batch.edges.flatten(0, 1)
        return mining_weights(batch.masks.flatten(0, 1), edges)


class RTNetLoss(MaskLoss):
    """Eq. 18-19: summed over both frames and the four outputs of each stream."""

    defaults: ClassVar[Mapping[str, float]] = {"bce": 1, "ssim": 1, "iou": 1}

    def terms(self, prediction: Prediction, batch: Batch) -> Terms:
        logits = torch.cat(at_mask_size([prediction.mask, *prediction.sides], batch), dim=1)
        logits = logits.contiguous(memory_format=torch.channels_last)  # SSIM's filters are much faster so
        terms = self.region_terms(logits, batch.masks.flatten(0, 1))
        return {name: value * batch.masks.shape[1] for name, value in terms.items()}


class OwnLoss(nn.Module):
    """A user's module or function. It gives a tensor, or a dict of terms.

    It takes `(logits, masks)`, both `(B * T, 1, H, W)`, or `(prediction, batch)` if it names its second argument so.
    """

    def __init__(self, inner: Callable[..., Any]) -> None:
        super().__init__()
        self.inner = inner
        self.takes_batch = list(inspect.signature(getattr(inner, "forward", inner)).parameters)[1:2] == ["batch"]

    def forward(self, prediction: Prediction, batch: Batch) -> Terms:
        if self.takes_batch:
            value = self.inner(prediction, batch)
        else:
            value = self.inner(at_mask_size([prediction.mask], batch)[0], batch.masks.flatten(0, 1))
        return {name: term.mean() for name, term in (value if isinstance(value, Mapping) else {"own": value}).items()}


def _side_loss(side: Tensor, masks: Tensor) -> Tensor:
    logits = side.flatten(0, 1).float()
    target = F.adaptive_avg_pool2d(masks, logits.shape[-2:])  # type: ignore[arg-type]
    return 0.5 * bce_loss(logits, target) + 0.2 * iou_loss(logits.sigmoid(), target)


@cache
def _teacher(patches: tuple[int, ...], device: torch.device) -> nn.Module:
    """Kept out of the task, which is copied, averaged and stored."""
    return Semantics(patches).to(device)


def _distillation(features: Tensor, frames: Tensor) -> Tensor:
    teacher = _teacher(tuple(-(-side // 32) * 3 // 2 for side in frames.shape[-2:]), frames.device)
    with torch.no_grad(), torch.autocast(frames.device.type, torch.bfloat16, features.dtype == torch.bfloat16):
        wanted = teacher(frames.flatten(0, 1))[:, -CHANNELS:].float()
    return 1 - F.cosine_similarity(resize(features.flatten(0, 1).float(), wanted.shape[-2:]), wanted).mean()
