"""Getting the data sets that have direct addresses."""

import sys
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import pooch

from zvos.errors import ZvosError


class Archive(NamedTuple):
    url: str
    checksum: str | None = None  # as `algorithm:digest`, where one is published


_FBMS = "https://lmb.informatik.uni-freiburg.de/resources/datasets/fbms"
ARCHIVES = {
    "davis16": (
        Archive("https://graphics.ethz.ch/Downloads/Data/Davis/DAVIS-data.zip", "md5:0cb3cf9c5617209fa3cc4794e52a2ffa"),
    ),
    "davis17": (Archive("https://data.vision.ee.ethz.ch/csergi/share/davis/DAVIS-2017-trainval-480p.zip"),),
    "duts": (Archive("http://saliencydetection.net/duts/download/DUTS-TR.zip"),),
    "fbms": (Archive(f"{_FBMS}/FBMS_Trainingset.zip"), Archive(f"{_FBMS}/FBMS_Testset.zip")),
    "segtrack": (Archive("https://web.engr.oregonstate.edu/~lif/SegTrack2/SegTrackv2.zip"),),
}
STEPS = {
    "visal": (
        "Download ViSal (Wang, Shen and Shao, TIP 2015) from its authors: https://github.com/shenjianbing/videosal.",
        "Unpack it into {folder}, which then holds ViSal/ and GroundTruth/.",
    ),
    "youtube_vos": (
        "Register at https://youtube-vos.org and download train.zip of the 2018 or 2019 set.",
        "Unpack it into {folder}, which then holds train/JPEGImages, train/Annotations and train/meta.json.",
    ),
    "youtube_objects": (
        "Download the frames of YouTube-Objects v1.0 (Prest et al., CVPR 2012) and unpack each class into {folder}.",
        "Download the masks of Jain and Grauman (ECCV 2014) and unpack them into {folder} as well.",
    ),
}


def download(name: str, parent: Path) -> Path:
    """Fetch and unpack a set into `parent/name`, a folder that appears whole or not at all."""
    if name not in ARCHIVES:
        raise ZvosError(f"Cannot download {name!r}. Choose one of: {', '.join(sorted([*ARCHIVES, *STEPS]))}")
    target = parent / name
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise ZvosError(f"{target} already exists. Check it with zvos data check, or remove it to download again.")
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{name}-", dir=parent) as scratch:
        unpacked = Path(scratch) / name
        for archive in ARCHIVES[name]:
            _unpack(archive, Path(scratch), unpacked)
        unpacked.replace(target)
    return target


def _unpack(archive: Archive, scratch: Path, folder: Path) -> None:
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=1 << 20, timeout=60)
    try:
        file = pooch.retrieve(archive.url, archive.checksum, path=scratch, downloader=downloader)
    except OSError as error:  # which the errors of requests are too
        raise ZvosError(f"Cannot download {archive.url}: {error}") from error
    except ValueError as error:
        raise ZvosError(f"{archive.url} does not match its checksum {archive.checksum}. Try again.") from error
    try:
        with zipfile.ZipFile(file) as contents:
            contents.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ZvosError(f"{archive.url} is not a whole zip archive. Try again, or fetch it in a browser.") from error
    Path(file).unlink()
