"""What the readers share: listing folders, reading split lists, and pairing masks with frames by name."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from pathlib import Path

from zvos.errors import ZvosError
from zvos.files import list_files, natural_key
from zvos.images import IMAGE_SUFFIXES
from zvos.structures import Label, Video

_LAST_NUMBER = re.compile(r"(\d+)\D*$")


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def subfolders(folder: Path) -> list[str]:
    """Names of the folders in `folder`, if it exists, without hidden ones and those that archivers leave."""
    if not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.is_dir() and not entry.name.startswith((".", "__MACOSX"))]
    return sorted(names, key=natural_key)


def images_in(folder: Path) -> list[str]:
    """Paths of the images in `folder`, if it exists, in natural order."""
    prefix = f"{folder}{os.sep}"
    return [prefix + name for name in list_files(folder, IMAGE_SUFFIXES)] if folder.is_dir() else []


def read_lines(path: Path) -> list[str]:
    """The lines of a text file, stripped, without blank ones."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ZvosError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except OSError as error:
        raise ZvosError(f"Cannot read {path}: {error.strerror}") from error
    return [line for line in map(str.strip, text.splitlines()) if line]


def pair(files: Sequence[str], frames: Sequence[str]) -> list[int | None]:
    """The index of each file's frame: the one of the same name, or else the only one that ends in the same number."""
    by_stem = {stem(frame): index for index, frame in enumerate(frames)}
    found = [by_stem.get(stem(file)) for file in files]
    if any(index is not None for index in found):
        return found
    counts = Counter(map(number, frames))
    by_number = {n: index for index, n in enumerate(map(number, frames)) if n is not None and counts[n] == 1}
    return [by_number.get(n) if n is not None else None for n in map(number, files)]


def count_absent(wanted: Mapping[str, Sized], found: Mapping[str, Sized]) -> dict[str, int]:
    """For each split that is not whole, how many videos it lacks."""
    counts = {split: len(names) - len(found.get(split, ())) for split, names in wanted.items()}
    return {split: count for split, count in counts.items() if count > 0}


def number(path: str) -> int | None:
    match = _LAST_NUMBER.search(stem(path))
    return int(match[1]) if match else None


@dataclass
class Index:
    """A set's folder, and what is wrong with it. Readers go on after a fault, so that one check can name them all."""

    root: Path
    faults: list[str] = field(default_factory=list)  # the set cannot be used as it is
    notes: list[str] = field(default_factory=list)  # it can, but it is not whole

    def raise_faults(self, reader: str) -> None:
        if len(self.faults) > 1:
            command = f'zvos data check "{self.root}" --dataset {reader}'
            raise ZvosError(f"{self.faults[0]}. To see all {len(self.faults)} faults, run: {command}")
        if self.faults:
            raise ZvosError(self.faults[0])

    def split(self, path: Path) -> dict[str, list[str]]:
        """Each video in a split list with its frames' stems. A line is a name, or DAVIS-16's pair of paths."""
        videos: dict[str, list[str]] = {}
        for line in read_lines(path):
            parts = line.split()[0].replace("\\", "/").split("/")
            if len(parts) > 2:
                videos.setdefault(parts[-2], []).append(stem(parts[-1]))
            else:
                videos.setdefault(line.replace("\\", "/").strip("/").replace("/", "_"), [])  # <class>/<video>
        if not videos:
            self.notes.append(f"{path} lists no video")
        return videos

    def video(
        self,
        name: str,
        frame_folder: Path,
        mask_folders: Iterable[Path],
        *,
        dense: bool,
        group: str = "",
    ) -> Video:
        """A folder of frames with the masks in `mask_folders`, one folder an object. `dense` wants one a frame."""
        frames = self.frames(frame_folder)
        objects = {folder: self.masks(folder, frames, frame_folder) for folder in mask_folders}
        labels = {}
        for index in range(len(frames)) if dense else sorted(set().union(*objects.values())):
            files = tuple(masks[index] for masks in objects.values() if index in masks)
            if len(files) == len(objects):
                labels[index] = Label(files)
            else:
                lacking = (folder for folder, masks in objects.items() if index not in masks)
                self.faults += [f"The mask {folder / stem(frames[index])}.png is missing" for folder in lacking]
        return Video(name, tuple(frames), labels, group)

    def frames(self, folder: Path) -> list[str]:
        frames = images_in(folder)
        if not frames:
            self.faults.append(f"There are no frames in {folder}")
        counts = Counter(map(stem, frames))
        self.faults += [f"Several frames are named {folder / name}.*: keep one" for name in counts if counts[name] > 1]
        return frames

    def masks(self, folder: Path, frames: Sequence[str], frame_folder: Path) -> dict[int, str]:
        """The masks in `folder` by the index of their frame."""
        files = images_in(folder)
        masks: dict[int, str] = {}
        for file, index in zip(files, pair(files, frames), strict=True):
            if index is None:
                expected = frame_folder / (stem(file) + (os.path.splitext(frames[0])[1] if frames else ".jpg"))
                self.faults.append(f"The frame {expected} is missing: the mask {file} has no frame of its name")
            elif masks.setdefault(index, file) != file:
                self.faults.append(f"{masks[index]} and {file} are masks of the same frame: keep one")
        return masks
