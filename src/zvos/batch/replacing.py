"""Replacing a folder's results by finished ones, without losing a file that the user made or edited."""

import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from zvos.batch.ledger import Ledger
from zvos.files import list_files
from zvos.inference.output_names import EDITED, FILE_LIST, FOLDERS, LEDGER, VIDEOS

STAGING = ".zvos-new"  # where results are written while the earlier ones still stand


def present_results(folder: Path) -> list[str]:
    """The names of the files that are, or could pass for, results."""
    kinds = [kind for kind in FOLDERS if (folder / kind).is_dir()]
    images = [f"{kind}/{name}" for kind in kinds for name in list_files(folder / kind, {".png"})]
    return images + [name for name in VIDEOS if os.path.lexists(folder / name)]


def settle(folder: Path) -> Path | None:
    """Put staged results in place if they are finished, and else drop them. Stopped midway, it can be run again.

    Returns the folder to which edited results were moved, if there were any.
    """
    staged, moved_to = Ledger.read(folder / STAGING), None
    if staged and staged.finished:
        if earlier := Ledger.read(folder):
            moved_to = _retire(earlier, keep_edits=earlier.recipe == staged.recipe)
        for name in present_results(staged.folder):
            (folder / name).parent.mkdir(exist_ok=True)
            if not os.path.lexists(folder / name):
                shutil.move(staged.folder / name, folder / name)
        (staged.folder / LEDGER).replace(folder / LEDGER)
    if (folder / STAGING).exists():
        shutil.rmtree(folder / STAGING)
    for place in (folder, *(folder / kind for kind in FOLDERS)):
        for partial in place.glob(f".{'[0-9a-f]' * 32}.partial"):  # what a kill left of a file
            partial.unlink()
    return moved_to


def _retire(earlier: Ledger, keep_edits: bool) -> Path | None:
    """Remove a ledger's results and then itself. Edited ones are moved aside, unless they stay where they are."""
    folder, moved = earlier.folder, False
    names = (EDITED if n == 1 else f"{EDITED}-{n}" for n in count(1))
    aside = next(folder / name for name in names if not os.path.lexists(folder / name))
    for name in present_results(folder):
        if name in earlier.files and not earlier.was_edited(name):
            (folder / name).unlink()
        elif not keep_edits:
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(folder / name, aside / name)
            moved = True
    for kind in FOLDERS:
        with suppress(OSError):
            (folder / kind).rmdir()
    for name in (FILE_LIST, LEDGER):
        (folder / name).unlink(missing_ok=True)
    return aside if moved else None
