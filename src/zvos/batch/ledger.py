"""The record of an output folder: what it was made from, which files zvos wrote, and whether it is finished.

It has a line of JSON for each event and only ever grows, so that it stays true whenever a run is killed.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zvos.inference.output_names import FILE_LIST, LEDGER
from zvos.video.source_frame import BadInput

FORMAT = 1


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@dataclass
class Ledger:
    folder: Path
    input: str | None = None  # an absolute path; unknown for release 0.1
    recipe: dict[str, Any] = field(default_factory=dict)  # all that shaped the results
    files: dict[str, str | None] = field(default_factory=dict)  # each name's digest, once the file is written
    finished: bool = False
    damage: str | None = None  # what was wrong with the input, if a part of it got no masks

    @classmethod
    def read(cls, folder: Path) -> "Ledger | None":
        if (folder / LEDGER).exists():
            ledger = cls(folder)
            for line in (folder / LEDGER).read_bytes().splitlines():
                with suppress(ValueError):  # a line that a kill cut short
                    ledger._apply(json.loads(line))
            return ledger
        if (folder / FILE_LIST).exists():
            names = (folder / FILE_LIST).read_text("utf-8", "surrogateescape").split("\n")
            return cls(folder, files=dict.fromkeys(filter(None, names)), finished=True)
        return None

    @classmethod
    def begin(cls, folder: Path, source: str, recipe: dict[str, Any]) -> "Ledger":
        folder.mkdir(parents=True, exist_ok=True)
        ledger = cls(folder)
        ledger._add(format=FORMAT, input=source, recipe=recipe)
        return ledger

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield the path of a file that is written within the block."""
        self._add(file=name, digest=None)
        yield self.folder / name
        self._add(file=name, digest=file_digest(self.folder / name))

    def finish(self, damage: str | None = None) -> None:
        self._add(finished=True, damage=damage)

    def was_edited(self, name: str) -> bool:
        """Whether a listed file is no longer as zvos wrote it."""
        path = self.folder / name
        if self.files[name]:
            return file_digest(path) != self.files[name]
        listed = self.folder / FILE_LIST  # release 0.1 wrote its last image just after the list's last line
        return path.suffix == ".png" and listed.exists() and path.stat().st_mtime > listed.stat().st_mtime + 2

    def _add(self, **event: Any) -> None:
        with (self.folder / LEDGER).open("a", encoding="ascii") as file:
            file.write(json.dumps(event) + "\n")
        self._apply(event)

    def _apply(self, event: dict[str, Any]) -> None:
        if "file" in event:
            self.files[event["file"]] = event["digest"]
        elif "finished" in event:
            self.finished, self.damage = True, event["damage"]
        elif event["format"] > FORMAT:
            raise BadInput(f"{self.folder} was written by a newer zvos: choose another folder")
        else:
            self.input, self.recipe = event["input"], event["recipe"]
