"""`zvos train`."""

from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from zvos.cli.hydra_app import Command, config_errors
from zvos.cli.sweep import prepare, resolve
from zvos.tasks.monitor import Monitor
from zvos.tasks.processes import launch
from zvos.tasks.training import train


def job(composed: DictConfig) -> None:
    config, hydra = resolve(composed), HydraConfig.get()
    folder = Path(hydra.runtime.output_dir)
    monitor: type[Monitor] = Monitor
    if config["logger"]["name"] == "wandb":
        from zvos.analysis.wandb_monitor import WandbMonitor

        monitor = WandbMonitor
        config["logger"]["group"] = Path(hydra.sweep.dir).name if hydra.mode == RunMode.MULTIRUN else None
    launch(train, config["trainer"], config, folder, Path(hydra.runtime.cwd, "runs", "streams"), monitor)


def main(arguments: list[str]) -> None:
    with config_errors():
        command = Command("train", arguments)
        command.run(job, command.overrides if command.only_prints else prepare(command))
