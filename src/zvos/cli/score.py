"""`zvos score`: any method's masks against annotations."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from zvos.errors import ZvosError

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from zvos.metrics.protocols import Summary
    from zvos.metrics.saved import SavedMasks
    from zvos.structures import DataSet, Video


T = TypeVar("T")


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
    partial: Annotated[
        bool, typer.Option("--partial", help="Score the predicted sequences, even if they are not a whole split.")
    ] = False,
) -> None:
    """Score masks: J and F for each sequence, and their means."""
    from zvos.data.sets.annotations import find_masks, open_annotations
    from zvos.data.sets.folder import video_folders
    from zvos.data.sets.index import images_in
    from zvos.files import write_json
    from zvos.metrics.protocols import scored
    from zvos.metrics.saved import SavedMasks
    from zvos.metrics.table import print_scores

    if not predictions.is_dir():
        raise ZvosError(f"{predictions} is not a folder")
    if json and json.is_dir():
        raise ZvosError(f"--json takes a file's name, and {json} is a folder")
    folders = video_folders(predictions)
    data = open_annotations(annotations, folders)
    if len(data.test) == 1 and data.test[0].name not in folders and images_in(predictions):
        folders = {data.test[0].name: predictions}  # one sequence, with no folder of its own
    videos = _select(data, folders, predictions, annotations, partial)

    rules = str(protocol or data.protocol)
    saved = [SavedMasks(v, find_masks(folders[v.name], v, scored(rules, v)), rules) for v in videos]
    summary = _measure(saved, rules, temporal) | {"annotations": data.layout}
    print_scores(summary, f"{len(videos)} sequences, {summary['frames']} frames, {rules} protocol")
    if json:
        write_json(json, summary)


def _select(
    data: DataSet, folders: dict[str, Path], predictions: Path, annotations: Path, partial: bool
) -> Sequence[Video]:
    """The videos to score. Any that are left out are named, or are an error."""
    from zvos.data.sets.annotations import choose_split

    annotated = {video.name: video for video in data.train + data.dev + data.test}
    if not annotated.keys() & folders:
        raise ZvosError(
            f"No folder in {predictions} is named after a sequence in {annotations} ({_some(list(annotated))}). "
            "Expected <sequence>/<frame>.png."
        )
    split, videos = choose_split(data, folders)
    if partial:
        videos = tuple(video for name, video in annotated.items() if name in folders)
    elif missing := [str(predictions / video.name) for video in videos if video.name not in folders]:
        raise ZvosError(
            f"{len(missing)} of {len(videos)} sequences have no masks: {_some(missing)}. "
            "Add them, or pass --partial to score the rest."
        )
    names = {video.name for video in videos}
    if len(names) < len(annotated):
        what = "only the predicted sequences" if partial else f"the {split} split"
        typer.echo(f"Scoring {what}: {len(names)} of {len(annotated)} annotated.", err=True)
    if unused := [name for name in folders if name not in names]:
        typer.echo(f"Not scored, being in another split or without annotations: {_some(unused)}", err=True)
    return videos


def _measure(saved: Sequence[SavedMasks], protocol: str, temporal: bool) -> Summary:
    import os
    from concurrent.futures import ThreadPoolExecutor

    from rich.console import Console
    from rich.progress import track

    from zvos.metrics.protocols import summarize
    from zvos.metrics.saved import SavedMasks
    from zvos.metrics.temporal import counted, with_stability

    console = Console(stderr=True)
    by_name = {masks.video.name: masks for masks in saved}
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))  # decoding and morphology release the GIL

    def each(work: Callable[[SavedMasks], T], names: list[str], title: str) -> dict[str, T]:
        longest_first = sorted(names, key=lambda name: -len(by_name[name].files))
        jobs = {name: pool.submit(work, by_name[name]) for name in longest_first}
        for job in track(jobs.values(), title, console=console, transient=True, disable=not console.is_terminal):
            job.result()
        return {name: jobs[name].result() for name in names}

    try:
        groups = {name: masks.video.group for name, masks in by_name.items()}
        summary = summarize(each(SavedMasks.scores, list(by_name), "J and F"), protocol, groups)
        if temporal:
            summary = with_stability(summary, each(SavedMasks.stability, counted(list(by_name)), "T"))
            if summary["T_mean"] is None:
                typer.echo("T is undefined: no two consecutive scored frames both show an object.", err=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return summary


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
