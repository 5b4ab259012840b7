"""Every picture of a video stream in the order of display, with a stand-in for each that is lost or passed over."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from heapq import heappop, heappush
from typing import Literal

import av

from zvos.video.container import Packets, fraction, frame_duration


@dataclass(frozen=True)
class Picture:
    stamp: Fraction | None  # the file's clock, in seconds
    duration: Fraction
    state: Literal["whole", "flawed", "lost", "passed", "repeat"]
    frame: av.VideoFrame | None = None  # if it is whole or flawed
    key_packet: int | None = None  # of a key frame that was passed over: its packet's number


class Decoder:
    """Decodes from the key frame in packet number `first` on. With None, it passes over all packets.

    A gap in time can be a pause, and a packet can hold half a picture or an invisible one. Either therefore counts as
    a loss only between a sign of damage and the next key frame.
    """

    def __init__(self, packets: Packets, first: int | None = 0) -> None:
        self.packets, self.first = packets, first
        self.codec = packets.stream.codec_context
        # With a thread for each frame, FFmpeg hides errors and drops the frames around one. With a thread for each
        # slice, it does not patch up H.264.
        self.codec.thread_type = "NONE" if self.codec.name == "h264" else "SLICE"
        self.clock, self.usual = fraction(packets.stream.time_base), frame_duration(packets.stream)
        self.in_avi = packets.format == "avi"  # which stores no time of display
        index = packets.stream.index_entries  # a wiped key frame is known only to the index
        self.starts_with_key = packets.format == "mov" and len(index) > 0 and index[0].is_keyframe
        self.awaited: list[tuple[Fraction, int, Picture]] = []  # a heap of packets that have given no picture yet
        self.last: Picture | None = None
        self.given_up = deque[Fraction](maxlen=64)  # the stamps of the last pictures that were taken for lost
        self.shown: av.VideoFrame | None = None
        self.damaged = self.packets_lost = False
        self.recovery: Fraction | None = None  # the stamp of the first key frame since the damage

    def __iter__(self) -> Iterator[Picture]:
        started, entry = False, None  # `entry` is the stamp of the key frame that decoding began with
        for number, (packet, lost) in enumerate(self.packets):
            picture = self._picture(packet, "lost" if packet.size or packet.is_corrupt else "repeat")
            passing = self.first is None or number < self.first
            if (lost and started) or (picture.state == "lost" and not packet.size):
                self._note_damage(packets_lost=lost)
            if packet.is_keyframe and (passing or number == self.first):
                yield from self._settle(None)
            if (packet.is_keyframe and not started) or (number == self.first and (number or self.starts_with_key)):
                started, entry = True, picture.stamp
            trusted = packet.size and (not lost or self.packets.notices_every_loss)  # else its stamp may be a guess
            if packet.is_keyframe and trusted and self.recovery is None:
                self.recovery = picture.stamp
            # A picture that is shown before the key frame refers to pictures that were not decoded.
            leading = entry is not None and picture.stamp is not None and picture.stamp < entry
            if not leading and not packet.is_keyframe:
                entry = None
            if passing or (leading and self.first):
                passing = True
                picture = replace(picture, state="passed", key_packet=number if packet.is_keyframe else None)
            counts = started and not packet.is_discard and (not leading or self.last is not None)
            if counts and picture.stamp is not None:
                heappush(self.awaited, (picture.stamp, number, picture))
            if packet.size and not passing:
                yield from self._decode(packet, picture if counts else None)
        yield from self._decode(None, None)
        yield from self._settle(None)

    def _picture(self, item: av.Packet | av.VideoFrame, state: str) -> Picture:
        ticks = item.dts if self.in_avi else item.pts
        duration = item.duration * self.clock if item.duration and item.duration > 0 else self.usual
        return Picture(None if ticks is None else ticks * self.clock, duration, state)  # type: ignore[arg-type]

    def _note_damage(self, packets_lost: bool = False) -> None:
        self.damaged, self.recovery = True, None
        self.packets_lost |= packets_lost or not self.packets.notices_every_loss

    def _decode(self, packet: av.Packet | None, stand_in: Picture | None) -> Iterator[Picture]:
        try:
            frames = self.codec.decode(packet)
        except av.FFmpegError:
            if stand_in:  # else it precedes the first key frame, as in a recorded broadcast
                self._note_damage()
                if stand_in.stamp is None:
                    yield from self._emit(stand_in)
            return
        for frame in frames:
            picture = replace(self._picture(frame, "flawed" if frame.is_corrupt else "whole"), frame=frame)
            if picture.stamp in self.given_up:
                continue  # after damage, a picture can come out long after its turn
            if picture.stamp is not None:
                yield from self._settle(picture.stamp)
            self.shown = frame
            yield from self._emit(picture)
            if frame.is_corrupt:
                self._note_damage()

    def _settle(self, now: Fraction | None) -> Iterator[Picture]:
        """Account for the packets that are shown before `now`, or for all."""
        while self.awaited and (now is None or self.awaited[0][0] <= now):
            stamp, _, picture = heappop(self.awaited)
            if picture.state == "passed":
                yield from self._emit(picture)
            elif stamp == now or (self.last and (self.last.stamp is None or stamp <= self.last.stamp)):
                continue
            elif picture.state == "repeat" and self.shown:  # Theora's empty packet
                yield from self._emit(replace(picture, state="whole", frame=self.shown))
            elif self.damaged and not (self.packets_lost and picture.duration < self.usual * 3 / 4):  # a mere field
                self.given_up.append(stamp)
                yield from self._emit(picture)

    def _emit(self, picture: Picture) -> Iterator[Picture]:
        """The picture, after stand-ins for those whose packets are gone. These are counted at the usual rate."""
        before, self.last = self.last, picture
        if self.packets_lost and before and before.stamp is not None and picture.stamp is not None:
            gap = picture.stamp - before.stamp
            longest = Fraction(self.packets.container.duration or 0, av.time_base) or 3600
            if gap < longest:  # else the clock itself is damaged
                for step in range(1, round(gap / self.usual)):
                    yield Picture(before.stamp + step * self.usual, self.usual, "lost")
        yield picture
        if self.recovery is not None and picture.stamp is not None and picture.stamp >= self.recovery:
            self.damaged = self.packets_lost = False
