"""Optimisers and learning rate schedules."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer, lr_scheduler

from zvos import parts
from zvos.errors import ZvosError, nearest

SCHEDULES = ("cosine", "trapezoid", "constant", "decay")


@dataclass(frozen=True)
class Optimization:
    """`name` may also be a callable that takes groups of parameters, and `schedule` one that takes the optimiser."""

    name: str | Callable[..., Optimizer] = "adamw"  # or sgd, with momentum 0.9
    lr: float = 1e-3
    lr_scale: Mapping[str, float] = field(default_factory=dict)  # factors for parts of the network, by attribute name
    weight_decay: float = 0.01
    schedule: str | Callable[..., Any] = "cosine"  # one of SCHEDULES: see `factor`
    cosine_steps: int | None = None  # the cosine's length, if it is not the training's
    decay_after: int = 0  # epochs at the full rate before the decay starts

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Optimization":
        """With a `_target_`, the keys that are not this class's go to that optimiser."""
        known = [setting.name for setting in fields(cls)]
        settings = {key: value for key, value in config.items() if key in known}
        rest = parts.without_nulls({key: value for key, value in config.items() if key not in known})
        if parts.is_target(rest):
            settings["name"] = parts.factory(rest, lr=settings.get("lr", cls.lr))
        else:
            parts.refuse_unknown("optimizer", rest, known)
        if parts.is_target(settings.get("schedule")):
            settings["schedule"] = parts.factory(settings["schedule"])
        return cls(**settings)

    def plain(self) -> dict[str, Any]:
        """For a checkpoint, which only notes that a callable was the user's own."""
        values = {setting.name: getattr(self, setting.name) for setting in fields(self)}
        return {key: "own" if callable(value) else value for key, value in values.items()}

    def check(self, network: nn.Module) -> None:
        if not (callable(self.name) or self.name in ("adamw", "sgd")):
            raise ZvosError(f"optimizer.name must be adamw or sgd, not {self.name}. Or give an optimiser of your own.")
        if not (callable(self.schedule) or self.schedule in SCHEDULES):
            raise ZvosError(f"optimizer.schedule must be {', '.join(SCHEDULES)} or your own, not {self.schedule}")
        if not isinstance(self.lr, int | float) or not self.lr > 0:
            raise ZvosError(f"optimizer.lr must be above 0, not {self.lr}")
        names = [name for name, _ in network.named_modules() if name]
        with_weights = [name for name in names if network.get_submodule(name).state_dict()]
        for part, factor in self.lr_scale.items():  # a factor of 1 may be meant for another network of a sweep
            hint = nearest(part, (name for name in with_weights if name.count(".") == part.count(".")))
            if (factor != 1 or hint) and not any(fnmatchcase(name, part) for name in names):
                children = ", ".join(name for name in with_weights if "." not in name)
                raise ZvosError(f"optimizer.lr_scale.{part} names no part of the network, which has: {children}.{hint}")

    def optimizer(self, network: nn.Module, fused: bool = True) -> Optimizer:
        groups: dict[tuple[float, float], list[nn.Parameter]] = {}
        for name, parameter in network.named_parameters():
            if parameter.requires_grad:
                scale = next((factor for part, factor in self.lr_scale.items() if fnmatchcase(name, f"{part}.*")), 1)
                decay = self.weight_decay if parameter.dim() > 1 or self.name == "sgd" else 0
                groups.setdefault((self.lr * scale, decay), []).append(parameter)
        params = [{"params": members, "lr": lr, "weight_decay": decay} for (lr, decay), members in groups.items()]
        if callable(self.name):
            return self.name(params)
        if self.name == "sgd":
            return torch.optim.SGD(params, momentum=0.9, fused=fused)
        return torch.optim.AdamW(params, fused=fused)

    def scheduler(self, optimizer: Optimizer, steps: float, epoch_steps: Callable[[], float]) -> dict[str, Any]:
        """As `configure_optimizers` gives it. It steps with the optimiser, or on a plateau of the development score."""
        if not callable(self.schedule):
            own = lr_scheduler.LambdaLR(optimizer, lambda step: self.factor(step, steps, int(step // epoch_steps())))
            return {"scheduler": own, "interval": "step"}
        parameters, bound = inspect.signature(self.schedule).parameters, getattr(self.schedule, "keywords", {})
        offered = {"total_steps": steps, "T_max": steps, "total_iters": steps}
        if "patience" in parameters:
            offered["mode"] = "max"  # type: ignore[assignment]
        scheduler = self.schedule(optimizer, **{k: v for k, v in offered.items() if k in parameters and k not in bound})
        if isinstance(scheduler, lr_scheduler.ReduceLROnPlateau):
            return {"scheduler": scheduler, "interval": "epoch", "monitor": "dev/JF"}
        return {"scheduler": scheduler, "interval": "step"}

    def factor(self, step: int, steps: float, epoch: int) -> float:
        """The share of `lr` at one of `steps` steps. A cosine needs an end: without one, the rate is constant."""
        if self.schedule == "cosine" and (steps < math.inf or self.cosine_steps):
            steps = max(steps if steps < math.inf else 1, self.cosine_steps or 0, 1)
            return min(1, (step + 1) / (0.04 * steps)) * (1 + math.cos(math.pi * min(step / steps, 1))) / 2
        if self.schedule == "trapezoid":
            return max(0, min(1, (step + 1) / 100, (1 - step / steps) / 0.4))
        if self.schedule == "decay":
            return max(0.9 ** max(0, epoch - self.decay_after), min(1, 1e-5 / self.lr))
        return 1.0
