"""A task for each built-in network. Its defaults are those of the command line: `conf/model/NAME.yaml`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, cast

from omegaconf import OmegaConf
from torch import nn

from zvos.errors import ZvosError
from zvos.files import CONF
from zvos.losses.weighted import MaskLoss, MATNetLoss, RTNetLoss
from zvos.networks import BUILT_IN, build_network
from zvos.tasks.task import Task


def _config(name: str) -> dict[str, Any]:
    path = CONF / f"{name}.yaml"
    return cast(dict[str, Any], OmegaConf.to_container(OmegaConf.load(path))) if path.exists() else {}


class BuiltInTask(Task):
    """Builds its network, unless it is given one.

    Args:
        backbone: A timm name, a choice of the `backbone` group, that group's settings, or a callable that makes one.
        pretrained: Whether to download the backbone's weights.
        settings: Those of `Task`, and the network's toggles.
    """

    network_name: ClassVar[str]

    def __init__(
        self,
        backbone: str | Mapping[str, Any] | Callable[..., nn.Module] = "resnet18",
        *,
        pretrained: bool | None = None,
        network: nn.Module | None = None,
        **settings: Any,
    ) -> None:
        defaults = _config(f"model/{self.network_name}")
        own = {key: settings.pop(key) for key in inspect.signature(Task).parameters if key in settings}
        if network is None:
            if isinstance(backbone, str):
                backbone = _config(f"backbone/{backbone}") or {"name": backbone, "pretrained": True}
            if isinstance(backbone, Mapping) and pretrained is not None:
                backbone = {**backbone, "pretrained": pretrained}
            toggles, of_loss = self.split_settings(defaults["model"] | settings)
            network = build_network(**toggles, backbone=backbone)
            if not callable(own.get("loss")):
                own["loss"] = of_loss | (own.get("loss") or {})
        elif not isinstance(network, BUILT_IN[self.network_name][1]):
            raise ZvosError(f"{type(self).__name__} cannot train {type(network).__name__}: use that network's task")
        for section in ("inputs", "optimizer"):
            if isinstance(given := own.get(section, {}), Mapping):
                own[section] = {**defaults.get(section, {}), **given}
        super().__init__(network, **{"frames": defaults.get("train", {}).get("frames", 1)} | own)


class MATNetTask(BuiltInTask):
    network_name, default_loss, loss_settings = "matnet", MATNetLoss, ("mining",)


class RTNetTask(BuiltInTask):
    network_name, default_loss = "rtnet", RTNetLoss


class ScoutTask(BuiltInTask):
    network_name, default_loss = "scout", MaskLoss


TASKS: dict[str | None, type[Task]] = {task.network_name: task for task in (MATNetTask, RTNetTask, ScoutTask)}
