"""ViSal (Wang, Shen and Shao, TIP 2015): 17 sequences with about every fifth frame labelled, in one flat folder."""

from collections import Counter
from pathlib import Path

from zvos.data.sets.index import Index, images_in, stem, subfolders
from zvos.structures import DataSet, Label, Video

LAYOUT = """ViSal/
  ViSal/<sequence>/[Imgs/]<frame>.bmp or .png
  GroundTruth/<frame>.bmp or .png"""

SEQUENCES = 17


def matches(root: Path) -> bool:
    return (root / "ViSal").is_dir() and (root / "GroundTruth").is_dir()


def read(index: Index) -> DataSet:
    """A frame's name need not start with its folder's, so masks pair by their whole name."""
    frames = {name: index.frames(_frames(index.root / "ViSal" / name)) for name in subfolders(index.root / "ViSal")}
    files = images_in(index.root / "GroundTruth")
    masks, owners = {stem(file): file for file in files}, Counter(stem(f) for own in frames.values() for f in own)
    for file in files:
        if masks[stem(file)] != file:
            index.faults.append(f"{file} and {masks[stem(file)]} are masks of the same frame: keep one")
        elif owners[stem(file)] != 1:
            count = "several frames" if owners[stem(file)] else "no frame"
            index.faults.append(f"The mask {file} has {count} of its name in {index.root / 'ViSal'}")
    videos = []
    for name, own in frames.items():
        if labels := {i: Label((masks[stem(frame)],)) for i, frame in enumerate(own) if stem(frame) in masks}:
            videos.append(Video(name, tuple(own), labels))
        else:
            index.notes.append(f"{name} is left out: it has no masks in {index.root / 'GroundTruth'}")
    absent = {"test": SEQUENCES - len(videos)} if len(videos) < SEQUENCES else {}
    return DataSet("visal", "ViSal, sparsely labelled", test=tuple(videos), protocol="fbms", absent=absent)


def _frames(folder: Path) -> Path:
    return folder / "Imgs" if (folder / "Imgs").is_dir() else folder
