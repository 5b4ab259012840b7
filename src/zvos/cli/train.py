"""`zvos train`."""

from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from zvos.cli.hydra_app import Command, config_errors
from zvos.cli.resolve import resolve
from zvos.cli.sweep import Planned, label_of, prepare, record_jobs, with_finetuning
from zvos.jobs.job import Job, Sets
from zvos.jobs.processes import quieten_libraries
from zvos.jobs.training import train


def _job(flags: list[str], keys: list[str], composed: DictConfig) -> float | None:
    """Returns the development score, for a search."""
    hydra = HydraConfig.get()
    folder, overrides = Path(hydra.runtime.output_dir), list(hydra.overrides.task)
    job = Job(resolve(Command("train", flags), composed, overrides), Sets())
    sweep = Path(hydra.sweep.dir) if hydra.mode == RunMode.MULTIRUN else None
    if sweep and not hydra.sweeper._target_.startswith("hydra._internal."):  # a search's jobs were not planned
        record_jobs(sweep, job.config.ablation, [Planned(job, label_of(job.config.row, overrides, keys), folder.name)])
    return train(job, folder, Path(hydra.runtime.cwd, "runs", "streams"), sweep.name if sweep else None)


def main(arguments: list[str]) -> None:
    quieten_libraries()
    with config_errors():
        command = Command("train", arguments)
        overrides, keys = (with_finetuning(command), []) if command.only_prints else prepare(command)
        command.run(partial(_job, command.flags, keys), overrides)
