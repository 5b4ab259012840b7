"""Annotations to score against: a data set's root, or a plain folder of masks for each sequence."""

from collections.abc import Collection
from pathlib import Path

from zvos.data.sets import davis, index_set, recognise
from zvos.data.sets.folder import video_folders
from zvos.data.sets.index import images_in, pair, stem
from zvos.data.sets.youtube_objects import class_of
from zvos.errors import ZvosError
from zvos.images import read_annotation
from zvos.structures import DataSet, Label, Video


def open_annotations(root: Path, predicted: Collection[str]) -> DataSet:
    """A plain folder is all test, unless it holds DAVIS-16 sequences that were not `predicted`: then it is split."""
    if not root.is_dir():
        raise ZvosError(f"{root} is not a folder")
    if recognise(root):
        data, index = index_set("auto", root)
        index.raise_faults(data.name)
        return data
    tree = root / "480p" if (root / "480p").is_dir() else root
    videos = {}
    for name, folder in (video_folders(tree) or {tree.resolve().name: tree}).items():
        if files := images_in(folder):
            labels = {i: Label((file,), read_annotation) for i, file in enumerate(files)}
            videos[name] = Video(name, tuple(files), labels, class_of(name))
    if not videos:
        raise ZvosError(f"There are no annotations in {root}. Expected <sequence>/<frame>.png, or a data set's folder.")
    splits = davis.official_splits(videos) if videos.keys() - predicted else None
    parts = {
        split: tuple(map(videos.__getitem__, names)) for split, names in (splits or {"test": list(videos)}).items()
    }
    return DataSet("annotations", "Folders of masks", parts.get("train", ()), parts.get("dev", ()), parts["test"])


def choose_split(data: DataSet, predicted: Collection[str]) -> tuple[str, tuple[Video, ...]]:
    """The split that predictions are meant for: test if they touch it, else the smallest that holds them."""
    test, dev, train = ({video.name for video in split} & set(predicted) for split in (data.test, data.dev, data.train))
    if test or not (dev or train):
        return "test", data.test
    if dev and train:
        return "train and dev", data.train + data.dev
    return ("dev", data.dev) if dev else ("train", data.train)


def find_masks(folder: Path, video: Video, indices: Collection[int]) -> dict[int, str]:
    """The file in `folder` for each of the frames at `indices`, paired by name."""
    files = images_in(folder / "masks") or images_in(folder)
    found: dict[int, str] = {}
    for file, index in zip(files, pair(files, video.frames), strict=True):
        if index is not None and found.setdefault(index, file) != file:
            raise ZvosError(f"{found[index]} and {file} are masks of the same frame: keep one")
    if missing := [index for index in indices if index not in found]:
        more = f", and {len(missing) - 1} more of {video.name}" if len(missing) > 1 else ""
        raise ZvosError(f"The mask {folder / stem(video.frames[missing[0]])}.png is missing{more}")
    return {index: found[index] for index in indices}
