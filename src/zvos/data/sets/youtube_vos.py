"""YouTube-VOS 2018 and 2019. Only `train` is read: `valid` labels just each object's first frame."""

from dataclasses import replace
from pathlib import Path

from zvos.data.sets.index import Index, stem, subfolders
from zvos.errors import ZvosError
from zvos.structures import DataSet, Video

LAYOUT = """YouTube-VOS/train/
  JPEGImages/<video>/00000.jpg
  Annotations/<video>/00000.png
  meta.json"""


def matches(root: Path) -> bool:
    return all((_train(root) / name).exists() for name in ("JPEGImages", "Annotations", "meta.json"))


def read(index: Index, *, every: int = 10, hold_out: int = 0) -> DataSet:
    """Train on one label in `every`. The last `hold_out` videos by name keep all their labels and are the test."""
    train = _train(index.root)
    names = sorted({*subfolders(train / "JPEGImages"), *subfolders(train / "Annotations")})
    if not isinstance(every, int) or every < 1:
        raise ZvosError(f"every must be a whole number from 1 up, not {every!r}")
    if not isinstance(hold_out, int) or not 0 <= hold_out <= len(names):
        raise ZvosError(f"hold_out must be a number of videos from 0 to {len(names)}, not {hold_out!r}")
    videos = [_video(index, train, name) for name in names]
    cut = len(videos) - hold_out
    thinned = tuple(replace(video, labels=dict(list(video.labels.items())[::every])) for video in videos[:cut])
    layout = f"YouTube-VOS train, objects merged, one label in {every}"
    return DataSet("youtube_vos", layout, train=thinned, test=tuple(videos[cut:]), protocol="fbms")


def _train(root: Path) -> Path:
    return root if root.name == "train" else root / "train"


def _video(index: Index, train: Path, name: str) -> Video:
    masks = train / "Annotations" / name
    video = index.video(name, train / "JPEGImages" / name, [masks], dense=False)
    unlabelled = (frame for i, frame in enumerate(video.frames) if i not in video.labels)
    index.notes += [f"The mask {masks / stem(frame)}.png is missing" for frame in unlabelled]
    return video
