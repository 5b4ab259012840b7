"""A job's loggers: the CSV file that reports read, and those of the `logger` config."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from lightning import Callback
from lightning.pytorch.loggers import CSVLogger, Logger

from zvos import parts
from zvos.errors import import_extra
from zvos.parts import Spec
from zvos.structures import DataSet
from zvos.tracking.panels import Panels, shows_pictures

WANDB_KEYS = ("project", "entity", "offline", "checkpoints")  # beside the loggers, whose configs refer to them
EXTRAS = ("wandb", "tensorboard")


@dataclass(frozen=True)
class JobContext:
    """Given to a logger that has the argument `job`."""

    config: dict[str, Any]
    folder: Path
    sweep: str | None
    last_stage: str


def _specs(config: Mapping[str, Any]) -> list[Spec]:
    return parts.listed("logger", config, WANDB_KEYS if "wandb" in config else ())


def check_loggers(config: Mapping[str, Any]) -> None:
    for extra in EXTRAS:
        if config.get(extra):
            import_extra(extra, extra)
    for spec in _specs(config):
        parts.factory(spec)


class Loggers:
    """Each stage gets new ones, which are offered `save_dir`, the stage's `name`, and `job`.

    A logger may also have `log_results(checkpoint, scores, data)` and `finish(failed)`, which are called once a job.
    """

    def __init__(self, config: Mapping[str, Any], job: JobContext) -> None:
        self.specs, self.job = _specs(config), job
        self.built: dict[str, list[Logger]] = {}

    def _chosen(self, stage: str) -> list[Logger]:
        if stage not in self.built:
            offered = {"save_dir": self.job.folder / "tracking", "name": stage, "job": self.job}
            self.built[stage] = [parts.build(spec, **offered) for spec in self.specs]
        return self.built[stage]

    def of(self, stage: str) -> list[Logger]:
        return [CSVLogger(self.job.folder / "logs", stage), *self._chosen(stage)]

    def callbacks(self, stage: str) -> list[Callback]:
        return [Panels()] if any(map(shows_pictures, self._chosen(stage))) else []

    def log_results(self, checkpoint: Path, scores: dict[str, Any] | None, data: DataSet) -> None:
        for logger in self._chosen(self.job.last_stage):
            if hasattr(logger, "log_results"):
                logger.log_results(checkpoint, scores, data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        for logger in next(reversed(self.built.values()), []):
            if hasattr(logger, "finish"):
                logger.finish(error is not None)
