"""Opening every file of a data set, to find what would stop a run hours in."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from zvos.errors import ZvosError
from zvos.images import read_frame
from zvos.structures import Video

Size = tuple[int, ...]


class Checked(NamedTuple):
    """What was found in one video."""

    faults: list[str]  # unreadable and mismatched files
    shares: list[float]  # of its frame that the object covers, in each label that could be read


def check_videos(videos: Sequence[Video], *, reduced_masks: bool = False) -> Iterator[Checked]:
    """`reduced_masks` allows masks smaller than their frames."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        yield from pool.map(lambda video: _check(video, reduced_masks), videos)
    finally:
        pool.shutdown(cancel_futures=True)


def _check(video: Video, reduced_masks: bool) -> Checked:
    faults, shares, sizes = list[str](), list[float](), dict[int, Size]()
    for index, frame in enumerate(video.frames):
        try:
            if os.path.lexists(frame):  # the index has already named those that are missing
                sizes[index] = read_frame(frame).shape[:2]
        except ZvosError as error:
            faults.append(str(error))
    usual = Counter(sizes.values()).most_common(1)[0][0] if sizes else None
    for index, size in sizes.items():
        if usual and size != usual:
            frame = video.frames[index]
            faults.append(f"The frame {frame} is {_text(size)}, but the rest of {video.name} is {_text(usual)}")
    for index, label in video.labels.items():
        masks = []
        for file in label.files:
            try:
                masks.append(label.decode(file))
            except ZvosError as error:
                faults.append(str(error))
                continue
            size, frame = masks[-1].shape, video.frames[index]
            expected = sizes.get(index, size)
            fits = size[0] <= expected[0] and size[1] <= expected[1] if reduced_masks else size == expected
            if not fits:
                faults.append(f"The mask {file} is {_text(size)}, but its frame {frame} is {_text(expected)}")
        if len({mask.shape for mask in masks}) == 1:
            shares.append(int(np.count_nonzero(np.logical_or.reduce(masks))) / masks[0].size)
    return Checked(faults, shares)


def _text(size: Size) -> str:
    return f"{size[1]}x{size[0]}"
