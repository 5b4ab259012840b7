"""A source's sound, carried into a new file in step with its pictures."""

from collections.abc import Generator
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer

from zvos.video.container import fraction, open_video
from zvos.video.source_frame import Sound

RATE = 48_000  # samples a second; Opus takes no other
JITTER = RATE // 50  # samples by which a piece may miss the end of the last one, and still follow it directly
LEAD = 1  # seconds decoded before the start, since a decoder needs what came before


def _pieces(sound: Sound, start: Fraction) -> Generator[tuple[int, np.ndarray]]:
    """`(position, (2, n) samples)`, with positions counted in samples from `start` seconds into the video."""
    with open_video(sound.path) as (container, _):
        stream = container.streams.best("audio")
        if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
            return
        clock, origin, expected = fraction(stream.time_base), sound.origin, None
        resampler, kind = av.AudioResampler(), None
        try:
            for packet in container.demux(stream):
                if packet.pts is not None:
                    if expected is not None and packet.pts * clock - origin < expected - Fraction(1, 10):
                        origin = packet.pts * clock - expected  # the clock was set back, as between joined recordings
                    expected = (packet.pts + (packet.duration or 0)) * clock - origin
                    if expected < start - LEAD:
                        continue
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    continue  # silence takes its place
                for frame in frames:
                    if kind != (kind := (frame.format.name, frame.layout.name, frame.sample_rate)):
                        resampler = av.AudioResampler("fltp", "stereo", RATE, options={"rematrix_maxval": "1"})
                    for piece in resampler.resample(frame):
                        stamp = expected or 0 if piece.pts is None else piece.pts * fraction(piece.time_base) - origin
                        yield round((stamp - start) * RATE), piece.to_ndarray()
        except av.FFmpegError:
            return  # the file breaks off here, which reading its pictures reports


class Soundtrack:
    """A stereo stream in `file` that begins `start` seconds into the source's video. Gaps become silence."""

    def __init__(self, file: OutputContainer, codec: str, sound: Sound, start: Fraction) -> None:
        self.file, self.pieces = file, _pieces(sound, start)
        self.stream: av.AudioStream = file.add_stream(codec, rate=RATE, layout="stereo")  # type: ignore[assignment]
        self.stream.codec_context.bit_rate = 192_000
        self.written, self.position = 0, 0
        self.held = np.zeros((2, 0), np.float32)  # samples that wait, from `position` on

    def advance(self, seconds: Fraction) -> None:
        """Write the sound up to this time of the new file."""
        while (room := round(seconds * RATE) - self.written) > 0:
            if self.position > self.written:
                samples = np.zeros((2, min(self.position - self.written, room, RATE)), np.float32)
            else:
                skipped = self.written - self.position
                samples = self.held[:, skipped : skipped + room]
            if samples.size:
                frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
                frame.sample_rate, frame.pts, frame.time_base = RATE, self.written, Fraction(1, RATE)
                self.file.mux(self.stream.encode(frame))
                self.written += samples.shape[1]
            elif piece := next(self.pieces, None):
                end = self.position + self.held.shape[1]
                follows = self.held.size and abs(piece[0] - end) <= JITTER
                self.position, self.held = end if follows else piece[0], piece[1]
            else:
                return

    def finish(self) -> None:
        self.file.mux(self.stream.encode())
        self.pieces.close()
