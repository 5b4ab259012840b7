"""Indexes of data sets as they lie on disk. Nothing here imports torch."""

import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from zvos.data.sets import davis, duts, fbms, folder, segtrack, visal, youtube_objects, youtube_vos
from zvos.data.sets.index import Index, subfolders
from zvos.data.sets.labels import blank_splits, decide_labels
from zvos.errors import ZvosError
from zvos.structures import DataSet

log = logging.getLogger(__name__)


class Reader(NamedTuple):
    layout: str
    matches: Callable[[Path], bool]
    read: Callable[..., DataSet]
    encoding: str | None = None  # of the published masks, which settles what the files leave open


# `auto` takes the first that matches, so the general layouts come last.
READERS = {
    "davis16": Reader(davis.LAYOUT_16, davis.matches_16, davis.read_16),
    "davis17": Reader(davis.LAYOUT_17, davis.matches_17, davis.read_17),
    "youtube_vos": Reader(youtube_vos.LAYOUT, youtube_vos.matches, youtube_vos.read),
    "fbms": Reader(fbms.LAYOUT, fbms.matches, fbms.read),
    "youtube_objects": Reader(youtube_objects.LAYOUT, youtube_objects.matches, youtube_objects.read, "0-255"),
    "segtrack": Reader(segtrack.LAYOUT, segtrack.matches, segtrack.read, "0-255"),
    "visal": Reader(visal.LAYOUT, visal.matches, visal.read, "0-255"),
    "duts": Reader(duts.LAYOUT, duts.matches, duts.read, "0-255"),
    "pack": Reader(folder.PACK_LAYOUT, folder.matches_pack, folder.read_pack),
    "folder": Reader(folder.LAYOUT, folder.matches, folder.read),
}


def open_set(
    name: str, root: str | Path, *, encoding: object = None, option: str = "data.options.encoding={}", **options: Any
) -> DataSet:
    """Index the set at `root`, which is its folder or that folder's parent. `name` is a reader's, or `auto`.

    `encoding` names that of the labels, and `option` is how messages tell the user to give it.
    """
    data, index = index_set(name, root, **options)
    index.raise_faults(data.name)
    data = read_labels(data, index, encoding, option)
    if index.faults:
        raise ZvosError(index.faults[0])
    if index.notes:
        more = f" (and {len(index.notes) - 1} more: see zvos data check)" if len(index.notes) > 1 else ""
        log.warning("%s%s", index.notes[0], more)
    return data


def index_set(name: str, root: str | Path, **options: Any) -> tuple[DataSet, Index]:
    """The files alone, whose labels cannot be read before `read_labels`. Faults are collected in the `Index`."""
    name, found = _locate(name, Path(root).expanduser().resolve())
    known = list(inspect.signature(READERS[name].read).parameters)[1:]
    if unknown := sorted(options.keys() - known):
        raise ZvosError(f"{name} has no option {unknown[0]!r}. Its options: {', '.join([*known, 'encoding'])}")
    index = Index(found)
    data = READERS[name].read(index, **options)
    if not (data.train or data.dev or data.test or index.faults):
        raise ZvosError(f"There is no labelled video in {found}. Expected:\n{READERS[name].layout}")
    return data, index


def read_labels(data: DataSet, index: Index, encoding: object, option: str) -> DataSet:
    """An indexed set with its labels' encoding decided. Splits without an object join the faults in the `Index`."""
    data = decide_labels(data, index.root, encoding, option, READERS[data.name].encoding)
    index.faults += blank_splits(data, index.root, option)
    return data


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
