"""Indexes of data sets as they lie on disk. Nothing here imports torch."""

import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from zvos.data.sets import davis, duts, fbms, folder, segtrack, youtube_objects, youtube_vos
from zvos.data.sets.index import Index, subfolders
from zvos.errors import ZvosError
from zvos.structures import DataSet

log = logging.getLogger(__name__)


class Reader(NamedTuple):
    layout: str
    matches: Callable[[Path], bool]
    read: Callable[..., DataSet]


# `auto` takes the first that matches, so the general layouts come last.
READERS = {
    "davis16": Reader(davis.LAYOUT_16, davis.matches_16, davis.read_16),
    "davis17": Reader(davis.LAYOUT_17, davis.matches_17, davis.read_17),
    "youtube_vos": Reader(youtube_vos.LAYOUT, youtube_vos.matches, youtube_vos.read),
    "fbms": Reader(fbms.LAYOUT, fbms.matches, fbms.read),
    "youtube_objects": Reader(youtube_objects.LAYOUT, youtube_objects.matches, youtube_objects.read),
    "segtrack": Reader(segtrack.LAYOUT, segtrack.matches, segtrack.read),
    "duts": Reader(duts.LAYOUT, duts.matches, duts.read),
    "pack": Reader(folder.PACK_LAYOUT, folder.matches_pack, folder.read_pack),
    "folder": Reader(folder.LAYOUT, folder.matches, folder.read),
}


def open_set(name: str, root: str | Path, **options: Any) -> DataSet:
    """Index the set at `root`, which is its folder or that folder's parent. `name` is a reader's, or `auto`."""
    data, index = index_set(name, root, **options)
    index.raise_faults(data.name)
    if index.notes:
        more = f" (and {len(index.notes) - 1} more: see zvos data check)" if len(index.notes) > 1 else ""
        log.warning("%s%s", index.notes[0], more)
    if folder.UNSPLIT in data.layout:
        log.warning("%s has %s. To hold some out of training, list them in test.txt.", index.root, folder.UNSPLIT)
    return data


def index_set(name: str, root: str | Path, **options: Any) -> tuple[DataSet, Index]:
    """As `open_set`, but missing and mismatched files are collected in the `Index` and not raised."""
    name, found = _locate(name, Path(root).expanduser().resolve())
    known = list(inspect.signature(READERS[name].read).parameters)[1:]
    if unknown := sorted(options.keys() - known):
        raise ZvosError(f"{name} has no option {unknown[0]!r}. Its options: {', '.join(known) or 'none'}")
    index = Index(found)
    data = READERS[name].read(index, **options)
    if not (data.train or data.dev or data.test or index.faults):
        raise ZvosError(f"There is no labelled video in {found}. Expected:\n{READERS[name].layout}")
    return data, index


def recognise(root: Path) -> list[tuple[str, Path]]:
    """The reader for `root` itself, or else for each of its folders that holds a set."""
    return _matching(list(READERS), root)


def _matching(names: list[str], root: Path) -> list[tuple[str, Path]]:
    for folders in ([root], [root / child for child in subfolders(root)]):
        if found := [(name, path) for path in folders if (name := _first_match(names, path))]:
            return found
    return []


def _first_match(names: list[str], path: Path) -> str | None:
    try:
        return next((name for name in names if READERS[name].matches(path)), None)
    except PermissionError:  # such as lost+found beside the set
        return None


def _locate(name: str, root: Path) -> tuple[str, Path]:
    if name != "auto" and name not in READERS:
        raise ZvosError(f"Unknown data set {name!r}. Choose one of: auto, {', '.join(READERS)}")
    names = list(READERS) if name == "auto" else [name]
    found = _matching(names, root)
    if len(found) == 1:
        return found[0]
    if found:
        raise ZvosError(f"{root} holds several data sets. Give the folder of one: {_listing(found)}")
    problem = f"{root} holds no {'known' if name == 'auto' else name} data set"
    if not root.is_dir():
        problem = f"{root} is not a folder"
    elif others := recognise(root):
        problem += f", but it looks like {_listing(others)}"
    layouts = "\n".join(READERS[name].layout for name in names)
    raise ZvosError(f"{problem}. Give the set's folder or its parent. Expected:\n{layouts}")


def _listing(found: list[tuple[str, Path]]) -> str:
    return ", ".join(f"{name} in {path}" for name, path in found)
