"""The units of a batch: each input, with the folder that is its own."""

import hashlib
import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from zvos.batch.ledger import Ledger
from zvos.errors import ZvosError
from zvos.files import fingerprint, list_files
from zvos.images import IMAGE_SUFFIXES
from zvos.inference.contents import find_videos
from zvos.inference.output_names import EDITED, FOLDERS, VIDEOS
from zvos.inference.sources import input_name
from zvos.video.source_frame import BadInput

SAMPLE = 1 << 16  # bytes of a file that its signature reads


@dataclass
class Unit:
    input: Path
    folder: Path

    @cached_property
    def address(self) -> str:
        """The input's absolute path. Two links to one file are two inputs."""
        path = Path(os.path.abspath(self.input))
        return str(path.parent.resolve() / path.name)

    @cached_property
    def signature(self) -> str:
        """Changes with the input, and stays when it is moved: its files' sizes and times, and a sample of bytes."""
        files, digest = _files(self.input), hashlib.sha256()
        for number, file in enumerate(files):
            with suppress(FileNotFoundError):  # a broken link, which reading reports
                stat = file.stat()
                digest.update(f"{file.name!a} {stat.st_size} {stat.st_mtime_ns}".encode())
                if number == len(files) // 2 and file.is_file():
                    with file.open("rb") as opened:
                        opened.seek(max(stat.st_size - SAMPLE, 0) // 2)
                        digest.update(opened.read(SAMPLE))
        return digest.hexdigest()[:16]


def _files(path: Path) -> list[Path]:
    return [path / name for name in list_files(path, IMAGE_SUFFIXES)] if path.is_dir() else [path]


def plan_units(inputs: list[Path], out: Path) -> list[Unit]:
    """One video's folder is `out`. Otherwise each gets a folder in it, and a folder of videos is mirrored."""
    units: dict[str, Unit] = {}
    for given in inputs:
        for video in find_videos(given):
            parent = out
            if video != given:
                parent = (out if len(inputs) == 1 else out / input_name(given)) / video.parent.relative_to(given)
            unit = Unit(video, parent)
            units.setdefault(unit.address, unit)
    planned = list(units.values())
    if len(inputs) > 1 or planned[0].input != inputs[0]:
        _choose_folders(planned)
    _check_apart(planned)
    return planned


def _choose_folders(units: list[Unit]) -> None:
    """Take each unit from the parent that it starts with to a folder in it, whatever the order of the inputs.

    That is the folder that it had before, or else the first of its names that no other input has or wants.
    """
    choices = {unit.address: [unit.folder / name for name in _names(unit)] for unit in units}
    owners = {folder: _owner(folder) for folders in choices.values() for folder in folders}
    chosen: dict[str, Path] = {}
    taken: set[str] = set()

    def take(unit: Unit, folder: Path) -> None:
        if unit.address not in chosen and _key(folder) not in taken:
            chosen[unit.address] = unit.folder = folder
            taken.add(_key(folder))

    for moved in (False, True):
        for unit in units:
            for folder in choices[unit.address]:
                if unit.address not in chosen and (owner := owners[folder]):
                    with suppress(OSError):
                        if owner[1] == unit.signature if moved else owner[0] == unit.address:
                            take(unit, folder)
    for rank in range(max(map(len, choices.values()))):
        wishes = [(unit, choices[unit.address][rank]) for unit in units if unit.address not in chosen]
        wanted = Counter(_key(folder) for _, folder in wishes)
        for unit, folder in wishes:
            free = owners[folder] is None and folder.name.casefold() not in (*FOLDERS, *VIDEOS, EDITED)
            if folder == choices[unit.address][-1] or (free and wanted[_key(folder)] == 1):
                take(unit, folder)


def _names(unit: Unit) -> list[str]:
    path, stem = Path(unit.address), input_name(unit.input).lstrip(".") or "frames"
    suffix = path.suffix[1:] if not path.is_dir() else ""
    own = f"{stem}-{suffix}" if suffix else stem
    return [stem, own, f"{path.parent.name[:50]}-{stem}", f"{stem[:50]}-{fingerprint(unit.address)}"]


def _key(folder: Path) -> str:
    return str(folder).casefold()


def _owner(folder: Path) -> tuple[str, str] | None:
    """The address and the signature of the input whose results a folder holds."""
    with suppress(OSError, BadInput):  # which the unit that gets the folder reports
        if (ledger := Ledger.read(folder)) and ledger.input:
            return ledger.input, ledger.recipe["input"]
    return None


def _check_apart(units: list[Unit]) -> None:
    """No result may land on an input, in one, or where one of its frames links to."""
    folders = {unit.folder.resolve(): unit.folder for unit in units}
    results = {(folder / name).resolve(): folder for folder in folders.values() for name in (*FOLDERS, *VIDEOS)}
    for unit in units:
        links = []
        with suppress(OSError):
            links = [file for file in _files(unit.input) if file.is_symlink()]
        for path in (unit.input, *links):
            real = Path(os.path.realpath(path))
            folder = folders.get(real) or next((results[p] for p in (real, *real.parents) if p in results), None)
            if folder:
                raise ZvosError(f"The output in {folder} would replace or mix with the input {path}: choose another")
