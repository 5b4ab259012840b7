"""`zvos data`: checking and downloading data sets."""

from pathlib import Path
from typing import Annotated

import typer

from zvos.cli.output import write_utf8
from zvos.cli.score import ENCODINGS
from zvos.errors import ZvosError

app = typer.Typer(description="Check, download and prepare data sets.", no_args_is_help=True)


@app.command()
def check(
    root: Annotated[Path, typer.Argument(help="The set's folder, or its parent.")],
    dataset: Annotated[str, typer.Option(help="The reader, such as davis16, fbms or folder.")] = "auto",
    option: Annotated[
        list[str] | None, typer.Option(help="An option of the reader, such as year=2016. May be repeated.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help=f"How to read the labels: {ENCODINGS}")] = None,
) -> None:
    """Say what a folder holds, and name each missing, unreadable or mismatched file."""
    from rich.console import Console
    from rich.progress import track

    from zvos.data.check import check_videos
    from zvos.data.sets import index_set, read_labels
    from zvos.data.sets.labels import SPLITS, encoding_of

    write_utf8()
    options = _options(option or [])
    named = options.pop("encoding", encoding)
    data, index = index_set(dataset, root, **options)
    typer.echo(f"{data.name} in {index.root}\nLayout: {data.layout}\nProtocol: {data.protocol}")
    data = read_labels(data, index, named, "--encoding {}")
    typer.echo(f"Encoding: {encoding_of(data) or 'as the set defines it'}")

    distinct = {video.name: video for video in data.train + data.dev + data.test}
    results = check_videos(list(distinct.values()), reduced_masks=data.protocol == "youtube-objects")
    console = Console(stderr=True)
    shown = track(results, "Reading", len(distinct), console=console, transient=True, disable=not console.is_terminal)
    checked = dict(zip(distinct, shown, strict=True))
    for split in ("test",) if data.unsplit else SPLITS:
        videos = getattr(data, split)
        frames, labels = sum(len(video.frames) for video in videos), sum(len(video.labels) for video in videos)
        share = _share([share for video in videos for share in checked[video.name].shares])
        name = "all" if data.unsplit else split
        typer.echo(f"{name}: {len(videos)} sequences, {frames} frames, {labels} labels{share}")
    for name, (_, shares) in checked.items():
        if len(shares) > 1 and (max(shares) == 0 or min(shares) > 0.5):
            index.notes.append(f"The labels of {name} are all {'mostly object' if shares[0] else 'empty'}")
    for note in index.notes:
        typer.echo(f"note: {note}")
    faults = index.faults + [fault for found in checked.values() for fault in found.faults]
    for fault in faults:
        typer.echo(f"fault: {fault}")
    if faults:
        raise ZvosError(f"{index.root} has {len(faults)} {'fault' if len(faults) == 1 else 'faults'}, listed above")
    typer.echo("No faults.")


@app.command()
def download(
    name: Annotated[
        str, typer.Argument(help="davis16, davis17, duts, fbms, segtrack, visal, youtube_vos or youtube_objects.")
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The set is unpacked into DIR/NAME.")],
) -> None:
    """Download and unpack a data set, or print the steps for one that has no direct address."""
    from zvos.data import download as sources

    if steps := sources.STEPS.get(name):
        typer.echo(f"{name} has no direct address. To get it:")
        for number, step in enumerate((*steps, 'Run: zvos data check "{folder}"'), start=1):
            typer.echo(f"{number}. {step.format(folder=folder / name)}")
    else:
        typer.echo(f"Unpacked. Use it with: data={name} data.root={sources.download(name, folder)}")


def _share(shares: list[float]) -> str:
    if not shares:
        return ""
    spread = f"{min(shares):.1%} to {max(shares):.1%}; {shares.count(0)} empty"
    return f"; the object covers {sum(shares) / len(shares):.1%} of a frame ({spread})"


def _options(pairs: list[str]) -> dict[str, object]:
    """Values are read as on Hydra's command line."""
    from omegaconf import OmegaConf

    if malformed := [pair for pair in pairs if "=" not in pair]:
        raise ZvosError(f"--option takes NAME=VALUE, not {malformed[0]!r}")
    return {str(name): value for name, value in OmegaConf.from_dotlist(pairs).items()}
