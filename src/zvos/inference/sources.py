"""Every kind of input as a stream of upright RGB frames of one size."""

import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from zvos.errors import ZvosError
from zvos.files import list_files
from zvos.images import IMAGE_SUFFIXES, read_frame
from zvos.inference.source_frame import MAX_SIDE, FrameInfo, SourceFrame, check_size, numbered
from zvos.structures import Frame

__all__ = ["FrameInfo", "Source", "SourceFrame", "input_name", "open_source"]


@dataclass(frozen=True)
class Source:
    """An input. Each iteration reads it from the start, unless it is a one-shot iterator: then use `passes`."""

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
                raise ZvosError(
                    f"{self.label} has frames of mixed size: {first.name} is {first.size[1]}x{first.size[0]}, "
                    f"but {frame.name} is {width}x{height}"
                )
            yield frame
        if first is None:
            raise ZvosError(f"{self.label} has no frames")

    def passes(self, count: int) -> list[Iterator[SourceFrame]]:
        """Independent iterators, each of which may run in a thread of its own.

        Files are decoded once for each. A one-shot iterator's frames are held until the slowest has passed them.
        """
        return [iter(self) for _ in range(count)] if self.repeatable else _share(iter(self), count)


def open_source(source: str | Path | np.ndarray | Iterable[np.ndarray]) -> Source:
    """A video file, an image, a folder of frames or arrays. What can be checked without decoding is checked now."""
    if not isinstance(source, str | os.PathLike):
        return _open_arrays(source)
    path = Path(source)
    try:
        if source == "" or not path.exists():
            raise ZvosError(f"No such file or folder: {source}")
        if path.is_dir():
            return _open_images(path, [path / name for name in list_files(path, IMAGE_SUFFIXES)])
        if not path.is_file():
            raise ZvosError(f"{path} is a pipe or a device: save the video to a file first")
        if not path.stat().st_size:
            raise ZvosError(f"{path} is empty")
        if path.suffix.lower() in IMAGE_SUFFIXES and not _probe_image(path):
            return _open_images(path, [path])
    except OSError as error:
        raise ZvosError(f"Cannot read {path}: {error.strerror}") from error
    from zvos.inference import video_file

    return Source(input_name(path), video_file.probe(path), str(path), lambda: video_file.read_video(path))


def input_name(path: Path) -> str:
    path = Path(os.path.abspath(path))
    return (path.name if path.is_dir() else path.stem) or "frames"


def _open_images(path: Path, files: list[Path]) -> Source:
    if not files:
        raise ZvosError(f"{path} has no frames: it holds no {', '.join(sorted(IMAGE_SUFFIXES))} files")
    stems: dict[str, Path] = {}
    for file in files:
        other = stems.setdefault(file.stem.casefold(), file)
        if other != file:
            raise ZvosError(f"{other.name} and {file.name} in {path} would get the same mask: remove or rename one")
    _probe_image(files[0])
    return Source(input_name(path), len(files), str(path), lambda: (SourceFrame(f.stem, read_frame(f)) for f in files))


def _probe_image(path: Path) -> bool:
    """Refuse an image that is too large, before decoding it. Returns whether it is an animation."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            check_size(path, *image.size)
            return image.format in ("PNG", "WEBP") and getattr(image, "is_animated", False)
    except Image.DecompressionBombError as error:
        raise ZvosError(f"{path} is too large, and the limit is {MAX_SIDE} pixels a side: scale it down") from error
    except OSError:
        return False  # read_frame, which knows more kinds of image, reports it


def _open_arrays(arrays: np.ndarray | Iterable[np.ndarray]) -> Source:
    if isinstance(arrays, np.ndarray):
        if arrays.ndim < 3 or (arrays.ndim == 3 and arrays.shape[2] in (1, 3, 4)):
            arrays = arrays[None]
        if len(arrays):
            _to_rgb(arrays[0])
    if not isinstance(arrays, Iterable):
        raise ZvosError(f"Expected a path, an array or an iterable of arrays, not {type(arrays).__name__}")
    return Source(
        "frames",
        len(arrays) if isinstance(arrays, Sized) else None,
        "The input",
        lambda: (SourceFrame(numbered(index), _to_rgb(array)) for index, array in enumerate(arrays)),
        repeatable=isinstance(arrays, np.ndarray | list | tuple),
    )


def _to_rgb(array: np.ndarray) -> Frame:
    """A copy, since a camera loop may fill the same buffer again."""
    array = np.asarray(array)
    if array.dtype != np.uint8:
        raise ZvosError(f"Frames must be uint8 arrays, not {array.dtype}: scale them to 0-255 and convert them")
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4))):
        raise ZvosError(f"A frame must be (H, W) or (H, W, C) with 1, 3 or 4 channels last, not {array.shape}")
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
