"""DUTS: still images of salient objects, read as videos of one frame."""

from pathlib import Path

from zvos.data.sets.index import Index, stem
from zvos.structures import DataSet, Video

LAYOUT = """DUTS-TR/
  DUTS-TR-Image/<name>.jpg
  DUTS-TR-Mask/<name>.png"""


def matches(root: Path) -> bool:
    return any(_images(root, part) for part in ("DUTS-TR", "DUTS-TE"))


def read(index: Index) -> DataSet:
    train, test = _stills(index, "DUTS-TR"), _stills(index, "DUTS-TE")
    return DataSet("duts", "DUTS, soft masks cut at half", train=train, test=test, protocol="fbms")


def _images(root: Path, part: str) -> Path | None:
    return next((folder for base in (root, root / part) if (folder := base / f"{part}-Image").is_dir()), None)


def _stills(index: Index, part: str) -> tuple[Video, ...]:
    if not (folder := _images(index.root, part)):
        return ()
    album = index.video(part, folder, [folder.with_name(f"{part}-Mask")], dense=True)
    return tuple(Video(stem(album.frames[i]), (album.frames[i],), {0: label}) for i, label in album.labels.items())
