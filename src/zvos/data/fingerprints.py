"""Fingerprints of a data set's files: to notice that it changed, and to know a video again under another name."""

import hashlib
import os
from collections.abc import Collection, Iterable
from functools import lru_cache

from zvos.files import fingerprint
from zvos.structures import DataSet, Video

COMPRESSED = (".jpg", ".jpeg", ".png", ".webp", ".avif")
TAIL = 4096  # bytes. Any edit of a compressed frame changes its length or its end, so the rest need not be read
PROBES = 3  # frames that stand for a video


@lru_cache(1 << 19)
def _hash(path: str, size: int, _modified: int, whole: bool) -> str:
    with open(path, "rb", buffering=0) as file:
        file.seek(0 if whole else max(size - TAIL, 0))
        return hashlib.sha256(b"%d:%b" % (size, file.read())).hexdigest()[:12]


def file_hash(path: str, whole: bool = True) -> str:
    """Of the contents, so that it survives copying."""
    status = os.stat(path)
    return _hash(path, status.st_size, status.st_mtime_ns, whole)


def frame_hashes(frames: Iterable[str]) -> list[str]:
    return [file_hash(frame, whole=not frame.lower().endswith(COMPRESSED)) for frame in frames]


def folder_hash(folder: str) -> str:
    """Of a tree of pictures or flow files."""
    paths = sorted(os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return fingerprint([(os.path.relpath(path, folder), file_hash(path, whole=False)) for path in paths])


def describe_set(data: DataSet) -> dict[str, str]:
    """A fingerprint for each thing that can change, so that the change can be named."""
    splits = {"train": data.train, "dev": data.dev, "test": data.test}
    videos = sorted({video.name: video for split in splits.values() for video in split}.items())
    return {
        "splits": fingerprint({split: [video.name for video in members] for split, members in splits.items()}),
        "frames": fingerprint([frame_hashes(video.frames) for _, video in videos]),
        "labels": fingerprint(
            [{t: [*map(file_hash, label.files)] for t, label in video.labels.items()} for _, video in videos]
        ),
    }


def probes(video: Video) -> list[str]:
    """The hashes of a few frames, away from the ends, where videos fade to the same black."""
    count = len(video.frames)
    places = sorted({count * (2 * n + 1) // (2 * PROBES) for n in range(PROBES)})
    return frame_hashes(video.frames[place] for place in places)


def is_among(video_probes: Collection[str], frames: Collection[str]) -> bool:
    """Whether most of a video's probes are among the hashes of other frames."""
    return 2 * sum(probe in frames for probe in video_probes) > len(video_probes)
