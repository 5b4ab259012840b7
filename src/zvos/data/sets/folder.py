"""A user's own folders of frames and masks, and the packs that other projects distribute in the same shape."""

from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from zvos.data.sets import davis
from zvos.data.sets.index import Index, count_absent, images_in, subfolders
from zvos.data.sets.youtube_objects import class_of
from zvos.structures import DataSet, Video

LAYOUT = """my-set/
  frames/<video>/<frame>.jpg (or images/, JPEGImages/)
  masks/<video>/<frame>.png (or labels/, annotations/), for all frames or some
  train.txt, dev.txt, test.txt (optional): a video's name on each line
  or {train,dev,test}/frames/... and {train,dev,test}/masks/..."""
PACK_LAYOUT = """pack/
  JPEGImages/[480p/][<class>/]<sequence>/<frame>.jpg
  Annotations/[480p/][<class>/]<sequence>/<frame>.png
  JPEGFlows/ and ImageSets/ (optional)"""

_UNSPLIT = "no split lists"
_FRAMES, _MASKS = ("frames", "images", "jpegimages"), ("masks", "labels", "annotations")
_LIST_FOLDERS = (".", "ImageSets", "ImageSets/480p", "ImageSets/2016", "ImageSets/2017")
_SPLITS = ("train", "dev", "test")


class _Splits(NamedTuple):
    videos: dict[str, list[Video]]
    origin: str
    absent: dict[str, int]


def matches(root: Path) -> bool:
    return _has_trees(root) or any(map(_has_trees, _by_split(root, "").values()))


def matches_pack(root: Path) -> bool:
    return (root / "JPEGImages").is_dir() and (root / "Annotations").is_dir()


def read(index: Index, *, protocol: str | None = None) -> DataSet:
    return _read(index, "folder", "Folders of frames and masks", protocol)


def read_pack(index: Index, *, protocol: str | None = None) -> DataSet:
    return _read(index, "pack", "A pack of JPEGImages and Annotations", protocol)


def video_folders(tree: Path) -> dict[str, Path]:
    """The folder of each video in `tree` by name. One in a class's folder is named `<class>_<video>`."""
    folders: dict[str, Path] = {}
    for name in subfolders(tree):
        nested = subfolders(tree / name)
        if nested and "masks" not in nested and not images_in(tree / name):  # `zvos segment` writes <video>/masks
            folders |= {f"{name}_{video}": tree / name / video for video in nested}
        else:
            folders[name] = tree / name
    return folders


def _tree(root: Path, names: Collection[str]) -> Path | None:
    folder = next((root / name for name in subfolders(root) if name.lower() in names), None)
    return folder / "480p" if folder and (folder / "480p").is_dir() else folder


def _has_trees(root: Path) -> bool:
    return bool(_tree(root, _FRAMES) and _tree(root, _MASKS))


def _read(index: Index, name: str, layout: str, protocol: str | None) -> DataSet:
    splits, origin, absent = (
        _split_tree(index, pack=name == "pack") if _has_trees(index.root) else _split_folders(index)
    )
    train, dev, test = (tuple(splits.get(split, ())) for split in _SPLITS)
    dense = all(len(video.labels) == len(video.frames) for video in train + dev + test)
    if protocol is None:
        protocol = "davis16" if all(len(video.labels) == len(video.frames) > 2 for video in dev + test) else "fbms"
        if name == "pack" and not dense and len({video.group for video in test}) > 1 and all(v.group for v in test):
            protocol = "youtube-objects"
    layout += f", {'densely' if dense else 'sparsely'} labelled; {origin}"
    return DataSet(name, layout, train, dev, test, protocol, unsplit=origin == _UNSPLIT, absent=absent)


def _split_tree(index: Index, *, pack: bool) -> _Splits:
    videos = _videos(index, index.root)
    lists = next((found for folder in _LIST_FOLDERS if (found := _by_split(index.root / folder, ".txt"))), {})
    wanted: Mapping[str, Collection[str]]
    if lists:
        listed = _listed(index, lists, videos, subset=pack)
        if pack and "dev" not in lists:
            listed["dev"] = [name for name in listed["train"] if name in davis.DEV]
            listed["train"] = [name for name in listed["train"] if name not in davis.DEV]
        wanted, origin = listed, "split by its lists"
    elif pack and davis.official_splits(videos):
        wanted = {split: sorted(names) for split, names in davis.SPLITS.items()}
        origin = "split as DAVIS-16, whose names it has"
    else:
        wanted, origin = {"train": list(videos), "test": list(videos)}, _UNSPLIT
    splits = {split: [videos[name] for name in names if name in videos] for split, names in wanted.items()}
    return _Splits(splits, origin, count_absent(wanted, splits))


def _split_folders(index: Index) -> _Splits:
    folders = _by_split(index.root, "")
    splits = {split: _videos(index, folder) for split, folder in folders.items()}
    _forbid_overlap(index, splits, folders)
    return _Splits({split: list(videos.values()) for split, videos in splits.items()}, "split by its folders", {})


def _by_split(folder: Path, suffix: str) -> dict[str, Path]:
    """Each split's list or folder. `val` is the test, as in DAVIS, unless there is a `test`: then it is dev."""
    paths = {name: path for name in (*_SPLITS, "val") if (path := folder / f"{name}{suffix}").exists()}
    if "val" in paths:
        paths.setdefault("dev" if "test" in paths else "test", paths.pop("val"))
    return paths


def _forbid_overlap(index: Index, splits: Mapping[str, Collection[str]], sources: Mapping[str, Path]) -> None:
    counts = Counter(name for names in splits.values() for name in names)
    for name in (name for name, count in counts.items() if count > 1):
        holders = " and ".join(str(source) for split, source in sources.items() if name in splits[split])
        index.faults.append(f"{name} is in both {holders}: keep it in one")


def _videos(index: Index, root: Path) -> dict[str, Video]:
    frames, masks = _tree(root, _FRAMES), _tree(root, _MASKS)
    if not (frames and masks):
        index.notes.append(f"{root} is left out: it lacks a folder of frames or of masks")
        return {}
    folders = video_folders(frames) or {root.name: frames}  # or one video, with no folder of its own
    for name, folder in video_folders(masks).items():
        if name not in folders:
            index.faults.append(f"{frames / folder.relative_to(masks)} is missing, though {folder} has masks for it")
    videos = {}
    for name, folder in folders.items():
        video = index.video(name, folder, [masks / folder.relative_to(frames)], dense=False, group=class_of(name))
        if video.labels:
            videos[name] = video
        else:
            index.notes.append(f"{folder} is left out: it has no masks in {masks / folder.relative_to(frames)}")
    return videos


def _listed(index: Index, lists: dict[str, Path], videos: Collection[str], *, subset: bool) -> dict[str, list[str]]:
    """The names, on disk or not. Videos in no list go to train if it has no list, else to test if that has none."""
    splits: dict[str, list[str]] = {split: [] for split in _SPLITS}
    for split, path in lists.items():
        for name in index.split(path):
            splits[split].append(name)
            if name not in videos:
                # A mistyped test video would fall to train, unless train has a list of its own.
                harmless = subset and "train" in lists
                (index.notes if harmless else index.faults).append(f"{path} lists {name!r}, which is no labelled video")
    _forbid_overlap(index, splits, lists)
    listed = set().union(*splits.values())
    rest = [name for name in videos if name not in listed]
    if unlisted := next((split for split in ("train", "test") if split not in lists), None):
        splits[unlisted] = rest
    else:
        index.notes += [f"{name} is left out: it is in no split list" for name in rest]
    return splits
