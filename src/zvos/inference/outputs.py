"""Where results go, and writing them without harming an input or mixing two runs."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self, TextIO

import cv2
import numpy as np

from zvos.errors import ZvosError
from zvos.files import list_files
from zvos.images import IMAGE_SUFFIXES, write_png
from zvos.inference.overlay import draw
from zvos.inference.sources import FrameInfo, SourceFrame, input_name
from zvos.refine.logits import resize, to_mask, to_probability
from zvos.structures import Logits

FOLDERS = ("masks", "probabilities", "cutouts")
OVERLAY = "overlay.mp4"
RECORD = ".zvos-files"  # the files that a run wrote, one a line, so that no other file is ever removed


def plan_outputs(inputs: list[Path], out: Path, overwrite: bool = False, remove: bool = True) -> list[Path]:
    """A folder for each input. If all are safe to write, `overwrite` then removes earlier results from them.

    With `remove` off, it only checks.
    """
    folders = [out] if len(inputs) == 1 else [out / name for name in _distinct_names(inputs)]
    with _writing(out):
        for path in inputs:
            if not path.exists():
                raise ZvosError(f"No such file or folder: {path}")
        resolved = {path.resolve(): path for path in inputs}
        for folder in folders:
            _check_apart(folder, resolved)
        earlier = [file for folder in folders for file in _earlier_results(folder, overwrite)]
        if earlier:
            _check_not_linked(inputs, earlier)
        if not remove:
            return folders
        for file in earlier:
            file.unlink()
        for folder in {file.parent for file in earlier if file.suffix == ".png"}:
            if not folder.is_symlink() and not any(folder.iterdir()):
                folder.rmdir()
    return folders


def replace_results(source: Path, staging: Path, folder: Path, overwrite: bool) -> None:
    """Move finished results into `folder`, in place of the earlier ones."""
    plan_outputs([source], folder, overwrite)
    for name in [RECORD, *(staging / RECORD).read_text("utf-8", "surrogateescape").split("\n")[:-1]]:
        (folder / name).parent.mkdir(exist_ok=True)
        (staging / name).replace(folder / name)


def _distinct_names(inputs: list[Path]) -> list[str]:
    names, taken = [], {*FOLDERS, OVERLAY, RECORD}
    for path in inputs:
        name = stem = input_name(path)
        number = 1
        while name.casefold() in taken or not name.strip("."):
            number += 1
            name = f"{stem}-{number}"
        taken.add(name.casefold())
        names.append(name)
    return names


def _check_apart(folder: Path, inputs: dict[Path, Path]) -> None:
    """`inputs` maps resolved paths to the paths as given."""
    here, targets = folder.resolve(), [(folder / name).resolve() for name in (*FOLDERS, OVERLAY)]
    for resolved, path in inputs.items():
        if resolved == here or any(resolved.is_relative_to(target) for target in targets):
            raise ZvosError(f"The output in {folder} would replace or mix with the input {path}: choose another folder")
    for needed in (*folder.parents, folder, *(folder / name for name in FOLDERS)):
        if needed.exists() and not needed.is_dir():
            raise ZvosError(f"Cannot write to {folder}: {needed} is not a folder")


def _check_not_linked(inputs: list[Path], earlier: list[Path]) -> None:
    doomed = {file.resolve() for file in earlier}
    for folder in filter(Path.is_dir, inputs):
        for name in list_files(folder, IMAGE_SUFFIXES):
            if (folder / name).resolve() in doomed:
                raise ZvosError(f"The input {folder / name} links to a result to be replaced: choose another folder")


def _earlier_results(folder: Path, overwrite: bool) -> list[Path]:
    """The results that an earlier run left in `folder`, which is an error unless they may be replaced."""
    found = [f"{kind}/{n}" for kind in FOLDERS if (folder / kind).is_dir() for n in list_files(folder / kind, {".png"})]
    found += [OVERLAY] if os.path.lexists(folder / OVERLAY) else []
    record = folder / RECORD
    ours = set(record.read_text("utf-8", "surrogateescape").split("\n")) if record.exists() else set()
    for name in found:
        if name not in ours:
            raise ZvosError(f"{folder} already holds {name}, which zvos did not write: choose another folder")
    if found and not overwrite:
        raise ZvosError(f"{folder} holds the results of an earlier run: choose another folder, or pass --overwrite")
    return [folder / name for name in found]


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ZvosError(f"Cannot write to {folder}: {error.strerror}") from error


class Writer:
    """Writes one input's results, frame by frame. If the input fails midway, what was written stays valid."""

    def __init__(self, folder: Path, probabilities: bool = False, overlay: bool = False, cutouts: bool = False) -> None:
        self.folder, self.probabilities, self.overlay, self.cutouts = Path(folder), probabilities, overlay, cutouts
        self._open = ExitStack()
        self._record: TextIO | None = None
        self._add_to_video: Callable[[SourceFrame], None] | None = None

    @property
    def needs_pixels(self) -> bool:
        """If false, `write` also takes a `FrameInfo`."""
        return self.overlay or self.cutouts

    def __enter__(self) -> Self:
        with _writing(self.folder):
            _earlier_results(self.folder, overwrite=False)
        return self

    def __exit__(self, *_: object) -> None:
        with _writing(self.folder):
            self._open.close()  # as after a normal end, so that the video is finished

    def write(self, frame: SourceFrame | FrameInfo, logits: Logits) -> None:
        logits = resize(logits, frame.size)
        mask = to_mask(logits, frame.size)
        with _writing(self.folder):
            write_png(self._claim(f"masks/{frame.name}.png"), mask)
            if self.probabilities:
                levels = np.ceil(255 * to_probability(logits, frame.size) - 0.5)  # 128 and up is the mask
                write_png(self._claim(f"probabilities/{frame.name}.png"), levels.astype(np.uint8))
            if not self.needs_pixels:
                return
            if not isinstance(frame, SourceFrame):
                raise TypeError("Overlays and cut-outs need the frame's pixels")
            if self.cutouts:
                cutout = cv2.copyTo(cv2.cvtColor(frame.image, cv2.COLOR_RGB2RGBA), mask.view(np.uint8))
                write_png(self._claim(f"cutouts/{frame.name}.png"), cutout)
            if self.overlay:
                self._show(replace(frame, image=draw(frame.image, mask)))

    def _show(self, frame: SourceFrame) -> None:
        if self._add_to_video is None:
            from zvos.inference.video_writer import video_writer

            self._add_to_video = self._open.enter_context(video_writer(self._claim(OVERLAY), frame))
        self._add_to_video(frame)

    def _claim(self, name: str) -> Path:
        """Record a file before writing it, so that the record is complete even if the run is killed."""
        if self._record is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._record = self._open.enter_context((self.folder / RECORD).open("w", 1, "utf-8", "surrogateescape"))
        self._record.write(name + "\n")
        return self.folder / name
