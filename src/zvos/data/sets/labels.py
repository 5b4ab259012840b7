"""How a set's labels are read, and whether they show anything to learn or to score."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from zvos.errors import ZvosError
from zvos.images import read_mask
from zvos.masks.reader import MaskReader, choose_reader, spread
from zvos.structures import DataSet, Label, Video

SPLITS = ("train", "dev", "test")


def decide_labels(data: DataSet, root: Path, named: object, option: str, usual: str | None = None) -> DataSet:
    """`data` with one reader for all its labels, but for those that the set itself defines, as FBMS does.

    See `choose_reader` for `named`, `option` and `usual`.
    """

    def is_open(label: Label) -> bool:
        return named is not None or label.decode is read_mask

    videos = data.train + data.dev + data.test
    files = [[file for label in video.labels.values() if is_open(label) for file in label.files] for video in videos]
    reader = choose_reader(files, named, what=f"The labels in {root}", option=option, usual=usual)

    def decided(video: Video) -> Video:
        labels = {i: Label(label.files, reader) if is_open(label) else label for i, label in video.labels.items()}
        return Video(video.name, video.frames, labels, video.group)

    train, dev, test = (tuple(map(decided, getattr(data, split))) for split in SPLITS)
    merged = ", any objects merged" if reader.several and "merged" not in data.layout else ""
    return replace(data, layout=data.layout + merged, train=train, dev=dev, test=test)


def encoding_of(data: DataSet) -> str:
    """The name of the labels' encoding; empty where the set defines them itself."""
    label = next((label for video in data.train + data.dev + data.test for label in video.labels.values()), None)
    return str(label.decode.encoding) if label and isinstance(label.decode, MaskReader) else ""


def blank_splits(data: DataSet, root: Path, option: str) -> Iterator[str]:
    """A fault for each split whose labels are all empty or full. The first label that is neither ends the search."""
    for split in ("test",) if data.unsplit else SPLITS:
        if state := _blank(getattr(data, split)):
            where = root if data.unsplit else f"the {split} split of {root}"
            read = f", read as {encoding}" if (encoding := encoding_of(data)) else ""
            yield (
                f"Every label in {where} is {state}{read}. Export them again, "
                f"or say how they are encoded with {option.format('NAME')}"
            )


def _blank(videos: Sequence[Video]) -> str:
    states = set()
    for label in spread(list(video.labels.values()) for video in videos):
        try:
            mask = label.read()
        except (ZvosError, ValueError):
            continue  # whatever needs the file names it
        if mask.any() and not mask.all():
            return ""
        states.add("full" if mask.any() else "empty")
    return " or ".join(sorted(states))
