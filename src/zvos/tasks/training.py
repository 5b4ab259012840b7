"""One training job: its stages in turn, then its scores. Running it again does only what is missing.

The job's folder:

    job.json                     status, error and resolved config
    checkpoints/<stage>/         last.ckpt and kept.ckpt, while the stage trains
    checkpoints/<stage>.ckpt     a finished stage
    model.ckpt                   the finished last stage
    logs/<stage>/version_N/      metrics.csv, one for each time that the stage was started
    scores.json, masks/          the scores of model.ckpt, and its masks
"""

import logging
import shutil
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock
from lightning.pytorch.loggers import CSVLogger

from zvos.data.catalog import open_data
from zvos.data.module import process_rank
from zvos.errors import ZvosError
from zvos.files import atomic, write_json
from zvos.checkpoint import locate, read_weights
from zvos.structures import DataSet
from zvos.tasks.checkpoints import Checkpoints
from zvos.tasks.evaluation import evaluate, show
from zvos.tasks.monitor import Monitor
from zvos.tasks.processes import Config, make_trainer, share
from zvos.tasks.recipe import Stage, plan
from zvos.tasks.record import read_job, recorded

log = logging.getLogger(__name__)


def train(config: Config, folder: Path, streams: Path, monitor_type: type[Monitor]) -> None:
    """Run the job in this process. `streams` is where jobs share RTNet's pre-trained streams."""
    first = process_rank()[0] == 0
    if share(read_job(folder).get("status")) == "finished":
        log.info("Already finished: %s. To train it again, remove the folder or give name=NEW.", folder)
        return
    with recorded(config, folder, monitor_type) if first else ExitStack() as given:
        monitor = given if isinstance(given, Monitor) else Monitor(config, folder)
        data, stages, done = open_data(**config["data"]), plan(config), list[Path]()
        _announce(config, data)
        for number, stage in enumerate(stages):
            result = folder / ("model.ckpt" if stage is stages[-1] else f"checkpoints/{stage.name}.ckpt")
            shared = streams / f"{stage.key(data)}.ckpt" if stage.independent and not stage.reuse else None
            with FileLock(f"{shared}.lock") if shared and first else ExitStack():
                source = locate(stage.reuse) if stage.reuse else shared
                if first and source and source.exists() and not result.exists():
                    log.info("Stage %s: using %s", stage.name, source)
                    _copy(source, result)
                if not share(result.exists()):
                    _fit(stage, number, data, [] if stage.independent else done, folder, result, config, monitor)
                if first and shared and not shared.exists():
                    _copy(result, shared)
            done.append(result)
        scores = None
        if (split := config["score_on"]) and getattr(data, split):
            settings = {"checkpoint": result, "split": split, "masks": folder / "masks"}
            scores = evaluate(data, config["flow"], config["trainer"], **settings)
        if first:
            if scores:
                write_json(folder / "scores.json", scores)
                show(scores)
            monitor.results(result, scores)
            log.info("Trained: %s", result)


def _announce(config: Config, data: DataSet) -> None:
    log.info(
        "Data: %s; %d train, %d development and %d test videos",
        data.layout,
        *map(len, (data.train, data.dev, data.test)),
    )
    if not data.dev and not config["train"]["use_dev"]:
        log.warning("There are no development sequences, so each stage keeps its last weights.")
    for name, entry in config["mix"].items():
        if not entry["root"] and entry["weight"] != 0 and data.name != "generated":
            log.warning(
                "This recipe also uses %s. Without mix.%s.root=DIR, it trains on %s alone.", name, name, data.name
            )


def _fit(
    stage: Stage,
    number: int,
    data: DataSet,
    done: list[Path],
    folder: Path,
    result: Path,
    config: Config,
    monitor: Monitor,
) -> None:
    task, module, steps = stage.build(data, 0 if stage.independent else number, config)
    for earlier in done:
        try:
            unknown = task.network.load_state_dict(read_weights(earlier), strict=False).unexpected_keys
        except RuntimeError as error:
            unknown = [str(error).splitlines()[1].strip()]
        if unknown:
            raise ZvosError(f"{earlier} does not fit this job's network: {unknown[0]}")
    scratch = folder / "checkpoints" / stage.name
    checkpoints = Checkpoints(scratch, stage.config["train"]["keep"] == "best")
    resumed = share(checkpoints.last.exists())
    log.info("Stage %s: %d steps%s", stage.name, steps, ", resumed from its last checkpoint" * resumed)
    trainer = make_trainer(
        stage.config["trainer"],
        [checkpoints],
        logger=[CSVLogger(folder / "logs", stage.name), *monitor.loggers(stage.name)],
        max_steps=steps,
        max_epochs=-1,
        reload_dataloaders_every_n_epochs=1,
        limit_val_batches=None if module.dev else 0,
    )
    trainer.fit(task, module, ckpt_path=checkpoints.last if resumed else None)
    if trainer.global_step < steps:
        raise ZvosError(f"Stopped at step {trainer.global_step} of {steps}. Run the command again to go on.")
    if trainer.is_global_zero:
        checkpoints.kept.replace(result)
        shutil.rmtree(scratch)
    share()


def _copy(source: Path, target: Path) -> None:
    with atomic(target, durable=True) as partial:
        shutil.copyfile(source, partial)
