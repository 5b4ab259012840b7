"""FBMS-59: a list of frames for each sequence, and a definition file that names its regions and sparse labels."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from zvos.data.sets.index import Index, read_lines, stem, subfolders
from zvos.images import open_image
from zvos.structures import DataSet, Label, Mask, Video

LAYOUT = """FBMS/{Trainingset,Testset}/<sequence>/
  <sequence>.bmf
  <frame>.jpg
  GroundTruth/<sequence>Def.dat
  GroundTruth/<frame>.pgm or <frame>_gt.ppm"""

# Regions that public loaders count as background, besides region 0.
BACKGROUND = {"marple2": (2, 4), "marple7": (2,), "marple10": (2,), "marple13": (2,)}

_REGION = re.compile(r"region\s*(\d+)\s*:\s*(\d+)", re.IGNORECASE)
_LABELLED = re.compile(r"Frame number:\s*(\d+)\s+File name:\s*(.+)\s+Input file name:\s*(.+)", re.IGNORECASE)


def matches(root: Path) -> bool:
    return any(_part(root, name) for name in ("Trainingset", "Testset"))


def read(index: Index, *, all_regions: bool = False) -> DataSet:
    """`all_regions` counts every region but 0 as object, in the marple sequences too."""
    splits = {}
    for name in ("Trainingset", "Testset"):
        part = _part(index.root, name)
        splits[name] = tuple(_video(index, part / video, all_regions) for video in subfolders(part)) if part else ()
    layout = "FBMS-59, regions merged" + ("" if all_regions else ", less the marple sequences' background regions")
    return DataSet("fbms", layout, train=splits["Trainingset"], test=splits["Testset"], protocol="fbms")


def read_regions(path: str, values: tuple[int, ...]) -> Mask:
    """The pixels whose label value, a grey level or R * 65536 + G * 256 + B, is one of `values`."""
    labels = np.asarray(open_image(path)).astype(np.int32)
    return np.isin(labels @ np.array([65536, 256, 1]) if labels.ndim == 3 else labels, values)


def _part(root: Path, name: str) -> Path | None:
    folders = (root / name, root / f"FBMS_{name}" / name, root / f"FBMS_{name}", root)
    named = (folder for folder in folders if folder.name in (name, f"FBMS_{name}"))
    return next((folder for folder in named if any(folder.glob("*/GroundTruth"))), None)


def _video(index: Index, folder: Path, all_regions: bool) -> Video:
    listing, definition = folder / f"{folder.name}.bmf", folder / "GroundTruth" / f"{folder.name}Def.dat"
    if missing := [path for path in (listing, definition) if not path.is_file()]:
        index.faults += [f"{path} is missing" for path in missing]
        return Video(folder.name, (), {})

    on_disk = {stem(frame): frame for frame in index.frames(folder)}
    stems = [stem(line) for line in read_lines(listing)[1:]]  # after a header; it says .ppm where the files are .jpg
    index.faults += [f"The frame {folder / name}.jpg is missing" for name in stems if name not in on_disk]
    frames = tuple(on_disk.get(name, f"{folder / name}.jpg") for name in stems)

    text = "\n".join(read_lines(definition))
    background = {0, *(() if all_regions else BACKGROUND.get(folder.name, ()))}
    values = tuple(int(value) for region, value in _REGION.findall(text) if int(region) not in background)
    entries = _LABELLED.findall(text)
    if not values or not entries:
        index.faults.append(f"{definition} lists no object region or no labelled frame: unpack the set again")
    labels = {}
    for number, label, source in entries:
        file = definition.with_name(label)
        position = stems.index(stem(source)) if stem(source) in stems else int(number)
        if position >= len(frames):
            index.faults.append(f"{definition} labels frame {number}, but {listing} lists only {len(frames)}")
        elif not file.is_file():
            index.faults.append(f"The mask {file} is missing")
        else:
            labels[position] = Label((str(file),), partial(read_regions, values=values))
    return Video(folder.name, frames, dict(sorted(labels.items())))
