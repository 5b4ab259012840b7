"""A user's own folders of frames and masks, and the packs that other projects distribute in the same shape."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from zvos.data.sets import davis
from zvos.data.sets.index import Index, images_in, read_split, subfolders
from zvos.data.sets.youtube_objects import class_of
from zvos.structures import DataSet, Video

LAYOUT = """my-set/
  frames/<video>/<frame>.jpg (or images/, JPEGImages/)
  masks/<video>/<frame>.png (or labels/, annotations/), for all frames or some
  train.txt, dev.txt, test.txt (optional): a video's name on each line"""
PACK_LAYOUT = """pack/
  JPEGImages/[480p/][<class>/]<sequence>/<frame>.jpg
  Annotations/[480p/][<class>/]<sequence>/<frame>.png
  JPEGFlows/ and ImageSets/ (optional)"""

UNSPLIT = "no split lists, so every video is in both train and test"
_FRAMES, _MASKS = ("frames", "images", "jpegimages"), ("masks", "labels", "annotations")
_LIST_FOLDERS = (".", "ImageSets", "ImageSets/480p", "ImageSets/2016", "ImageSets/2017")
_LISTS = {"train": ("train.txt",), "dev": ("dev.txt",), "test": ("test.txt", "val.txt")}


def matches(root: Path) -> bool:
    return bool(_tree(root, _FRAMES) and _tree(root, _MASKS))


def matches_pack(root: Path) -> bool:
    return (root / "JPEGImages").is_dir() and (root / "Annotations").is_dir()


def read(index: Index, *, protocol: str | None = None) -> DataSet:
    return _read(index, "folder", "Folders of frames and masks", protocol)


def read_pack(index: Index, *, protocol: str | None = None) -> DataSet:
    return _read(index, "pack", "A pack of JPEGImages and Annotations", protocol)


def video_folders(tree: Path) -> dict[str, Path]:
    """The folder of each video in `tree` by name. One in a class's folder is named `<class>_<video>`."""
    folders = {}
    for name in subfolders(tree):
        nested = subfolders(tree / name)
        if nested and not images_in(tree / name):
            folders |= {f"{name}_{video}": tree / name / video for video in nested}
        else:
            folders[name] = tree / name
    return folders


def _tree(root: Path, names: Collection[str]) -> Path | None:
    folder = next((root / name for name in subfolders(root) if name.lower() in names), None)
    return folder / "480p" if folder and (folder / "480p").is_dir() else folder


def _read(index: Index, name: str, layout: str, protocol: str | None) -> DataSet:
    videos = _videos(index)
    dense = all(len(video.labels) == len(video.frames) for video in videos.values())
    if lists := _lists(index.root):
        splits, origin = _listed(index, lists, videos, subset=name == "pack"), "split by its lists"
    elif official := davis.official_splits(videos):
        splits, origin = official, "split as DAVIS-16, whose names it has"
    else:
        splits, origin = {"train": list(videos), "dev": [], "test": list(videos)}, UNSPLIT
    if name == "pack" and "dev" not in lists and set(splits["train"]) & davis.TRAIN and origin != UNSPLIT:
        splits["dev"] += [video for video in splits["train"] if video in davis.DEV]
        splits["train"] = [video for video in splits["train"] if video not in davis.DEV]
    train, dev, test = (tuple(videos[video] for video in splits[split]) for split in _LISTS)
    if protocol is None:
        scored = dev + test
        if name == "pack" and not dense and all(video.group for video in videos.values()):
            protocol = "youtube-objects"
        else:
            protocol = "davis16" if all(len(v.labels) == len(v.frames) > 2 for v in scored) else "fbms"
    return DataSet(
        name, f"{layout}, {'densely' if dense else 'sparsely'} labelled; {origin}", train, dev, test, protocol
    )


def _videos(index: Index) -> dict[str, Video]:
    frames, masks = _tree(index.root, _FRAMES), _tree(index.root, _MASKS)
    assert frames and masks  # the layout matched
    folders = video_folders(frames) or {index.root.name: frames}  # or one video, with no folder of its own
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


def _lists(root: Path) -> dict[str, Path]:
    """The list of each split, from the first folder that has any. Beside `test.txt`, `val.txt` is the dev list."""
    for folder in (root / name for name in _LIST_FOLDERS):
        found = {split: [folder / n for n in names if (folder / n).is_file()] for split, names in _LISTS.items()}
        found["dev"] += found["test"][1:]
        if any(found.values()):
            return {split: paths[0] for split, paths in found.items() if paths}
    return {}


def _listed(index: Index, lists: dict[str, Path], videos: Collection[str], *, subset: bool) -> dict[str, list[str]]:
    """Videos in no list go to train if it has no list, else to test if that has none."""
    splits: dict[str, list[str]] = {split: [] for split in _LISTS}
    for split, path in lists.items():
        for name in read_split(path):
            if name in videos:
                splits[split].append(name)
            else:
                # A mistyped test video would fall to train, unless train has a list of its own.
                harmless = subset and "train" in lists
                (index.notes if harmless else index.faults).append(f"{path} lists {name!r}, which is no labelled video")
    counts = Counter(name for names in splits.values() for name in names)
    for name in (name for name, count in counts.items() if count > 1):
        holders = " and ".join(str(lists[split]) for split in lists if name in splits[split])
        index.faults.append(f"{holders} both list {name}: keep it in one")
    rest = [name for name in videos if name not in counts]
    if unlisted := next((split for split in ("train", "test") if split not in lists), None):
        splits[unlisted] = rest
    else:
        index.notes += [f"{name} is left out: it is in no split list" for name in rest]
    return splits
