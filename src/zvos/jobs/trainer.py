"""Lightning's Trainer from the `trainer` config."""

import inspect
import os
import sys
from collections.abc import Sequence
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import ProgressBar, TQDMProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import ClusterEnvironment, LightningEnvironment, SLURMEnvironment
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy

from zvos import parts
from zvos.errors import ZvosError
from zvos.hardware import has_bf16, pick_device, srun_tasks
from zvos.jobs.checkpoints import AtomicCheckpointIO
from zvos.parts import Spec

PRECISIONS = ("auto", "32-true", "32", "bf16-mixed", "bf16", "16-mixed", "16")


def device_type(settings: Spec) -> str:
    accelerator = settings["accelerator"]
    return pick_device("cuda" if accelerator == "gpu" else accelerator)


def local_processes(settings: Spec) -> int:
    devices = settings["devices"]
    if devices in ("auto", -1):
        return torch.cuda.device_count() if device_type(settings) == "cuda" else 2
    return len(devices) if isinstance(devices, list) else int(devices)


def scoring_precision(settings: Spec) -> str:
    return {"auto": "auto", "bf16-mixed": "bf16", "bf16": "bf16"}.get(settings["precision"], "fp32")


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value] if value and value is not True else []


def make_trainer(
    settings: Spec, callbacks: Sequence[Callback] = (), loggers: Sequence[Logger] = (), **defaults: Any
) -> Trainer:
    """`settings` win over `defaults`. What they leave to the hardware is filled in."""
    device, processes = device_type(settings), local_processes(settings)
    distributed = processes * settings["num_nodes"] > 1
    arguments: Spec = {"enable_model_summary": False, "num_sanity_val_steps": 0}
    arguments |= defaults | parts.build_nested(parts.without_nulls(settings)) | {"accelerator": device}
    if isinstance(strategy := arguments.get("strategy", "auto"), str):  # a job spawns its processes itself
        arguments["strategy"] = "ddp" if strategy == "auto" and distributed else strategy.replace("_spawn", "")
    if settings["devices"] in ("auto", -1):
        arguments["devices"] = processes
    if settings["precision"] == "auto":
        arguments["precision"] = "bf16-mixed" if has_bf16(device) else "32-true"
    arguments["sync_batchnorm"] = settings["sync_batchnorm"] and distributed and device == "cuda"  # torch has no other
    arguments["logger"] = [*loggers, *_as_list(arguments.get("logger"))] or False
    callbacks = arguments["callbacks"] = [*_as_list(arguments.get("callbacks")), *callbacks]
    if settings["enable_progress_bar"] and not any(isinstance(each, ProgressBar) for each in callbacks):
        arguments["callbacks"].append(TQDMProgressBar(1 if sys.stdout.isatty() else 20))
    plugins = arguments["plugins"] = [*_as_list(arguments.get("plugins")), AtomicCheckpointIO()]
    if "TORCHELASTIC_RUN_ID" not in os.environ and not any(isinstance(each, ClusterEnvironment) for each in plugins):
        plugins.append(_Srun(auto_requeue=False) if srun_tasks() > 1 else LightningEnvironment())
    try:
        return Trainer(**arguments)
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise ZvosError(f"Lightning refuses the trainer's settings: {' '.join(str(error).split())}") from error


class _Srun(SLURMEnvironment):
    """Lightning refuses `--ntasks`, though the tasks' ranks say all that it needs."""

    @staticmethod
    def _validate_srun_variables() -> None:
        pass


def check_trainer(settings: Spec, callbacks: Sequence[Callback] = ()) -> None:
    """On the CPU, since a sweep may be planned on a machine that has no GPU."""
    parts.refuse_unknown("trainer", settings, inspect.signature(Trainer).parameters)
    if str(settings["precision"]) not in PRECISIONS:
        raise ZvosError("trainer.precision must be auto, 32-true, bf16-mixed or 16-mixed: the weights stay in fp32")
    if settings.get("enable_checkpointing") is False or settings.get("logger") is False or settings.get("barebones"):
        raise ZvosError("A job needs its checkpoints and its log, so the trainer cannot do without them")
    if (settings.get("max_epochs") or 1) < 0 and settings["max_steps"] < 0:
        raise ZvosError("trainer.max_epochs=-1 needs trainer.max_steps, so that the schedule has an end")
    strategy = make_trainer(settings | {"accelerator": "cpu", "devices": 1, "num_nodes": 1}, callbacks).strategy
    if not isinstance(strategy, DDPStrategy | SingleDeviceStrategy) or "deepspeed" in type(strategy).__name__.lower():
        raise ZvosError("trainer.strategy must be a kind of ddp: each process scores with the whole network")
