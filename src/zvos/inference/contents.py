"""What a path holds: one image or many, and a folder's frames or its videos."""

import os
import re
import warnings
from pathlib import Path

import cv2
from PIL import Image

from zvos.files import natural_key
from zvos.images import IMAGE_SUFFIXES
from zvos.inference.output_names import EDITED, FOLDERS, VIDEOS, is_output
from zvos.video.source_frame import MAX_SIDE, BadInput, check_size

TIFF_SUFFIXES = (".tif", ".tiff")
# Only the search of a folder goes by these. A file that is named itself may have any suffix.
VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".h264", ".hevc", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"}
)
THUMBNAIL = re.compile(r"(.*[-_. ])?(thumb|thumbnail|cover|folder|poster|preview|fanart)", re.IGNORECASE)
NEW_SUBFILE_TYPE = 254  # the TIFF tag whose lowest bit marks a page as a smaller copy of another


def count_pages(path: Path) -> int:
    """Of an image file, without decoding it. One that is too large is refused."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            check_size(path, *image.size)
            pages = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)  # a photo with its preview
            if pages > 1 and image.format == "TIFF":
                image.seek(1)
                return 1 if image.tag_v2.get(NEW_SUBFILE_TYPE, 0) & 1 else pages  # type: ignore[attr-defined]
            return pages
    except Image.DecompressionBombError as error:
        raise BadInput(f"{path} is too large, and the limit is {MAX_SIDE} pixels a side: scale it down") from error
    except Image.UnidentifiedImageError:  # Pillow has no mode for floating-point colours
        return max(cv2.imcount(str(path)), 1) if path.suffix.lower() in TIFF_SUFFIXES else 1
    except (OSError, SyntaxError, TypeError, EOFError) as error:
        raise BadInput(f"Cannot read {path}: {getattr(error, 'strerror', None) or 'it is damaged'}") from error


def look_inside(folder: Path, above: frozenset[Path] = frozenset()) -> tuple[list[Path], list[Path]]:
    """A folder's frames, or else its members: the videos, and the folders that hold any. Thumbnails are neither."""
    above |= {folder.resolve()}
    entries = [folder / name for name in sorted(os.listdir(folder), key=natural_key) if not name.startswith(".")]
    if is_output(folder):
        entries = [path for path in entries if path.name not in (*FOLDERS, *VIDEOS, EDITED)]
    images = [path for path in entries if path.suffix.lower() in IMAGE_SUFFIXES]
    others = [path for path in entries if path.suffix.lower() not in IMAGE_SUFFIXES]
    members = [path for path in others if _is_member(path, above)]
    stems = {member.stem.casefold() for member in members}
    frames = [path for path in images if not THUMBNAIL.fullmatch(path.stem) and path.stem.casefold() not in stems]
    if frames and _is_stack(frames[0]):
        stacks = set(filter(_is_stack, frames))
        frames, members = [path for path in frames if path not in stacks], [*members, *sorted(stacks)]
    if not members:
        return frames or images, []
    if len(frames) <= 1:
        return [], members
    # A numbered run with a preview or its labels beside it is one video. A camera's photos and videos are not.
    patterns = {_pattern(path) for path in frames}
    if len(patterns) > 1 or any(_pattern(member) in patterns for member in members):
        raise BadInput(
            f"{folder} holds both images, such as {frames[0].name}, and videos, such as {members[0].name}: "
            "name the videos themselves, or give the frames a folder of their own"
        )
    return frames, []


def _pattern(path: Path) -> str:
    return re.sub(r"\d+", "0", path.stem.casefold())


def _is_stack(path: Path) -> bool:
    try:
        return count_pages(path) > 1
    except BadInput:
        return False  # reading it reports that


def _is_member(path: Path, above: frozenset[Path]) -> bool:
    if not path.is_dir():
        return path.suffix.lower() in VIDEO_SUFFIXES
    try:
        return path.resolve() not in above and not is_output(path) and any(look_inside(path, above))
    except BadInput:
        return True  # so that it fails by itself, under its own name
    except PermissionError:
        return path.name != "lost+found"


def find_videos(path: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """The path itself, unless it is a folder of videos or of sequences: then all of those, at any depth."""
    try:
        members = look_inside(path, above)[1] if path.is_dir() else []
    except (BadInput, OSError):
        return [path]  # opening it reports that
    return [video for member in members for video in find_videos(member, above | {path.resolve()})] or [path]
