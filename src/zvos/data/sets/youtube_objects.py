"""YouTube-Objects, with the sparse masks of Jain and Grauman (ECCV 2014), which are a separate download."""

from pathlib import Path

from zvos.data.sets.index import Index, images_in, subfolders
from zvos.errors import ZvosError
from zvos.structures import DataSet

LAYOUT = """YouTube-Objects/
  <class>/data/<video>/shots/<shot>/frame0001.jpg
  <class>/data/<video>/shots/<shot>/labels/00001.jpg (or the same path in a folder of masks)"""

CLASSES = ("aeroplane", "bird", "boat", "car", "cat", "cow", "dog", "horse", "motorbike", "train")
_SHOTS = "*/data/*/shots/*"


def class_of(name: str) -> str:
    """The class that a sequence's name starts with, as in `cat_0001_002` or `cat01`; empty if there is none."""
    return next((c for c in CLASSES if name.lower().startswith(c) and not name[len(c) : len(c) + 1].isalpha()), "")


def matches(root: Path) -> bool:
    return any(root.glob(f"{_SHOTS}/*.jpg"))


def read(index: Index, *, masks: str | None = None) -> DataSet:
    """`masks` is the folder of the masks' tree; by default it is the set's own, or one inside or beside it."""
    tree = _mask_tree(index.root, masks)
    videos = []
    for labels in sorted(tree.glob(f"{_SHOTS}/labels")):
        shot = labels.parent.relative_to(tree)
        group, _, video, _, number = shot.parts
        if not images_in(labels):
            index.notes.append(f"There are no masks in {labels}")
            continue
        videos.append(index.video(f"{group}_{video}_{number}", index.root / shot, [labels], dense=False, group=group))
    layout = f"YouTube-Objects, labelled shots of {len({video.group for video in videos})} classes"
    return DataSet("youtube_objects", layout, test=tuple(videos), protocol="youtube-objects")


def _mask_tree(root: Path, masks: str | None) -> Path:
    if masks is None:
        trees = [root, *(base / name for base in (root, root.parent) for name in subfolders(base))]
    else:
        trees = [Path(masks).expanduser().absolute()]
    for tree in trees:
        if any(tree.glob(f"{_SHOTS}/labels")):
            return tree
    raise ZvosError(
        f"There are no YouTube-Objects masks in {masks or root}. They are a separate download: "
        f"unpack it over or beside the frames, or name its folder in the option masks. Expected:\n{LAYOUT}"
    )
