"""Opening a video file, and comparing the packets that FFmpeg finds in it with what it states."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from zvos.video.source_frame import BadInput

SLACK = Fraction(1, 10)  # seconds, beyond one frame, by which a whole file may end before its stated length
OVERHEAD = {"matroska": 256, "flv": 256, "ogg": 600}  # more bytes than each puts between two packets


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        # The whitelist keeps a playlist from reaching the network.
        container = av.open(path, options={"protocol_whitelist": "file"})
    except av.FFmpegError as error:
        raise BadInput(f"Cannot read {path}: it is truncated, damaged or not a video ({error.strerror})") from error
    with container:
        streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if not streams or container.format.name == "tty":  # FFmpeg would draw a text file as a terminal
            raise BadInput(f"{path} holds no video")
        best = container.streams.best("video")
        stream = next((s for s in streams if s is best), streams[0])
        if stream.codec_context is None:
            raise BadInput(f"Cannot read {path}: FFmpeg has no decoder for its video")
        yield container, stream


def fraction(ratio: av.AVRational | None, otherwise: int = 1) -> Fraction:
    return Fraction(ratio.num, ratio.den) if ratio else Fraction(otherwise)


def frame_duration(stream: av.VideoStream) -> Fraction:
    """The usual one, in seconds."""
    return 1 / fraction(stream.guessed_rate, otherwise=25)


class Packets:
    """A video stream's packets, each with whether data was lost just before it.

    FFmpeg skips damage and takes a break for the end, both in silence. After the last packet, `truncated` says
    whether the file broke off.
    """

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.container, self.stream = container, stream
        self.format = container.format.name.split(",")[0]
        self.truncated = False
        # FFmpeg numbers an AVI's packets as it finds them. Its index knows better.
        listed = stream.index_entries if self.format == "avi" else ()
        self.listed = deque((entry.pos, entry.size, entry.timestamp) for entry in listed)
        self.shift: int | None = None  # from a listed position to the packet's
        self.has_index = self.format == "mov" or (bool(self.listed) and self.listed[-1][2] + 1 >= stream.frames / 2 > 0)

    @property
    def notices_every_loss(self) -> bool:
        """An index lists all packets, and in Matroska and FLV each starts where the last one ended."""
        return self.has_index or self.format in ("matroska", "flv")

    def __iter__(self) -> Iterator[tuple[av.Packet, bool]]:
        clocks = {stream.index: float(fraction(stream.time_base)) for stream in self.container.streams}
        reached, next_byte, lost = 0.0, None, False
        try:
            for packet in self.container.demux():
                ticks = packet.dts if packet.pts is None else packet.pts
                if ticks is None and not packet.size:
                    continue  # PyAV's sign of the end
                self.truncated = packet.is_corrupt
                reached = max(reached, ((ticks or 0) + (packet.duration or 0)) * clocks.get(packet.stream_index, 0))
                if self.format in OVERHEAD and packet.pos is not None:
                    lost |= next_byte is not None and packet.pos > next_byte + OVERHEAD[self.format]
                    size = packet.size + sum(data.data_size for data in packet.iter_sidedata())
                    next_byte = max(packet.pos, next_byte or 0) + size  # laced packets share a position
                if packet.stream_index == self.stream.index:
                    yield from self._overlooked(packet)
                    yield packet, lost or (packet.is_corrupt and not self.has_index)
                    lost = False
        except av.FFmpegError:
            self.truncated = True
        yield from self._overlooked(None)
        index = self.stream.index_entries
        self.truncated |= bool(len(index)) and index[-1].pos >= (self.container.size or math.inf)
        self.truncated |= reached + frame_duration(self.stream) + SLACK < self._stated_seconds()

    def _overlooked(self, found: av.Packet | None) -> Iterator[tuple[av.Packet, bool]]:
        """An empty, corrupt packet for each that an AVI's index lists before this one, which gets its listed time."""
        here = math.inf if found is None else found.pos or 0
        if self.shift is None and found is not None:
            self.shift = next((int(here) - position for position, size, _ in self.listed if size == found.size), None)
        while self.listed and self.shift is not None and self.listed[0][0] + self.shift <= here:
            position, _, ticks = self.listed.popleft()
            if found is not None and position + self.shift == here:
                found.dts = ticks
            else:
                packet = av.Packet()
                packet.dts, packet.is_corrupt, packet.is_keyframe = ticks, True, ticks == 0
                yield packet, False

    def _stated_seconds(self) -> Fraction:
        if self.format == "avi":  # FFmpeg shortens the duration to fit, and a file written to a pipe claims any count
            frames = self.stream.frames if self.stream.frames < (self.container.size or 0) else 0
            return frames * fraction(self.stream.time_base)
        stated = self.container.duration_estimation_method == "stream"
        return Fraction(self.container.duration or 0, av.time_base) if stated else Fraction(0)
