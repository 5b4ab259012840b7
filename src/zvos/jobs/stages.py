"""A job's stages, and the objects that train each."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

import torch
from lightning import Callback
from torch import nn

from zvos import parts
from zvos.data.module import VideoData
from zvos.errors import ZvosError, nearest
from zvos.flow import open_flow
from zvos.flow.precomputed import NO_BACKWARD
from zvos.jobs.config import Settings, TrainConfig
from zvos.jobs.trainer import check_trainer
from zvos.networks import build_network, without_download
from zvos.networks.backbone import Backbone
from zvos.networks.layers import Network
from zvos.networks.outside import own_module
from zvos.parts import Spec
from zvos.structures import DataSet
from zvos.tasks.built_in import TASKS
from zvos.tasks.optimization import Optimization
from zvos.tasks.task import Task


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Spec:
    merged = dict(base)
    for key, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = overlay(base[key], value) if both else value
    return merged


@lru_cache(8)
def _outline(spec: str) -> Network:
    """A network to check a config against. A user's code may not run without real tensors."""
    arguments = without_download(json.loads(spec))
    if any(parts.targets(arguments)) or "pickled" in arguments:
        return build_network(**arguments)
    with torch.device("meta"):
        network = build_network(**arguments)
    _try_backbone(arguments["backbone"]["name"])
    return network


@cache
def _try_backbone(name: str) -> None:
    """Whether one runs at any size shows only with real tensors."""
    Backbone(name, pretrained=False)


@dataclass(frozen=True)
class Stage:
    """One `Trainer.fit`. It starts from those weights of the earlier stages that its network has."""

    name: str
    settings: Settings
    number: int = 0  # sets the stages' samples apart
    reuse: str | None = None  # a checkpoint that stands in for training
    share: bool = False  # it starts from no earlier stage, so jobs with equal settings train it once
    epochs_before: int = 0  # of the same stage, if it goes on from a finished run

    @property
    def task_type(self) -> type[Task]:
        model = self.settings.model
        return Task if parts.is_target(model) else TASKS.get(model.get("name"), Task)

    @property
    def network_spec(self) -> Spec:
        """A user's network gets the backbone if it has such an argument with no value."""
        model, backbone = self.settings.model, self.settings.backbone
        if not parts.is_target(model):
            return self.task_type.split_settings(parts.without_nulls(model))[0] | {"backbone": backbone}
        wanted = inspect.signature(parts.import_target(model[parts.TARGET])).parameters.get("backbone")
        if wanted and wanted.default is wanted.empty and "backbone" not in model:
            return model | {"backbone": {parts.TARGET: "zvos.Backbone"} | backbone}
        return model

    def outline(self) -> Network:
        return _outline(json.dumps(self.network_spec, sort_keys=True))

    def shapes(self) -> dict[str, torch.Size]:
        return {key: value.shape for key, value in self.outline().state_dict().items()}

    def loss(self) -> Any:
        """A user's own, or the settings of the task's."""
        spec = parts.without_nulls(self.settings.loss)
        if not parts.is_target(spec):
            return self.task_type.split_settings(parts.without_nulls(self.settings.model))[1] | spec
        if spec.get("distill") == 0:  # as fine-tuning has it, for the task's own loss
            del spec["distill"]
        is_function = inspect.isfunction(parts.import_target(spec[parts.TARGET]))
        return parts.factory(spec) if is_function else parts.build(spec)

    def callbacks(self, has_dev: bool) -> list[Callback]:
        """Without the ones that watch a development score which this stage does not have."""
        built = [parts.build(spec) for spec in parts.listed("callbacks", self.settings.callbacks)]
        return [each for each in built if has_dev or not str(getattr(each, "monitor", "")).startswith("dev/")]

    def check(self) -> None:
        """Build all that needs no data, so that a bad config fails before any job trains."""
        settings, network = self.settings, self.outline()
        if isinstance(loss := self.loss(), Mapping):
            self.task_type.default_loss(**loss)
        check_trainer(settings.trainer, self.callbacks(has_dev=True))
        open_flow(**settings.flow)
        if min(settings.inputs.size) < 33 or min(settings.inputs.group, settings.inputs.span) < 1:
            raise ZvosError("inputs.height and width must be 33 or more, and inputs.group and span 1 or more")
        if settings.inputs.smoothing and network.directions < 2:
            raise ZvosError("inputs.smoothing needs a network that reads flow in both directions: set it to 0")
        if settings.flow.get("kind") == "files" and network.directions == 2 and not settings.flow.get("backward"):
            raise ZvosError(NO_BACKWARD)
        if (only := settings.train.only) and only not in settings.mix:
            raise ZvosError(f"train.only={only} names no set of mix.{nearest(only, settings.mix)}")

    def task(self, network: nn.Module, freeze: list[str]) -> Task:
        settings = self.settings
        return self.task_type(
            network=network,
            loss=self.loss(),
            optimizer=Optimization.from_config(settings.optimizer),
            inputs=settings.inputs,
            flow=settings.flow,
            frames=settings.train.frames,
            freeze=freeze,
            freeze_norm=settings.train.freeze_norm,
        )

    def data(self, main: DataSet, extra: Mapping[str, DataSet], edges: str | None) -> VideoData:
        settings, train = self.settings, self.settings.train
        return VideoData(
            main,
            train.batch_size,
            augmentation=settings.augment,
            mix={name: (extra[name], entry.weight) for name, entry in settings.mix.items() if entry.is_used},
            only=train.only,
            use_dev=train.use_dev,
            dev_every=train.dev_every,
            epoch_steps=train.epoch_steps,
            passes=train.passes,
            num_workers=train.workers,
            seed=[settings.seed, 0 if self.share else self.number],
            edges=edges,
        )


def plan(config: TrainConfig) -> list[Stage]:
    """The stages in order, less those that train nothing which the last one's network has."""
    base = config.model_dump(include=set(Settings.model_fields))
    stages = []
    for name, changes in (config.stages or {"main": {}}).items():
        if changes is not None:
            own = {key: value for key, value in changes.items() if key not in ("reuse", "share")}
            settings = Settings.read(overlay(base, own), f"stages.{name}.")
            stages.append(Stage(name, settings, reuse=changes.get("reuse"), share=bool(changes.get("share"))))
    if not stages:
        raise ZvosError("There is no stage to train")
    final = stages[-1].shapes().keys()
    needed = [stage for stage in stages if final & stage.shapes().keys()]
    return [replace(stage, number=number) for number, stage in enumerate(needed)]


def check_stages(stages: list[Stage], has_start: bool) -> None:
    """`has_start` says that the job starts from a checkpoint."""
    for stage in stages:
        stage.check()
        Optimization.from_config(stage.settings.optimizer).check(own_module(stages[-1].outline()))
    if stages[0].settings.train.freeze is True and not has_start:
        raise ZvosError("train.freeze=true holds what earlier stages trained, and there is none. List the parts.")


def extended(stages: list[Stage], earlier_epochs: list[int]) -> list[Stage]:
    """With the last stage cut at the epochs where earlier runs of the job ended."""
    *before, last = stages
    ends = [*earlier_epochs, last.settings.train.epochs]
    for count, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        train = last.settings.train.model_copy(update={"epochs": end - start})
        piece = replace(last, settings=last.settings.model_copy(update={"train": train}), number=last.number + count)
        before.append(replace(piece, reuse=None, share=False, epochs_before=start) if count else piece)
    return before
