"""Scores a checkpoint on a data set."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule

from zvos.data.module import indices_loader
from zvos.errors import ZvosError
from zvos.flow import open_flow
from zvos.images import read_mask
from zvos.checkpoint import read_weights
from zvos.inference.predictor import Predictor
from zvos.inference.segmenter import Segmenter
from zvos.metrics.protocols import scored
from zvos.metrics.table import print_scores
from zvos.metrics.temporal import counted, sequence_stability, with_stability
from zvos.structures import DataSet
from zvos.tasks.processes import Config, device_type, make_trainer, share
from zvos.tasks.scoring import Scorer

log = logging.getLogger(__name__)


class Evaluation(LightningModule):
    """Shares the videos out among the trainer's processes."""

    def __init__(self, scorer: Scorer, predictor: Predictor) -> None:
        super().__init__()
        self.scorer, self.predictor = scorer, predictor

    def test_step(self, number: int) -> None:
        self.scorer.add(number, self.predictor)

    def on_test_epoch_end(self) -> None:
        self.result = self.scorer.result()


def evaluate(
    data: DataSet,
    flow: Config | None,
    trainer: Config,
    checkpoint: str | Path,
    split: str = "test",
    masks: Path | None = None,
    temporal: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """The scores, with what they were measured on. `flow=None` makes it as in training; `options` are `Segmenter`'s."""
    if split not in ("train", "dev", "test") or not (videos := getattr(data, split)):
        raise ZvosError(
            f"{data.name} has no {split!r} videos here ({data.layout}). The splits are train, dev and test."
        )
    device = f"cuda:{torch.cuda.current_device()}" if device_type(trainer) == "cuda" else "cpu"
    precision = {"auto": "auto", "bf16-mixed": "bf16"}.get(trainer["precision"], "fp32")
    segmenter = Segmenter(checkpoint, device=device, precision=precision, **options)
    trained_on, directions = segmenter.blueprint.flow, segmenter.blueprint.directions
    if not flow and trained_on["kind"] == "files":
        raise ZvosError("This checkpoint was trained on precomputed flow: give flow=files, or flow=dis")
    source = open_flow(**flow or trained_on)
    with tempfile.TemporaryDirectory() as scratch:
        masks = masks or (Path(scratch) if temporal else None)
        refiner = None if segmenter.refine == "none" else segmenter.refiner
        scorer = Scorer(videos, data.protocol, source, directions, refiner=refiner, masks=masks)
        task = Evaluation(scorer, segmenter.predictor(sum(len(video.labels) for video in videos)))
        make_trainer(trainer, precision="32-true", inference_mode=False).test(
            task, indices_loader(len(videos)), verbose=False
        )
        share()
        result = task.result
        if temporal and masks:
            stable = counted([video.name for video in videos])
            files = {
                video.name: [
                    masks / video.name / f"{Path(video.frames[i]).stem}.png" for i in scored(data.protocol, video)
                ]
                for video in videos
            }
            result = with_stability(result, {name: sequence_stability(map(read_mask, files[name])) for name in stable})
    notes = []
    if directions and source.settings != trained_on:
        notes.append(
            f"Evaluated on other flow ({_words(source.settings)}) than it was trained on ({_words(trained_on)})."
        )
    weights = read_weights(segmenter.path)
    return {
        "checkpoint": str(checkpoint),
        "data": data.name,
        "layout": data.layout,
        "split": split,
        "refine": segmenter.refine,
        "flip": segmenter.flip,
        "flow": source.settings,
        "notes": notes,
        "device": torch.cuda.get_device_name() if device != "cpu" else "CPU",
        "parameters": sum(v.numel() for k, v in weights.items() if "running_" not in k and "num_batches" not in k),
        **result,
    }


def _words(settings: Config) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def show(scores: dict[str, Any]) -> None:
    refined = "" if scores["refine"] == "none" else f", with {scores['refine']}"
    print_scores(scores, f"{scores['data']}, {scores['split']}{refined}")
    if raw := scores.get("raw"):
        print(f"Without {scores['refine']}: J {raw['J_mean']:.1f}, F {raw['F_mean']:.1f}, J&F {raw['JF_mean']:.1f}")
    for note in scores["notes"]:
        print(note)
