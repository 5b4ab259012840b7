"""Scores a checkpoint on a data set."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from zvos.checkpoint import read_weights
from zvos.errors import ZvosError
from zvos.flow import open_flow
from zvos.hardware import process_rank
from zvos.images import read_frame
from zvos.inference.bars import has_bars
from zvos.inference.segmenter import Segmenter
from zvos.metrics.table import print_scores
from zvos.metrics.temporal import counted
from zvos.overlap import score_marks
from zvos.parts import Spec
from zvos.structures import DataSet, Frame, Video
from zvos.tasks.scoring import Scorer


def evaluate(
    data: DataSet,
    checkpoint: str | Path,
    split: str = "test",
    flow: Spec | None = None,
    masks: Path | None = None,
    temporal: bool = False,
    saliency: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """The scores, with what they were measured on. A job's processes share the videos out.

    `flow=None` makes it as in training, and `options` are those of `zvos.load`.
    """
    if split not in ("train", "dev", "test") or not (videos := getattr(data, split)):
        raise ZvosError(
            f"{data.name} has no {split!r} videos here ({data.layout}). The splits are train, dev and test."
        )
    segmenter = Segmenter(checkpoint, **options)
    blueprint, names, (rank, world) = segmenter.blueprint, [video.name for video in videos], process_rank()
    if not flow and blueprint.flow["kind"] == "files":
        raise ZvosError("This checkpoint was trained on precomputed flow: give flow=files, or flow=dis")
    source = open_flow(**flow or blueprint.flow, device=segmenter.device)
    refiner = None if segmenter.refine == "none" else segmenter.refiner
    stable = counted(names) if temporal else ()
    scorer = Scorer(source, blueprint.directions, refiner, masks, stable, saliency, data.protocol)
    predictor = segmenter.predictor(sum(len(video.labels) for video in videos))
    for video in videos[rank::world]:
        # The data set's flow is that of whole frames, so a picture between bars has its own estimated.
        crop = segmenter.bars == "crop" and source.settings == blueprint.flow and has_bars(_frames(video))
        scorer.add(video, predictor, made=segmenter.predict(_frames(video), predictor) if crop else None)
    notes = []
    if blueprint.directions and source.settings != blueprint.flow:
        notes.append(
            f"Evaluated on other flow ({_words(source.settings)}) than it was trained on ({_words(blueprint.flow)})."
        )
    weights = read_weights(segmenter.path)
    return {
        "checkpoint": str(checkpoint),
        "data": data.name,
        "layout": data.layout,
        "split": split,
        "refine": segmenter.refine,
        "flip": segmenter.flip,
        "whole": segmenter.whole,
        "flow": source.settings,
        "notes": notes,
        "marks": score_marks(blueprint, data, split),
        "device": "CPU" if segmenter.device == "cpu" else torch.cuda.get_device_name(segmenter.device),
        "parameters": sum(v.numel() for k, v in weights.items() if "running_" not in k and "num_batches" not in k),
        **scorer.result(names),
    }


def _frames(video: Video) -> Iterator[Frame]:
    return map(read_frame, video.frames)


def _words(settings: Spec) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def show(scores: dict[str, Any]) -> None:
    refined = "" if scores["refine"] == "none" else f", with {scores['refine']}"
    print_scores(scores, f"{scores['data']}, {scores['split']}{refined}")
    for title, other in ((f"Without {scores['refine']}", scores.get("raw")), ("Before training", scores.get("before"))):
        if other:
            print(f"{title}: J {other['J_mean']:.1f}, F {other['F_mean']:.1f}, J&F {other['JF_mean']:.1f}")
    for note in scores["notes"]:
        print(note)
