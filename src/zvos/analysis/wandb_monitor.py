"""`logger=wandb`: one W&B run for each job, across its stages and restarts."""

import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import wandb
from lightning.pytorch.loggers import Logger

from zvos.analysis import figures
from zvos.analysis.attention import inspect
from zvos.data.catalog import open_data
from zvos.flow import open_flow
from zvos.images import read_frame, read_mask
from zvos.inference.overlay import draw
from zvos.metrics.protocols import MEASURES
from zvos.tasks.monitor import Monitor

PANELS = 4  # sequences that get pictures: those with the lowest J&F


class StageLogger(Logger):
    """Logs a stage's metrics against its own steps. All stages but the last get their name as a prefix."""

    name, version = "wandb", ""

    def __init__(self, run: Any, prefix: str) -> None:
        self.run, self.prefix = run, prefix
        run.define_metric(f"{prefix}*", step_metric=f"{prefix}step")

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.run.log({self.prefix + key: value for key, value in {**metrics, "step": step}.items()})

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        pass  # the run has the whole config


def flat_config(config: dict[str, Any]) -> dict[str, Any]:
    """The toggles under their own names, for parallel coordinates, and the rest as `section.key`."""
    flat = {key: config[key] for key in ("row", "seed")} | {k: v for k, v in config["model"].items() if k != "name"}
    flat |= {"model": config["model"]["name"], "backbone": config["backbone"]["name"].split(".")[0]}
    flat |= {"data": config["data"]["dataset"], "flow": config["flow"]["kind"]}
    for section in ("inputs", "train", "optimizer", "augment", "trainer"):
        flat |= {f"{section}.{key}": value for key, value in config[section].items()}
    return flat


class WandbMonitor(Monitor):
    def __init__(self, config: dict[str, Any], folder: Path) -> None:
        super().__init__(config, folder)
        settings, identity = config["logger"], folder / "wandb-id"
        if not identity.exists():
            identity.write_text(uuid.uuid4().hex[:12])
        self.run = wandb.init(
            project=settings["project"],
            entity=settings["entity"],
            group=settings["group"],
            name=folder.name,
            id=identity.read_text(),
            resume=None if settings["offline"] else "allow",
            mode="offline" if settings["offline"] else None,
            dir=folder,
            config=flat_config(config) | {"label": folder.name.rpartition(",seed=")[0] or folder.name},
            reinit="create_new",
        )

    def loggers(self, stage: str) -> list[Logger]:
        last = [name for name, changes in self.config["stages"].items() if changes is not None][-1]
        return [StageLogger(self.run, "" if stage == last else f"{stage}/")]

    def results(self, checkpoint: Path, scores: dict[str, Any] | None) -> None:
        if self.config["logger"]["checkpoints"]:
            self.run.log_artifact(str(checkpoint), name=f"model-{self.run.id}", type="model")
        if not scores:
            return
        self.run.summary.update({key: scores[key] for key in (*MEASURES, "parameters", "split")})
        rows = [[name, *(row[measure] for measure in MEASURES)] for name, row in scores["sequences"].items()]
        self.run.log({"sequences": wandb.Table(["sequence", *MEASURES], rows), **self._panels(checkpoint, scores)})

    def _panels(self, checkpoint: Path, scores: dict[str, Any]) -> dict[str, list[Any]]:
        videos = getattr(open_data(**self.config["data"]), scores["split"])
        panels: dict[str, list[Any]] = {"masks": [], "attention": [], "boundaries": []}
        for video in sorted(videos, key=lambda video: scores["sequences"][video.name]["JF_mean"])[:PANELS]:
            index = sorted(video.labels)[len(video.labels) // 2]
            mask = read_mask(self.folder / "masks" / video.name / f"{Path(video.frames[index]).stem}.png")
            view = inspect(checkpoint, video, index, flow=open_flow(**self.config["flow"]))
            pictures = {
                "masks": draw(read_frame(video.frames[index]), mask),
                "attention": figures.attention(view),
                "boundaries": figures.boundaries(view) if view.names("bar.") else None,
            }
            for key, picture in pictures.items():
                if picture is not None:
                    panels[key].append(wandb.Image(picture, caption=f"{video.name}, frame {index}"))
        return {key: pictures for key, pictures in panels.items() if pictures}

    def close(self, failed: bool) -> None:
        self.run.finish(exit_code=int(failed))
