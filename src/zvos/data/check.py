"""Opening every file of a data set, to find what would stop a run hours in."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from zvos.errors import ZvosError
from zvos.images import read_frame
from zvos.structures import Video

Size = tuple[int, ...]


def check_videos(videos: Sequence[Video], *, reduced_masks: bool = False) -> Iterator[list[str]]:
    """For each video, its unreadable and mismatched files. `reduced_masks` allows masks smaller than their frames."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        yield from pool.map(lambda video: list(_faults(video, reduced_masks)), videos)
    finally:
        pool.shutdown(cancel_futures=True)


def _faults(video: Video, reduced_masks: bool) -> Iterator[str]:
    sizes: dict[int, Size] = {}
    for index, frame in enumerate(video.frames):
        try:
            if os.path.lexists(frame):  # the index has already named those that are missing
                sizes[index] = read_frame(frame).shape[:2]
        except ZvosError as error:
            yield str(error)
    usual = Counter(sizes.values()).most_common(1)[0][0] if sizes else None
    for index, size in sizes.items():
        if usual and size != usual:
            yield f"The frame {video.frames[index]} is {_text(size)}, but the rest of {video.name} is {_text(usual)}"
    for index, label in video.labels.items():
        for file in label.files:
            try:
                size = label.decode(file).shape
            except ZvosError as error:
                yield str(error)
                continue
            expected = sizes.get(index, size)
            fits = size[0] <= expected[0] and size[1] <= expected[1] if reduced_masks else size == expected
            if not fits:
                yield f"The mask {file} is {_text(size)}, but its frame {video.frames[index]} is {_text(expected)}"


def _text(size: Size) -> str:
    return f"{size[1]}x{size[0]}"
