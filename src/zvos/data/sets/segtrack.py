"""SegTrack v2: every frame is labelled, with a folder for each object where there are several."""

from pathlib import Path

from zvos.data.sets.index import Index, subfolders
from zvos.structures import DataSet

LAYOUT = """SegTrackv2/
  JPEGImages/<sequence>/<frame>.png or .bmp
  GroundTruth/<sequence>/[<object>/]<frame>.png or .bmp"""


def matches(root: Path) -> bool:
    return (root / "JPEGImages").is_dir() and (root / "GroundTruth").is_dir()


def read(index: Index) -> DataSet:
    frames, truth = index.root / "JPEGImages", index.root / "GroundTruth"
    videos = []
    for name in sorted({*subfolders(frames), *subfolders(truth)}):
        objects = [truth / name / number for number in subfolders(truth / name)] or [truth / name]
        videos.append(index.video(name, frames / name, objects, dense=True))
    return DataSet("segtrack", "SegTrack v2, objects merged", test=tuple(videos), protocol="fbms")
