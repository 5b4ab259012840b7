"""`logger=wandb`: one W&B run for each job, across its stages and restarts."""

import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import wandb
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.utilities import rank_zero_only

from zvos.analysis.attention import inspect
from zvos.flow import open_flow
from zvos.hardware import process_rank
from zvos.metrics.protocols import MEASURES
from zvos.parts import TARGET
from zvos.records import flatten
from zvos.structures import DataSet
from zvos.tracking.loggers import JobContext
from zvos.tracking.panels import VIDEOS, log_panels


def flat_config(config: dict[str, Any]) -> dict[str, Any]:
    """The toggles under their own names, for parallel coordinates, and the rest as `section.key`."""

    def named(section: str, key: str) -> str:
        return config[section].get(TARGET) or config[section].get(key)

    flat = flatten({key: value for key, value in config["model"].items() if key not in ("name", "pickled", TARGET)})
    flat |= {"row": config["row"], "seed": config["seed"], "init": config["init"], "model": named("model", "name")}
    flat |= {"backbone": config["backbone"].get(TARGET) or str(config["backbone"].get("name")).split(".")[0]}
    flat |= {"data": named("data", "dataset"), "flow": named("flow", "kind")}
    return flat | flatten({key: config[key] for key in ("inputs", "train", "optimizer", "loss", "augment", "trainer")})


class JobLogger(WandbLogger):
    """Logs a stage's metrics against its own steps. All stages but the last get their name as a prefix."""

    def __init__(
        self, job: JobContext, name: str, project: str, entity: str | None, offline: bool, checkpoints: bool
    ) -> None:
        self.job, self.uploads, self.stage = job, checkpoints, "" if name == job.last_stage else f"{name}/"
        run = None
        if process_rank()[0] == 0:
            if not (identity := job.folder / "wandb-id").exists():
                identity.write_text(uuid.uuid4().hex[:12])
            run = wandb.init(
                project=project,
                entity=entity,
                group=job.sweep,
                name=job.folder.name,
                id=identity.read_text(),
                resume="allow",
                mode="offline" if offline else None,
                dir=job.folder,
                config=flat_config(job.config) | {"label": job.folder.name.rpartition(",seed=")[0] or job.folder.name},
                reinit="return_previous",  # an earlier stage's
            )
            run.define_metric(f"{self.stage}*", step_metric=f"{self.stage}step")
        super().__init__(save_dir=job.folder, experiment=run)

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        row = {**metrics, **({} if step is None else {"step": step})}
        self.experiment.log({self.stage + key: value for key, value in row.items()})

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        pass  # the run has the whole config

    def log_results(self, checkpoint: Path, scores: dict[str, Any] | None, data: DataSet) -> None:
        run = self.experiment
        if self.uploads:
            run.log_artifact(str(checkpoint), name=f"model-{run.id}", type="model")
        if not scores:
            return
        run.summary.update({key: scores[key] for key in (*MEASURES, "parameters", "split", "marks")})
        rows = [[name, *(row[measure] for measure in MEASURES)] for name, row in scores["sequences"].items()]
        self.log_table("sequences", ["sequence", *MEASURES], rows)
        worst = sorted(getattr(data, scores["split"]), key=lambda video: scores["sequences"][video.name]["JF_mean"])
        flow = open_flow(**self.job.config["flow"])
        log_panels([self], worst[:VIDEOS], lambda video, t: inspect(checkpoint, video, t, flow=flow, trust_code=True))

    @rank_zero_only
    def finish(self, failed: bool) -> None:
        self.experiment.finish(exit_code=int(failed))
