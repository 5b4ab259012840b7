"""An MP4 file that browsers play, with the timing of the frames that it is given."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2

from zvos.files import atomic
from zvos.inference.source_frame import SourceFrame

CLOCK = 90_000  # ticks a second
RATE = 24  # frames a second, for frames that have no time
BT601, BT709 = 6, 1  # FFmpeg's codes


@contextmanager
def video_writer(path: Path, first: SourceFrame) -> Iterator[Callable[[SourceFrame], None]]:
    """Yield a function that adds a frame like `first`. The file appears, whole, when the block ends normally."""
    height, width = first.size
    with atomic(path) as partial, av.open(partial, "w", "mp4", {"movflags": "+faststart"}) as file:
        # Without B-frames, packets keep the order of frames, and so each can state how long it is shown.
        options = {"preset": "veryfast", "crf": "20", "bf": "0"}
        rate = (1 / first.duration).limit_denominator(1001) if first.duration else Fraction(RATE)
        stream = file.add_stream("libx264", rate=max(rate, Fraction(1)), options=options)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        stream.time_base = codec.time_base = Fraction(1, CLOCK)
        codec.sample_aspect_ratio = first.aspect
        codec.colorspace, codec.color_primaries, codec.color_trc = BT601, BT709, BT709  # OpenCV converts by BT.601
        durations: dict[int | None, int] = {}
        last = -CLOCK // RATE

        def encode(picture: av.VideoFrame | None) -> None:
            for packet in stream.encode(picture):
                packet.duration = durations.pop(packet.pts)
                file.mux(packet)

        def add(frame: SourceFrame) -> None:
            nonlocal last
            even = cv2.copyMakeBorder(frame.image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
            picture = av.VideoFrame.from_ndarray(cv2.cvtColor(even, cv2.COLOR_RGB2YUV_I420), "yuv420p")  # type: ignore
            last = last + CLOCK // RATE if frame.time is None else max(round(frame.time * CLOCK), last + 1)
            picture.pts, picture.time_base = last, Fraction(1, CLOCK)
            durations[last] = round(CLOCK * (frame.duration or Fraction(1, RATE)))
            encode(picture)

        yield add
        encode(None)
