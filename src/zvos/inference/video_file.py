"""Frames from any video file that FFmpeg reads."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from zvos.errors import ZvosError
from zvos.inference.source_frame import SourceFrame, check_size, numbered
from zvos.inference.truncation import is_truncated
from zvos.structures import Frame

Matrix = tuple[int, int, int, int]  # (a, b, c, d): the stored pixel (x, y) is shown at (ax + cy, bx + dy)


@contextmanager
def _open(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        # The whitelist keeps a playlist from reaching the network.
        container = av.open(path, options={"protocol_whitelist": "file"})
    except av.FFmpegError as error:
        raise ZvosError(f"Cannot read {path}: it is truncated, damaged or not a video ({error.strerror})") from error
    with container:
        streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if not streams or container.format.name == "tty":  # FFmpeg would draw a text file as a terminal
            raise ZvosError(f"{path} holds no video")
        best = container.streams.best("video")
        stream = next((s for s in streams if s is best), streams[0])
        if stream.codec_context is None:
            raise ZvosError(f"Cannot read {path}: FFmpeg has no decoder for its video")
        yield container, stream


def probe(path: Path) -> int | None:
    """Refuse a file that cannot be read whole. Returns its number of frames, or an estimate, or None."""
    with _open(path) as (container, stream):
        if is_truncated(path, container.format.name):
            raise ZvosError(f"{path} is truncated: it is shorter than its header says")
        check_size(path, stream.codec_context.width, stream.codec_context.height)
        seconds = Fraction(container.duration or 0, av.time_base)
        # An edit list shows fewer frames than are stored, and a file written to a pipe may claim any number.
        counts = (stream.frames, round(seconds * (stream.average_rate or 0)))
        return min((count for count in counts if 0 < count < path.stat().st_size), default=None)


def read_video(path: Path) -> Iterator[SourceFrame]:
    with _open(path) as (container, stream):
        stream.codec_context.thread_type = "AUTO"
        converter, base = VideoReformatter(), _known(stream.time_base, otherwise=1)
        usual = 1 / _known(stream.guessed_rate, otherwise=25)
        aspect = _known(stream.sample_aspect_ratio, otherwise=1)
        expected = origin = Fraction(0)
        time = None
        for index, frame in enumerate(_decode(path, container, stream)):
            if index == 0:
                matrix = _display_matrix(frame)
                aspect = 1 / aspect if _swaps_axes(matrix) else aspect
            ticks = frame.dts if container.format.name == "avi" else frame.pts  # AVI stores no time of display
            stamp = expected + origin if ticks is None else ticks * base
            if time is None or stamp - origin <= time:  # the first frame, or a clock that was set back
                origin = stamp - expected
            time, duration = stamp - origin, frame.duration * base if frame.duration > 0 else usual
            expected = time + duration
            image = np.asarray(converter.reformat(frame, format="rgb24").to_ndarray(), np.uint8)
            yield SourceFrame(numbered(index), _upright(image, matrix), time, duration, aspect)


def _known(ratio: av.AVRational, otherwise: int) -> Fraction:
    return Fraction(ratio.num, ratio.den) if ratio else Fraction(otherwise)


def _decode(path: Path, container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    count, cut_short = 0, False
    try:
        for packet in container.demux(stream):
            if packet.size:
                last, cut_short = packet, packet.is_corrupt
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                if count:
                    raise
                continue  # a recorded broadcast can start before its first key frame
            cut_short |= any(frame.is_corrupt and frame.pts == last.pts for frame in frames)
            count += len(frames)
            yield from frames
    except av.FFmpegError as error:
        raise ZvosError(f"{path} is truncated or damaged after {count} frames ({error.strerror})") from error
    if not count:
        raise ZvosError(f"{path} has no frames that FFmpeg can decode")
    if container.format.name == "yuv4mpegpipe":  # FFmpeg drops a part of a frame in silence
        cut_short = (last.pos or 0) + last.size < path.stat().st_size
    if cut_short:
        raise ZvosError(f"{path} is truncated after {count} frames")


def _display_matrix(frame: av.VideoFrame) -> Matrix:
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return 1, 0, 0, 1
    a, b, _, c, d = struct.unpack_from("5i", bytes(data))
    return a, b, c, d


def _swaps_axes(matrix: Matrix) -> bool:
    return abs(matrix[1]) > abs(matrix[0])


def _upright(image: Frame, matrix: Matrix) -> Frame:
    across, down = matrix[0], matrix[3]
    turned: np.ndarray = image
    if _swaps_axes(matrix):
        turned, across, down = cv2.transpose(image), matrix[2], matrix[1]
    if across < 0:
        turned = cv2.flip(turned, 1)
    if down < 0:
        turned = cv2.flip(turned, 0)
    return np.ascontiguousarray(turned)
