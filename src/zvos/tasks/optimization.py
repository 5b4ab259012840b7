"""Optimisers and learning rate schedules."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import torch
from torch import nn

from zvos.errors import ZvosError


@dataclass(frozen=True)
class Optimization:
    name: str = "adamw"  # or sgd, with momentum 0.9
    lr: float = 1e-3
    lr_scale: Mapping[str, float] = field(default_factory=dict)  # factors for parts of the network, by attribute name
    weight_decay: float = 0.0
    schedule: str = "cosine"  # cosine after a warm-up; constant; or decay, by 0.9 an epoch down to 1e-5
    cosine_steps: int | None = None  # the cosine's length, if it is not the stage's
    decay_after: int = 0  # epochs at the full rate before the decay starts

    def __post_init__(self) -> None:
        if self.name not in ("adamw", "sgd") or self.schedule not in ("cosine", "constant", "decay"):
            raise ZvosError("optimizer.name must be adamw or sgd, and optimizer.schedule cosine, constant or decay")
        if not self.lr > 0:
            raise ZvosError(f"optimizer.lr must be above 0, not {self.lr}")

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        groups: dict[tuple[float, float], list[nn.Parameter]] = {}
        for name, parameter in network.named_parameters():
            if parameter.requires_grad:
                scale = next((factor for part, factor in self.lr_scale.items() if fnmatchcase(name, f"{part}.*")), 1)
                decay = self.weight_decay if parameter.dim() > 1 or self.name == "sgd" else 0
                groups.setdefault((self.lr * scale, decay), []).append(parameter)
        params = [{"params": members, "lr": lr, "weight_decay": decay} for (lr, decay), members in groups.items()]
        if self.name == "sgd":
            return torch.optim.SGD(params, momentum=0.9, fused=True)
        return torch.optim.AdamW(params, fused=True)

    def factor(self, step: int, steps: int, epoch_steps: int) -> float:
        """The share of `lr` at one of `steps` steps."""
        if self.schedule == "cosine":
            steps = max(steps, self.cosine_steps or 0)
            return min(1, (step + 1) / (0.04 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
        if self.schedule == "decay":
            return max(0.9 ** max(0, step // epoch_steps - self.decay_after), min(1, 1e-5 / self.lr))
        return 1.0
