"""Trainers, and the processes that run one job.

Lightning's `ddp` starts its workers by running the whole command line again, which in a sweep would start the whole
sweep in each. So a job starts its own workers, and Lightning joins them as it would join those of torchrun or SLURM.
"""

import logging
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch
from lightning import Trainer
from lightning.fabric.plugins.environments.lightning import find_free_network_port
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment

from zvos.errors import ZvosError
from zvos.hardware import cores, has_bf16, keep_freed_memory, pick_device
from zvos.tasks.checkpoints import AtomicCheckpointIO

Config = dict[str, Any]


def device_type(settings: Config) -> str:
    accelerator = settings["accelerator"]
    return pick_device("cuda" if accelerator == "gpu" else accelerator)


def local_processes(settings: Config) -> int:
    devices = settings["devices"]
    if devices in ("auto", -1):
        return torch.cuda.device_count() if device_type(settings) == "cuda" else 2
    return len(devices) if isinstance(devices, list) else int(devices)


def make_trainer(settings: Config, callbacks: list[Any] | None = None, **fixed: Any) -> Trainer:
    """A trainer from the `trainer` config, with what depends on the hardware filled in."""
    device, processes = device_type(settings), local_processes(settings)
    distributed = processes * settings["num_nodes"] > 1
    arguments: Config = settings | {"accelerator": device, "strategy": "ddp" if distributed else "auto"}
    if settings["devices"] in ("auto", -1):
        arguments["devices"] = processes
    if settings["precision"] == "auto":
        arguments["precision"] = "bf16-mixed" if has_bf16(device) else "32-true"
    arguments["sync_batchnorm"] = settings["sync_batchnorm"] and distributed and device == "cuda"  # torch has no other
    bar = [TQDMProgressBar(1 if sys.stdout.isatty() else 20)] if settings["enable_progress_bar"] else []
    environment = SLURMEnvironment(auto_requeue=False) if _slurm_tasks() > 1 else LightningEnvironment()
    defaults: Config = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
    }
    return Trainer(
        **defaults | arguments | fixed,
        callbacks=[*(callbacks or []), *bar],
        plugins=[AtomicCheckpointIO(), *([] if "TORCHELASTIC_RUN_ID" in os.environ else [environment])],
        use_distributed_sampler=False,
    )


def _slurm_tasks() -> int:
    return int(os.environ.get("SLURM_NTASKS", 1)) if "SLURM_PROCID" in os.environ else 1


def share(value: Any = None) -> Any:
    """Wait for all processes, and return the first one's `value`."""
    values = [value]
    if torch.distributed.is_initialized():
        torch.distributed.barrier()
        torch.distributed.broadcast_object_list(values)
    return values[0]


def launch(work: Callable[..., None], settings: Config, *arguments: Any) -> None:
    """Run `work(*arguments)` in each of the job's processes on this machine."""
    count = local_processes(settings)
    if count * settings["num_nodes"] == 1 or "LOCAL_RANK" in os.environ or _slurm_tasks() > 1:
        return _run(work, settings, arguments)
    if settings["num_nodes"] > 1 and not {"MASTER_ADDR", "MASTER_PORT", "NODE_RANK"} <= os.environ.keys():
        raise ZvosError("Outside SLURM and torchrun, set MASTER_ADDR, MASTER_PORT and NODE_RANK on every node")
    meeting = (
        {} if settings["num_nodes"] > 1 else {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(find_free_network_port())}
    )
    try:
        torch.multiprocessing.spawn(_worker, (meeting, count, work, settings, arguments), count)
    except torch.multiprocessing.ProcessRaisedException as error:
        _raise_cause(error)
        raise


def _worker(rank: int, meeting: dict[str, str], count: int, *job: Any) -> None:
    os.environ.update(meeting, LOCAL_RANK=str(rank))
    torch.set_num_threads(max(1, cores() // count))
    logging.basicConfig(level=logging.WARNING if rank else logging.INFO, format="%(message)s", stream=sys.stdout)
    _run(*job)
    torch.distributed.destroy_process_group()


def _run(work: Callable[..., None], settings: Config, arguments: tuple[Any, ...]) -> None:
    keep_freed_memory()
    for name in ("lightning.pytorch", "lightning.fabric", "timm", "httpx", "httpx2"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")  # advice on workers and frozen parts, which are deliberate
    make_trainer(settings).strategy.setup_environment()
    try:
        work(*arguments)
    except ZvosError as error:
        _raise_cause(error)
        raise


def _raise_cause(error: Exception) -> None:
    """An error from another process arrives as the text of its traceback. Raise ours as it was."""
    _, found, message = str(error).rpartition("zvos.errors.ZvosError: ")
    if found:
        raise ZvosError(message.strip()) from error
