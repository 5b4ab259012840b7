"""DAVIS-16 and DAVIS-17: one layout, with different split lists and masks."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from zvos.data.sets.index import Index, count_absent, stem, subfolders
from zvos.errors import ZvosError
from zvos.structures import DataSet, Video

LAYOUT_16 = """DAVIS/
  JPEGImages/480p/<sequence>/00000.jpg
  Annotations/480p/<sequence>/00000.png
  ImageSets/480p/{train,val}.txt"""
LAYOUT_17 = LAYOUT_16.replace("ImageSets/480p", "ImageSets/{2016,2017}")

DEV = frozenset({"bmx-bumps", "car-turn", "dance-jump", "flamingo", "kite-walk", "scooter-gray"})
TRAIN = frozenset({
    "bear", "boat", "breakdance-flare", "bus", "dog-agility", "drift-turn", "elephant", "hike", "hockey",
    "horsejump-low", "lucia", "mallard-fly", "mallard-water", "motocross-bumps", "motorbike", "paragliding", "rhino",
    "rollerblade", "soccerball", "stroller", "surf", "swing", "tennis", "train",
})  # fmt: skip
VAL = frozenset({
    "blackswan", "bmx-trees", "breakdance", "camel", "car-roundabout", "car-shadow", "cows", "dance-twirl", "dog",
    "drift-chicane", "drift-straight", "goat", "horsejump-high", "kite-surf", "libby", "motocross-jump",
    "paragliding-launch", "parkour", "scooter-black", "soapbox",
})  # fmt: skip
SPLITS = {"train": TRAIN, "dev": DEV, "test": VAL}


def official_splits(names: Iterable[str]) -> dict[str, list[str]] | None:
    """The split of each name, if they are all DAVIS-16's."""
    names = list(names)
    if not names or not set(names) <= TRAIN | DEV | VAL:
        return None
    return {split: [name for name in names if name in members] for split, members in SPLITS.items()}


def matches_16(root: Path) -> bool:
    return (root / "JPEGImages/480p").is_dir() and (root / "ImageSets/480p").is_dir()


def matches_17(root: Path) -> bool:
    return (root / "JPEGImages/480p").is_dir() and bool({"2016", "2017"} & set(subfolders(root / "ImageSets")))


def read_16(index: Index) -> DataSet:
    return _read(index, "davis16", "DAVIS-16 with its binary masks", index.root / "ImageSets/480p")


def read_17(index: Index, *, year: int | None = None) -> DataSet:
    """`year` picks the split lists; by default the later on disk."""
    years = [name for name in subfolders(index.root / "ImageSets") if name in ("2016", "2017")]
    chosen = years[-1] if year is None else str(year)
    if chosen not in years:
        raise ZvosError(f"{index.root / 'ImageSets'} has no lists for year={year}. Choose {' or '.join(years)}.")
    layout = f"DAVIS-17 layout, {chosen} split, objects merged (DAVIS-17's merged masks differ from DAVIS-16's)"
    return _read(index, "davis17", layout, index.root / "ImageSets" / chosen)


def _read(index: Index, name: str, layout: str, lists: Path) -> DataSet:
    listed = {split: index.split(path) for split in ("train", "val") if (path := lists / f"{split}.txt").is_file()}
    if not listed:
        raise ZvosError(f"{lists} holds neither train.txt nor val.txt")
    if both := sorted(listed.get("train", {}).keys() & listed.get("val", {}).keys()):
        index.faults.append(f"train.txt and val.txt in {lists} both list {', '.join(both)}: keep each in one")
    videos = {split: _videos(index, sequences) for split, sequences in listed.items()}
    for split, sequences in listed.items():
        if len(videos[split]) < len(sequences):
            layout += f"; only {len(videos[split])} of {len(sequences)} {split} sequences on disk"
    train = tuple(video for video in videos.get("train", ()) if video.name not in DEV)
    dev = tuple(video for video in videos.get("train", ()) if video.name in DEV)
    trained = listed.get("train", {}).keys()
    wanted = {"train": trained - DEV, "dev": trained & DEV, "test": listed.get("val", {})}
    found = {"train": train, "dev": dev, "test": videos.get("val", ())}
    return DataSet(name, layout, train, dev, found["test"], absent=count_absent(wanted, found))


def _videos(index: Index, listed: Mapping[str, list[str]]) -> tuple[Video, ...]:
    """Absent sequences, and frames absent along with their masks, leave a subset that can still be used."""
    videos = []
    for name, stems in listed.items():
        frames, masks = index.root / "JPEGImages/480p" / name, index.root / "Annotations/480p" / name
        if not frames.is_dir():
            index.notes.append(f"{frames} is listed but missing")
            continue
        videos.append(index.video(name, frames, [masks], dense=True))
        present = set(map(stem, videos[-1].frames))
        index.notes += [f"{frames / frame}.jpg is listed but missing" for frame in stems if frame not in present]
    return tuple(videos)
