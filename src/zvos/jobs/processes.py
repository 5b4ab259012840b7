"""The processes that run one job.

Lightning's `ddp` starts its workers by running the whole command line again, which in a sweep would start the whole
sweep in each. So a job starts its own workers, and Lightning joins them as it would join those of torchrun or SLURM.
"""

import logging
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from lightning.fabric.plugins.environments.lightning import find_free_network_port
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException

from zvos.errors import ZvosError
from zvos.hardware import keep_freed_memory, own_cores, process_rank, srun_tasks
from zvos.jobs.signals import Signals, Stopped
from zvos.jobs.trainer import local_processes, make_trainer
from zvos.parts import Spec

log = logging.getLogger(__name__)
Work = Callable[[str, Signals], None]  # takes this process's device


def is_first_launcher() -> bool:
    """Whether this is the first of the commands that srun, torchrun or the user started for one job."""
    names = ["SLURM_PROCID"] if srun_tasks() > 1 else ["RANK", "NODE_RANK", "LOCAL_RANK"]
    return all(os.environ.get(name, "0") == "0" for name in names)


def from_first(value: Any = None) -> Any:
    """Wait for all processes, and return the first one's `value`."""
    values = [value]
    if process_rank()[1] > 1:
        torch.distributed.barrier()
        torch.distributed.broadcast_object_list(values)
    return values[0]


@contextmanager
def holding(path: Path) -> Iterator[None]:
    """The first process takes the lock. All wait in short turns, since a pending collective would time out."""
    with ExitStack() as held:

        def take() -> bool:
            with suppress(Timeout):
                return bool(process_rank()[0] or held.enter_context(FileLock(path, timeout=0)))
            return False

        if not from_first(take()):
            log.info("Waiting for the job that holds %s", path)
            while not from_first(take()):
                time.sleep(1)
        yield


def launch(work: Work, settings: Spec, signals: Signals) -> None:
    """Run `work` in each of the job's processes on this machine."""
    count, nodes = local_processes(settings), settings["num_nodes"]
    started = srun_tasks() if srun_tasks() > 1 else int(os.environ.get("WORLD_SIZE", 1))
    if started > 1 and (srun_tasks() > 1 or "LOCAL_RANK" in os.environ) and started != count * nodes:
        raise ZvosError(
            f"{started} tasks were started, but the trainer has {count * nodes}: "
            "give trainer=ddp, with trainer.devices and trainer.num_nodes to match"
        )
    if count * nodes == 1 or "LOCAL_RANK" in os.environ or srun_tasks() > 1:
        return _run(work, settings, signals)
    if nodes > 1 and not {"MASTER_ADDR", "MASTER_PORT", "NODE_RANK"} <= os.environ.keys():
        raise ZvosError("Start several nodes with srun or torchrun, or set MASTER_ADDR, MASTER_PORT and NODE_RANK")
    meeting = {} if nodes > 1 else {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(find_free_network_port())}
    endings = torch.multiprocessing.get_context("spawn").SimpleQueue()
    workers: Any = torch.multiprocessing.spawn(_worker, (meeting, count, work, settings, endings), count, join=False)
    signals.children, signals.deferring = workers.pids(), True
    failure = None
    try:
        while not workers.join():
            pass
    except (ProcessExitedException, ProcessRaisedException) as error:  # the other workers were then stopped
        failure = error
    finally:
        signals.children, signals.deferring = [], False
    causes = list(iter(lambda: None if endings.empty() else endings.get(), None))
    if messages := [cause for cause in causes if isinstance(cause, str)]:
        raise ZvosError(messages[0])
    if failure or causes:
        raise failure or Stopped(causes[0])


def _worker(rank: int, meeting: dict[str, str], count: int, work: Work, settings: Spec, endings: Any) -> None:
    os.environ.update(meeting, LOCAL_RANK=str(rank))
    torch.set_num_threads(own_cores(count))
    logging.basicConfig(level=logging.WARNING, format="%(message)s", stream=sys.stdout)
    logging.getLogger("zvos").setLevel(logging.ERROR if rank else logging.INFO)
    signals = Signals()
    try:
        with signals.handled():
            _run(work, settings, signals)
    except Stopped as stop:
        endings.put(stop.number)
    except ZvosError as error:
        endings.put(str(error))
        sys.exit(1)
    else:
        torch.distributed.destroy_process_group()


def quieten_libraries() -> None:
    for name in ("lightning.pytorch", "lightning.fabric", "timm", "httpx", "httpx2"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")  # advice on workers and frozen parts, which are deliberate


def _run(work: Work, settings: Spec, signals: Signals) -> None:
    keep_freed_memory()
    quieten_libraries()
    strategy = make_trainer(settings).strategy
    strategy.setup_environment()
    try:
        with signals.blamed():
            work(str(strategy.root_device), signals)
    except ZvosError as error:  # one from a loader process arrives as the text of its traceback
        _, found, message = str(error).rpartition("zvos.errors.ZvosError: ")
        raise ZvosError(message.strip()) if found else error from None
