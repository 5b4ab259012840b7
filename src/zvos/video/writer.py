"""Video files with the timing and the sound of the frames that they are given."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import cv2
from av.video.reformatter import VideoReformatter

from zvos.files import atomic
from zvos.video.colours import BT709
from zvos.video.sound import Soundtrack
from zvos.video.source_frame import SourceFrame

CLOCK = 120_000  # ticks a second, in which every usual frame rate is exact
RATE = 24  # frames a second, for frames that have no time
LIMITED = 1  # FFmpeg's code for video's usual range of levels


class Encoding(NamedTuple):
    codec: str
    pixels: str
    options: dict[str, str]
    sound: str


# Without B-frames or hidden frames, packets keep the order of frames, and so each can state how long it is shown.
ENCODINGS = {
    "mp4": Encoding("libx264", "yuv420p", {"preset": "superfast", "crf": "20", "bf": "0"}, "aac"),
    "webm": Encoding(
        "libvpx-vp9",
        "yuva420p",
        {"crf": "20", "b": "0", "deadline": "realtime", "cpu-used": "7", "row-mt": "1", "lag-in-frames": "0"},
        "libopus",
    ),
    "mov": Encoding("prores_aw", "yuva444p10le", {"profile": "4"}, "pcm_s24le"),  # profile 4 is ProRes 4444
}


@contextmanager
def video_writer(path: Path, first: SourceFrame) -> Iterator[Callable[[SourceFrame], None]]:
    """Yield a function that adds a frame like `first`: RGB for `.mp4`, and RGBA for `.webm` and `.mov`.

    The file appears, whole, when the block ends normally.
    """
    kind, start = path.suffix[1:], first.time or Fraction(0)
    encoding = ENCODINGS[kind]
    below, beside = (0 if kind == "webm" else side % 2 for side in first.size)  # the others need even sides
    muxing = {"movflags": "+faststart"} if kind == "mp4" else {}
    with atomic(path) as partial, av.open(partial, "w", kind, muxing) as file:
        rate = (1 / first.duration).limit_denominator(1001) if first.duration else Fraction(RATE)
        stream = file.add_stream(encoding.codec, rate=max(rate, Fraction(1)), options=encoding.options)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = first.size[0] + below, first.size[1] + beside, encoding.pixels
        stream.time_base = codec.time_base = Fraction(1, CLOCK)
        codec.sample_aspect_ratio = first.aspect
        codec.colorspace, codec.color_primaries, codec.color_trc, codec.color_range = BT709, BT709, BT709, LIMITED
        soundtrack = Soundtrack(file, encoding.sound, first.sound, start) if first.sound else None
        scaler, durations, last = VideoReformatter(), dict[int | None, int](), -CLOCK // RATE

        def encode(picture: av.VideoFrame | None) -> None:
            for packet in stream.encode(picture):
                packet.duration = durations.pop(packet.pts)
                file.mux(packet)

        def add(frame: SourceFrame) -> None:
            nonlocal last
            image = cv2.copyMakeBorder(frame.image, 0, below, 0, beside, cv2.BORDER_REPLICATE)
            picture = av.VideoFrame.from_numpy_buffer(image, "rgb24" if kind == "mp4" else "rgba")  # type: ignore
            picture = scaler.reformat(picture, format=encoding.pixels, dst_colorspace=BT709, dst_color_range=LIMITED)
            picture.color_primaries = picture.color_trc = BT709  # ProRes takes these from each picture
            last = last + CLOCK // RATE if frame.time is None else max(round((frame.time - start) * CLOCK), last + 1)
            picture.pts, picture.time_base = last, Fraction(1, CLOCK)
            duration = durations[last] = round(CLOCK * (frame.duration or Fraction(1, RATE)))
            encode(picture)
            if soundtrack:
                soundtrack.advance(Fraction(last + duration, CLOCK))

        yield add
        encode(None)
        if soundtrack:
            soundtrack.finish()
