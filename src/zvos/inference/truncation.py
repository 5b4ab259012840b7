"""Whether a video file is shorter than its own headers say.

FFmpeg reads such a file up to the break and reports a normal end. Counting frames or seconds cannot tell it from a
whole file with an edit list or longer audio, but counting bytes can.
"""

import struct
from pathlib import Path
from typing import BinaryIO


def is_truncated(path: Path, demuxer: str) -> bool:
    """`demuxer` is FFmpeg's name for the format. False for formats that do not state their length."""
    promised = {
        "mov": _mp4_end,
        "matroska": _matroska_end,
        "avi": _avi_end,
        "asf": _asf_end,
        "mpegts": _ts_end,
        "ogg": _ogg_end,
        "gif": _gif_end,
    }.get(demuxer.split(",")[0])
    if promised is None:
        return False
    size = path.stat().st_size
    with path.open("rb") as file:
        return promised(file, size) > size


def _read(file: BinaryIO, start: int, count: int) -> bytes:
    file.seek(start)
    return file.read(count).ljust(count, b"\0")


def _mp4_end(file: BinaryIO, size: int) -> int:
    start = end = 0
    while start < size:
        length, kind, long_length = struct.unpack(">I4sQ", _read(file, start, 16))
        length = long_length if length == 1 else length
        if length < 8:  # this box runs to the end of the file
            break
        start += length
        if kind in (b"moov", b"moof", b"mdat"):  # phones append data of their own, which need not be boxes
            end = start
    return end


def _matroska_end(file: BinaryIO, size: int) -> int:
    end = 0
    for _ in ("header", "segment"):  # each is an id of four bytes, then a length whose first set bit gives its width
        field = _read(file, end + 4, 8)
        width = 9 - field[0].bit_length()
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(field[:width]) & unknown
        if length == unknown:  # a live recording
            return size
        end += 4 + width + length
    return end


def _avi_end(file: BinaryIO, size: int) -> int:
    end = 0
    while end < size:
        kind, length = struct.unpack("<4sI", _read(file, end, 8))
        if kind != b"RIFF" or length == 0xFFFFFFFF:  # written to a pipe
            break
        end += 8 + length
    return end


def _asf_end(file: BinaryIO, size: int) -> int:
    end = 0
    for _ in ("header", "data"):  # each is an id of 16 bytes, then its length
        end += int.from_bytes(_read(file, end + 16, 8), "little")
    return end


def _ts_end(file: BinaryIO, size: int) -> int:
    """Packets of 188 bytes start with a G. Camcorders and broadcasts put 4 or 16 more bytes between them."""
    tail = _read(file, max(size - 2048, 0), 2048)[:size][::-1]
    for step in (188, 192, 204):
        for back in reversed(range(step)):
            if set(tail[back::step]) == {ord("G")}:
                return size - 1 - back + 188
    return size


def _ogg_end(file: BinaryIO, size: int) -> int:
    end = 0
    while (page := _read(file, end, 27)).startswith(b"OggS"):  # its last byte counts the lengths that follow
        end += 27 + page[-1] + sum(_read(file, end + 27, page[-1]))
    return end


def _gif_end(file: BinaryIO, size: int) -> int:
    def palette(start: int) -> int:
        (flags,) = _read(file, start, 1)
        return 6 << (flags & 7) if flags & 128 else 0

    end = 13 + palette(10)
    while (kind := _read(file, end, 1)) in (b"!", b","):  # an extension or an image
        end += 2 if kind == b"!" else 11 + palette(end + 9)
        while length := _read(file, end, 1)[0]:
            end += 1 + length
        end += 1
    return end
