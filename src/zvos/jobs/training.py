"""Runs a job: its stages in turn, then its scores. Running it again does only what is missing.

docs/experiments.md describes the job's folder.
"""

import logging
import math
import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from zvos.checkpoint import locate
from zvos.files import atomic, fingerprint, write_json
from zvos.hardware import process_rank
from zvos.jobs.checkpoints import Checkpoints
from zvos.jobs.job import Job
from zvos.jobs.processes import from_first, holding, is_first_launcher, launch
from zvos.jobs.record import UNKNOWN, Record, locked, recorded, review
from zvos.jobs.signals import Signals, Stopped
from zvos.jobs.stages import Stage, extended
from zvos.jobs.trainer import make_trainer, scoring_precision
from zvos.jobs.weights import loaded_parts, start_from
from zvos.networks import build_network
from zvos.records import read_job
from zvos.tasks.evaluation import evaluate, show
from zvos.tracking.loggers import JobContext, Loggers

log = logging.getLogger(__name__)
_starts: dict[str, dict[str, Any]] = {}  # the scores of `init`, which the jobs of a sweep have in common


def train(job: Job, folder: Path, shared: Path, sweep: str | None = None) -> float | None:
    """Returns the development score. `shared` is where jobs share stages, and `sweep` the name of this job's."""
    first, signals = is_first_launcher(), Signals()
    with signals.handled(), locked(folder) if first else ExitStack():
        record = review(job, folder)
        if record["status"] == "finished":
            if first and record.get("accepted_changes") != read_job(folder).get("accepted_changes"):
                write_json(folder / "job.json", record)
            by = "" if record["provenance"] else f", with {UNKNOWN}"
            log.info("Already finished%s: %s. To train it again, remove the folder or give name=NEW.", by, folder)
        else:
            job.format = job.format if record["provenance"] else 1
            run = Run(job, record, folder, shared, sweep)
            if first and record.get("extended_from") != read_job(folder).get("extended_from"):
                run.set_aside_model()
            try:
                with recorded(record, folder) if first else ExitStack(), signals.blamed():
                    launch(run, job.config.trainer, signals)
            except Stopped:
                log.warning("Stopped: %s. The same command goes on from there.", folder)
                raise
    return torch.load(folder / "model.ckpt", "cpu", weights_only=True, mmap=True).get("dev_score")


@dataclass
class Run:
    """What each of a job's processes does."""

    job: Job
    record: Record
    folder: Path
    shared: Path
    sweep: str | None

    def __post_init__(self) -> None:
        self.stages = extended(self.job.stages, self.record.get("extended_from", []))
        self.init = locate(self.job.config.init) if self.job.config.init else None

    def scratch(self, stage: Stage) -> Path:
        return self.folder / "checkpoints" / (stage.name + (f"+{stage.epochs_before}" if stage.epochs_before else ""))

    def result(self, stage: Stage) -> Path:
        return self.folder / "model.ckpt" if stage is self.stages[-1] else Path(f"{self.scratch(stage)}.ckpt")

    def set_aside_model(self) -> None:
        """The job was given more epochs, so its model becomes a stage's result."""
        if (model := self.result(self.stages[-1])).exists():
            self.scratch(self.stages[-2]).parent.mkdir(exist_ok=True)
            model.replace(self.result(self.stages[-2]))
        (self.folder / "scores.json").unlink(missing_ok=True)

    def __call__(self, device: str, signals: Signals) -> None:
        job, first = self.job, process_rank()[0] == 0
        job.announce()
        context = JobContext(job.plain, self.folder, self.sweep, self.stages[-1].name)
        with Loggers(job.config.logger, context) as loggers:
            for place, stage in enumerate(self.stages):
                if not from_first(self.result(stage).exists()):
                    self._obtain(stage, self.stages[:place], loggers, signals)
                signals.deferring = False
                if number := from_first(signals.received):
                    raise Stopped(number)
            model, scores = self.result(self.stages[-1]), self._score(device)
            if first:
                if scores:
                    write_json(self.folder / "scores.json", scores)
                    show(scores)
                loggers.log_results(model, scores, job.data)
                log.info("Trained: %s", model)

    def _obtain(self, stage: Stage, earlier: list[Stage], loggers: Loggers, signals: Signals) -> None:
        """Train the stage, unless a checkpoint stands in for it or another job has trained it."""
        shared = self.shared / f"{self.job.shared_name(stage)}.ckpt" if stage.share and not stage.reuse else None
        source, first = locate(stage.reuse) if stage.reuse else shared, process_rank()[0] == 0
        with holding(Path(f"{shared}.lock")) if shared else ExitStack():
            if source and from_first(source.exists()):
                log.info("Stage %s: using %s", stage.name, source)
                if first:
                    _copy(source, self.result(stage))
            else:
                self._fit(stage, [] if stage.share else [*map(self.result, earlier)], loggers, signals)
                if first and shared and not self.record.get("accepted_changes"):
                    _copy(self.result(stage), shared)
        from_first()

    def _fit(self, stage: Stage, earlier: list[Path], loggers: Loggers, signals: Signals) -> None:
        job, settings = self.job, stage.settings
        torch.manual_seed(settings.seed)
        network = build_network(**job.network_spec(stage))
        loaded, trained = start_from(network, self.init, earlier)
        freeze = settings.train.freeze
        task = stage.task(network, loaded_parts(network, loaded) if freeze is True else freeze or [])
        data = stage.data(job.data, job.mix(stage), job.config.data.get("edges"))
        cap = settings.trainer["max_steps"] if settings.trainer["max_steps"] > 0 else math.inf
        checkpoints = Checkpoints(self.scratch(stage), settings.train.keep == "best", cap, signals)
        callbacks = [*stage.callbacks(job.has_dev(stage)), *loggers.callbacks(stage.name)]
        trainer = make_trainer(
            settings.trainer | {"max_steps": -1},
            [_Reseed(settings.seed, stage.number), *callbacks, checkpoints],
            loggers.of(stage.name),
            max_epochs=settings.train.epochs,
            default_root_dir=self.folder,
        )
        epoch_steps = data.steps_per_epoch(trainer.world_size * trainer.accumulate_grad_batches)
        task.config, task.trained = job.plain, trained
        task.first_step, task.max_steps = int(min(stage.epochs_before * epoch_steps, cap)), cap
        resumed = from_first(checkpoints.last.exists())
        log.info("Stage %s%s", stage.name, ", resumed from its last checkpoint" if resumed else "")
        trainer.fit(task, data, ckpt_path=checkpoints.last if resumed else None)
        if trainer.is_global_zero:
            checkpoints.kept.replace(self.result(stage))
            shutil.rmtree(self.scratch(stage))

    def _score(self, device: str) -> dict[str, Any] | None:
        """With the scores of `init` on the same videos, under `before`."""
        config, data = self.job.config, self.job.data
        if not config.score_on:
            return None
        if not getattr(data, config.score_on):
            log.warning("There are no %s videos, so the model is not scored.", config.score_on)
            return None
        options: Any = {"device": device, "precision": scoring_precision(config.trainer), "trust_code": True}
        flow = self.stages[-1].settings.flow
        scores = evaluate(data, self.folder / "model.ckpt", config.score_on, flow, self.folder / "masks", **options)
        if config.init:
            made, videos = self.job.provenance(), [video.name for video in getattr(data, config.score_on)]
            start = fingerprint([made["code"], made["data"], config.init, config.data, videos, flow, options])
            if start not in _starts or process_rank()[1] > 1:  # several processes must all take part
                before = evaluate(data, config.init, config.score_on, flow, refine="none", **options)
                _starts[start] = {key: before[key] for key in ("J_mean", "F_mean", "JF_mean", "sequences")}
            scores["before"] = _starts[start]
        return scores


class _Reseed(Callback):
    """Makes dropout a function of the step, so that resuming stays exact."""

    def __init__(self, *seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(self, trainer: Trainer, task: LightningModule, batch: Any, index: int) -> None:
        torch.manual_seed(hash((*self.seed, trainer.current_epoch, index, trainer.global_rank)))


def _copy(source: Path, target: Path) -> None:
    with atomic(target, durable=True) as partial:
        shutil.copyfile(source, partial)
