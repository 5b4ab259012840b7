"""`zvos score`: any method's masks against annotations."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from zvos.cli.output import write_utf8
from zvos.errors import ZvosError

if TYPE_CHECKING:
    from zvos.structures import DataSet

ENCODINGS = "nonzero, ids, 0-255, 0-100, logits, on-white..."


class Protocol(StrEnum):
    davis16 = "davis16"
    fbms = "fbms"
    youtube_objects = "youtube-objects"


def score(
    predictions: Annotated[Path, typer.Argument(help="A folder of <sequence>/<frame>.png.")],
    annotations: Annotated[Path, typer.Argument(help="A folder of <sequence>/<frame>.png, or a data set's folder.")],
    protocol: Annotated[
        Protocol | None, typer.Option(help="Which frames count. By default davis16, or the data set's own.")
    ] = None,
    json: Annotated[Path | None, typer.Option(help="Also write the scores to this file.")] = None,
    temporal: Annotated[bool, typer.Option("--temporal", help="Also measure temporal stability T.")] = False,
    saliency: Annotated[bool, typer.Option("--saliency", help="Also measure MAE, maximum F, S and E.")] = False,
    partial: Annotated[
        bool, typer.Option("--partial", help="Score the predicted sequences, even if they are not a whole split.")
    ] = False,
    encoding: Annotated[str | None, typer.Option(help=f"How to read the predictions: {ENCODINGS}")] = None,
    label_encoding: Annotated[str | None, typer.Option(help="How to read the annotations.")] = None,
) -> None:
    """Score masks: J and F for each sequence, and their means."""
    from dataclasses import replace

    from zvos.data.sets.annotations import open_annotations
    from zvos.data.sets.folder import video_folders
    from zvos.data.sets.index import images_in
    from zvos.files import write_json
    from zvos.hardware import keep_freed_memory
    from zvos.metrics.table import print_scores
    from zvos.overlap import score_marks
    from zvos.reports.predictions import count_sequences, open_predictions

    write_utf8()
    keep_freed_memory()
    if not predictions.is_dir():
        raise ZvosError(f"{predictions} is not a folder")
    if json and json.is_dir():
        raise ZvosError(f"--json takes a file's name, and {json} is a folder")
    folders = video_folders(predictions)
    data = open_annotations(annotations, folders, label_encoding, "--label-encoding {}")
    alone = images_in(predictions) or images_in(predictions / "masks")
    if len(data.test) == 1 and data.test[0].name not in folders and alone:
        folders = {data.test[0].name: predictions}  # one sequence, with no folder of its own
    split, chosen = _select(data, folders, predictions, annotations, partial)
    chosen = replace(chosen, protocol=str(protocol or data.protocol))

    saved = open_predictions(predictions, folders, chosen, encoding, "--encoding {}")
    about = {
        "data": data.name,
        "split": split,
        "annotations": data.layout,
        "encoding": str(saved.masks.reader.encoding),
    }
    summary = saved.measure(temporal=temporal, saliency=saliency) | about | {"marks": score_marks(None, chosen, "test")}
    if temporal and summary["T_mean"] is None:
        typer.echo("T is undefined: no two consecutive scored frames both show an object.", err=True)
    title = f"{count_sequences(len(chosen.test))}, {summary['frames']} frames, {chosen.protocol} protocol"
    print_scores(summary, title)
    if json:
        write_json(json, summary)


def _select(
    data: DataSet, folders: dict[str, Path], predictions: Path, annotations: Path, partial: bool
) -> tuple[str, DataSet]:
    """The split's name, and a set whose test is the videos to score. Any left out are named, or are an error."""
    from dataclasses import replace

    from zvos.data.sets.annotations import choose_splits
    from zvos.video.source_frame import list_some

    annotated = {video.name: video for video in data.train + data.dev + data.test}
    if not annotated.keys() & folders:
        raise ZvosError(
            f"No folder in {predictions} is named after a sequence in {annotations} ({list_some(list(annotated), 5)}). "
            "Expected <sequence>/<frame>.png."
        )
    splits = choose_splits(data, folders, every=partial)
    whole = [video for split in splits for video in getattr(data, split)]
    if (missing := [str(predictions / video.name) for video in whole if video.name not in folders]) and not partial:
        raise ZvosError(
            f"{len(missing)} of {len(whole)} sequences have no masks: {list_some(missing, 5)}. "
            "Add them, or pass --partial to score the rest."
        )
    videos, name = {video.name: video for video in whole if video.name in folders}, " and ".join(splits)
    if len(videos) < len(annotated):
        what = "only the predicted sequences" if partial else f"the {name} split"
        typer.echo(f"Scoring {what}: {len(videos)} of {len(annotated)} annotated.", err=True)
    if unused := [folder for folder in folders if folder not in videos]:
        typer.echo(f"Not scored, being in another split or without annotations: {list_some(unused, 5)}", err=True)
    absent = len(missing) + sum(data.absent.get(split, 0) for split in splits)
    return name, replace(data, train=(), dev=(), test=tuple(videos.values()), unsplit=False, absent={"test": absent})
