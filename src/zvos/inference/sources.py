"""Every kind of input as a stream of upright RGB frames of one size."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from zvos.errors import ZvosError
from zvos.images import IMAGE_SUFFIXES, read_frame, to_frame
from zvos.inference.contents import TIFF_SUFFIXES, count_pages, look_inside
from zvos.structures import Frame
from zvos.video.part import WHOLE, Part
from zvos.video.source_frame import BadInput, DamagedInput, FrameInfo, SourceFrame, check_size, list_some, numbered

__all__ = ["FrameInfo", "Source", "SourceFrame", "input_name", "open_source"]

Reader = Callable[[], AbstractContextManager[Callable[[int], Frame]]]  # opens images, to read them by number


@dataclass(frozen=True)
class Source:
    """An input. Each iteration reads it from the start, unless it is a one-shot iterator: then use `passes`.

    Frames that cannot be read are left out, and `DamagedInput` names them after the last frame.
    """

    name: str
    count: int | None  # for showing progress: a video file's may be an estimate
    label: str  # what errors call it
    read: Callable[[], Iterator[SourceFrame]]
    repeatable: bool = True

    def __iter__(self) -> Iterator[SourceFrame]:
        first = None
        for frame in self.read():
            height, width = frame.size
            check_size(self.label, width, height)
            first = first or frame.info
            if frame.size != first.size:
                raise BadInput(
                    f"{self.label} has frames of mixed size: {first.name} is {first.size[1]}x{first.size[0]}, "
                    f"but {frame.name} is {width}x{height}"
                )
            yield frame
        if first is None:
            raise BadInput(f"{self.label} has no frames, or none from the start to the end that were given")

    def passes(self, count: int) -> list[Iterator[SourceFrame]]:
        """Independent iterators, each of which may run in a thread of its own.

        Files are decoded once for each. A one-shot iterator's frames are held until the slowest has passed them.
        """
        return [iter(self) for _ in range(count)] if self.repeatable else _share(iter(self), count)


def open_source(source: str | Path | np.ndarray | Iterable[np.ndarray], part: Part = WHOLE) -> Source:
    """A video file, an image, a folder of frames or arrays. What can be checked without decoding is checked now."""
    if not isinstance(source, str | os.PathLike):
        return _open_arrays(source, part)
    path = Path(source)
    try:
        if source == "" or not path.exists():
            raise BadInput(f"No such file or folder: {source}")
        if path.is_dir():
            return _open_folder(path, part)
        if not path.is_file():
            raise BadInput(f"{path} is a pipe or a device: save the video to a file first")
        if not path.stat().st_size:
            raise BadInput(f"{path} is empty")
        if path.suffix.lower() in IMAGE_SUFFIXES:
            pages = count_pages(path)
            if pages == 1:
                return _open_files(path, [path], part)
            if path.suffix.lower() in TIFF_SUFFIXES:
                return _open_images(path, [numbered(n) for n in range(pages)], partial(_stack, path), part)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}") from error
    from zvos.video.reader import VideoFile

    video = VideoFile(path, part)
    return Source(input_name(path), video.count, str(path), video.frames)


def input_name(path: Path) -> str:
    path = Path(os.path.abspath(path))
    return (path.name if path.is_dir() else path.stem) or "frames"


def _open_folder(path: Path, part: Part) -> Source:
    files, members = look_inside(path)
    if members:
        raise BadInput(f"{path} holds videos, such as {members[0].name}, and is not one itself: give one of them")
    if not files:
        raise BadInput(f"{path} has no frames: it holds no videos and no {', '.join(sorted(IMAGE_SUFFIXES))} files")
    stems: dict[str, Path] = {}
    for file in files:
        other = stems.setdefault(file.stem.casefold(), file)
        if other != file:
            raise BadInput(f"{other.name} and {file.name} in {path} would get the same mask: remove or rename one")
    count_pages(files[0])  # for its check of the size
    return _open_files(path, files, part)


def _open_files(path: Path, files: list[Path], part: Part) -> Source:
    return _open_images(path, [file.stem for file in files], lambda: nullcontext(lambda n: read_frame(files[n])), part)


@contextmanager
def _stack(path: Path) -> Iterator[Callable[[int], Frame]]:
    """The file stays open, since finding a page in it means walking all before it."""

    def page(number: int) -> Frame:
        try:
            image.seek(number)
            return to_frame(ImageOps.exif_transpose(image), path)
        except (OSError, ValueError) as error:
            raise BadInput(f"Cannot read page {number} of {path}: it is damaged") from error

    try:
        image = Image.open(path)
    except UnidentifiedImageError:  # floating-point colours
        yield partial(read_frame, path)
        return
    with image:
        yield page


def _open_images(path: Path, names: list[str], opened: Reader, part: Part) -> Source:
    kept = range(len(names))[part.as_slice(path)]

    def read() -> Iterator[SourceFrame]:
        faults: dict[str, ZvosError] = {}
        with opened() as load:
            for number in kept:
                try:
                    yield SourceFrame(names[number], load(number))
                except ZvosError as error:
                    faults[names[number]] = error
        if faults:
            first = next(iter(faults.values()))
            if len(faults) == len(kept):
                raise BadInput(str(first))
            raise DamagedInput(f"{path} is damaged, with no mask for {list_some(list(faults))}. {first}")

    return Source(input_name(path), len(kept), str(path), read)


def _open_arrays(arrays: np.ndarray | Iterable[np.ndarray], part: Part) -> Source:
    if isinstance(arrays, np.ndarray):
        if arrays.ndim < 3 or (arrays.ndim == 3 and arrays.shape[2] in (1, 3, 4)):
            arrays = arrays[None]
        if len(arrays):
            _to_rgb(arrays[0])
    if not isinstance(arrays, Iterable):
        raise BadInput(f"Expected a path, an array or an iterable of arrays, not {type(arrays).__name__}")
    kept = part.as_slice("The input")
    return Source(
        "frames",
        len(range(len(arrays))[kept]) if isinstance(arrays, Sized) else None,
        "The input",
        lambda: (SourceFrame(numbered(n), _to_rgb(x)) for n, x in islice(enumerate(arrays), kept.start, kept.stop)),
        repeatable=isinstance(arrays, np.ndarray | list | tuple),
    )


def _to_rgb(array: np.ndarray) -> Frame:
    """A copy, since a camera loop may fill the same buffer again."""
    array = np.asarray(array)
    if array.dtype != np.uint8:
        raise BadInput(f"Frames must be uint8 arrays, not {array.dtype}: scale them to 0-255 and convert them")
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4))):
        raise BadInput(f"A frame must be (H, W) or (H, W, C) with 1, 3 or 4 channels last, not {array.shape}")
    check_size("The input", array.shape[1], array.shape[0])
    array = np.atleast_3d(array)
    return array.repeat(3, 2) if array.shape[2] == 1 else array[..., :3].copy()


def _share(frames: Iterator[SourceFrame], count: int) -> list[Iterator[SourceFrame]]:
    """As `itertools.tee`, which is not safe between threads and frees frames only by the dozens."""
    queues: list[deque[SourceFrame]] = [deque() for _ in range(count)]
    lock = threading.Lock()

    def one_pass(queue: deque[SourceFrame]) -> Iterator[SourceFrame]:
        while True:
            if not queue:
                with lock:
                    if not queue:
                        frame = next(frames, None)
                        if frame is None:
                            return
                        for each in queues:
                            each.append(frame)
            yield queue.popleft()

    return [one_pass(queue) for queue in queues]
