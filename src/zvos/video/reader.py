"""Frames from any video file that FFmpeg reads, under their true numbers."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av

from zvos.video.colours import Converter
from zvos.video.container import Packets, fraction, frame_duration, open_video
from zvos.video.decoding import Decoder, Picture
from zvos.video.part import WHOLE, Part
from zvos.video.source_frame import BadInput, DamagedInput, Sound, SourceFrame, check_size, name_frames, numbered

TRIAL = 24  # pictures that are decoded to see whether each of a file's packets holds one


class Timed(NamedTuple):
    number: int
    time: Fraction  # seconds since the first picture
    picture: Picture


def _timed(pictures: Iterable[Picture]) -> Iterator[Timed]:
    expected = origin = Fraction(0)
    time = None
    for number, picture in enumerate(pictures):
        stamp = expected + origin if picture.stamp is None else picture.stamp
        if time is None or stamp - origin <= time:  # the first picture, or a clock that was set back
            origin = stamp - expected
        time = stamp - origin
        expected = time + picture.duration
        yield Timed(number, time, picture)


class VideoFile:
    """Refuses at once what can be seen without decoding. `count` is the part's frames, or an estimate, or None."""

    def __init__(self, path: Path, part: Part = WHOLE) -> None:
        self.path, self.part = path, part
        with open_video(path) as (container, stream):
            check_size(path, stream.codec_context.width, stream.codec_context.height)
            rate = fraction(stream.average_rate, otherwise=0) or 1 / frame_duration(stream)
            # An edit list shows fewer frames than are stored, and a file written to a pipe may claim any number.
            counts = [stream.frames, round(Fraction(container.duration or 0, av.time_base) * rate)]
        counts = [count for count in counts if 0 < count < path.stat().st_size]
        start, end = (p and round(p.value * (1 if p.in_frames else rate)) for p in (part.start, part.end))
        counts += [end] if end else []
        self.count = max(min(counts) - (start or 0), 0) if counts else None

    def frames(self) -> Iterator[SourceFrame]:
        """All that can be decoded. If that is not all, `DamagedInput` follows the last."""
        faults: dict[str, list[int]] = {"lost": [], "flawed": []}
        convert, sound, number, given = None, None, -1, 0
        with open_video(self.path) as (container, stream):
            packets, aspect = Packets(container, stream), fraction(stream.sample_aspect_ratio)
            for number, time, picture in _timed(Decoder(packets, self._first_packet)):
                if number == 0 and container.streams.audio:
                    origin = fraction(stream.time_base) * (stream.start_time or 0)
                    sound = Sound(self.path, origin if packets.format == "avi" else picture.stamp or Fraction(0))
                if self.part.is_over(number, time):
                    packets.truncated = False
                    break
                if not self.part.has_begun(number, time):
                    continue
                faults.get(picture.state, []).append(number)
                if frame := picture.frame:
                    check_size(self.path, frame.width, frame.height)
                    convert = convert or Converter(frame)
                    try:
                        image = convert(frame)
                    except av.FFmpegError as error:
                        kind = f"{frame.format.name} with the colour matrix number {frame.colorspace}"
                        raise BadInput(f"Cannot read {self.path}: FFmpeg cannot convert {kind} to RGB") from error
                    shown = 1 / aspect if convert.swaps_axes else aspect
                    yield SourceFrame(numbered(number), image, time, picture.duration, shown, sound)
                    given += 1
        damage = [f"FFmpeg cannot decode {name_frames(faults['lost'])}"] if faults["lost"] else []
        damage += [f"only a part of {name_frames(faults['flawed'])} is whole"] if faults["flawed"] else []
        damage += [f"it is truncated after frame {number}"] if packets.truncated and number >= 0 else []
        if damage:
            raise (DamagedInput if given else BadInput)(f"{self.path} is damaged: {'; '.join(damage)}")
        if number < 0:
            raise BadInput(f"{self.path} has no frames that FFmpeg can decode")

    @cached_property
    def _first_packet(self) -> int:
        """The last key frame before the part, or 0 if the frames before it cannot be counted without decoding."""
        if self.part.start is None:
            return 0
        first, counted = 0, []
        with open_video(self.path) as opened:
            for number, time, picture in _timed(Decoder(Packets(*opened), None)):
                counted += [picture.stamp] if number < TRIAL else []
                if self.part.has_begun(number - 1, time - Fraction(1, av.time_base)):
                    break
                first = picture.key_packet or first
        if not first:
            return 0
        with open_video(self.path) as opened:
            decoded = [picture.stamp for picture in islice(Decoder(Packets(*opened)), len(counted))]
        return first if decoded == counted else 0
