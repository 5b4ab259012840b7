"""Annotations to score against: a data set's root, or a plain folder of masks for each sequence."""

from collections.abc import Collection, Sequence
from pathlib import Path

from zvos.data.sets import davis, open_set, recognise
from zvos.data.sets.folder import video_folders
from zvos.data.sets.index import count_absent, images_in, number, pair, stem
from zvos.data.sets.labels import SPLITS, blank_splits, decide_labels
from zvos.data.sets.youtube_objects import class_of
from zvos.errors import ZvosError
from zvos.structures import DataSet, Label, Video


def open_annotations(root: Path, predicted: Collection[str], encoding: object, option: str) -> DataSet:
    """A plain folder is all test, unless it holds DAVIS-16 sequences that were not `predicted`: then it is split.

    See `open_set` for `encoding` and `option`.
    """
    if not root.is_dir():
        raise ZvosError(f"{root} is not a folder")
    if recognise(root):
        return open_set("auto", root, encoding=encoding, option=option)
    tree = root / "480p" if (root / "480p").is_dir() else root
    videos = {}
    for name, folder in (video_folders(tree) or {tree.resolve().name: tree}).items():
        if files := images_in(folder):
            labels = {i: Label((file,)) for i, file in enumerate(files)}
            videos[name] = Video(name, tuple(files), labels, class_of(name))
    if not videos:
        raise ZvosError(f"There are no annotations in {root}. Expected <sequence>/<frame>.png, or a data set's folder.")
    splits = davis.official_splits(videos) if videos.keys() - predicted else None
    parts = {split: tuple(videos[n] for n in (splits or {"test": list(videos)}).get(split, ())) for split in SPLITS}
    absent = count_absent(davis.SPLITS, parts) if splits else {}
    data = DataSet("annotations", "Folders of masks", parts["train"], parts["dev"], parts["test"], absent=absent)
    data = decide_labels(data, root, encoding, option)
    if blank := next(blank_splits(data, root, option), None):
        raise ZvosError(blank)
    return data


def choose_splits(data: DataSet, predicted: Collection[str], *, every: bool = False) -> list[str]:
    """The splits that predictions are meant for: test if they touch it, else the others that they touch."""
    touched = [split for split in SPLITS if any(video.name in predicted for video in getattr(data, split))]
    return touched if touched and not data.unsplit and (every or "test" not in touched) else ["test"]


def find_masks(folder: Path, video: Video, indices: Collection[int]) -> dict[int, str]:
    """The file in `folder` for each of the frames at `indices`, paired by name."""
    files = images_in(folder)
    found: dict[int, str] = {}
    for file, index in zip(files, pair(files, video.frames), strict=True):
        if index is not None and found.setdefault(index, file) != file:
            raise ZvosError(f"{found[index]} and {file} are masks of the same frame: keep one")
    _refuse_shifted(folder, files, video, found)
    if missing := [index for index in indices if index not in found]:
        more = f", and {len(missing) - 1} more of {video.name}" if len(missing) > 1 else ""
        raise ZvosError(f"The mask {folder / stem(video.frames[missing[0]])}.png is missing{more}")
    return {index: found[index] for index in indices}


def _refuse_shifted(folder: Path, files: Sequence[str], video: Video, found: Collection[int]) -> None:
    """Masks that are counted from another number pair with the wrong frames. Only the unscored ends would show it."""
    numbers = [n for n in map(number, files) if n is not None]
    first, last = number(video.frames[0]), number(video.frames[-1])
    if not numbers or first is None or last is None or len(numbers) > len(video.frames):
        return
    late, early = max(numbers) > last and 0 not in found, min(numbers) < first and len(video.frames) - 1 not in found
    if late or early:
        raise ZvosError(
            f"The masks in {folder} are numbered from {min(numbers)} to {max(numbers)}, but their frames from {first} "
            f"to {last}. Name each mask after its frame."
        )
