"""Refinement by tracking: choose anchors among the network's masks, and follow them both ways."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from zvos.errors import ZvosError
from zvos.refine import evidence
from zvos.refine.logits import restore, shrink
from zvos.refine.neighbours import FINE, carry_logits, flow_around, is_steady
from zvos.structures import Frame, Logits

LONGEST = 1024  # frames and logits wait in a window at no more than this size
SAME_OBJECT = 0.75  # the IoU from which two masks are taken to show the same thing


class Tracker(Protocol):
    """A model that finds in one frame what it was shown in others. Features and memories are its own values."""

    def encode(self, frame: Frame) -> Any:
        """The features of a frame."""

    def prompt(self, features: Any, logits: Logits) -> Any:
        """A memory which says that the object is where `logits` exceed 0."""

    def find(self, features: Any, anchors: Sequence[tuple[int, Any]], recent: Sequence[Any], hint: Logits) -> Logits:
        """The object's logits, given `(distance in frames, memory)` of anchors and the last memories, newest first.

        `hint` only decides between readings that the model finds about equally good.
        """

    def follow(
        self, features: Any, anchors: Sequence[tuple[int, Any]], recent: Sequence[Any], hint: Logits
    ) -> tuple[Logits, Any]:
        """As `find`, with a memory of the result."""


def _around(frames: list[Frame], t: int) -> tuple[Frame, Frame, Frame]:
    return frames[t - 1], frames[t], frames[t + 1]


@dataclass(frozen=True)
class TrackingRefiner:
    tracker: Tracker
    window: int = 128  # the most frames held at once
    candidates: int = 6  # the most frames of a window that are tried as anchors
    anchors: int = 4  # the most of those that are kept
    memories: int = 3  # frames just tracked that the tracker looks at, beside two anchors
    patience: int = 16  # frames for which a confident network may contradict the track
    carry: bool = False  # leave out each second frame where its neighbours' results can be carried to it

    def __post_init__(self) -> None:
        if min(self.window, self.candidates, self.anchors, self.patience) < 1 or not 1 <= self.memories <= 6:
            raise ZvosError("window, candidates, anchors and patience must be at least 1, and memories from 1 to 6")

    def __call__(self, pairs: Iterable[tuple[Frame, Logits]]) -> Iterator[Logits]:
        frames: list[Frame] = []
        network: list[Logits] = []
        for frame, logits in pairs:
            if len(frames) == self.window:
                done = self.window - self.window // 4  # the rest waits, so that the last window is never tiny
                yield from self._window(frames[:done], network[:done])
                del frames[:done], network[:done]
            frames.append(shrink(frame, LONGEST).copy())
            network.append(shrink(np.array(logits, np.float32), LONGEST))
        if frames:
            yield from self._window(frames, network)

    def _window(self, frames: list[Frame], network: list[Logits]) -> Iterator[Logits]:
        for shot in evidence.shots(frames):
            yield from self._shot(frames[shot.start : shot.stop], network[shot.start : shot.stop], retry=True)

    def _shot(self, frames: list[Frame], network: list[Logits], retry: bool) -> Iterator[Logits]:
        """Track once. A run that the network disputes is tracked again from its own anchors, then conceded."""
        track = self._track(frames, network)
        if track is None:
            yield from network
            return
        done, size = 0, frames[0].shape
        for run in evidence.disputes(track, network, self.patience):
            yield from (restore(logits, size) for logits in track[done : run.start])
            if retry and len(run) < len(frames):
                yield from self._shot(frames[run.start : run.stop], network[run.start : run.stop], retry=False)
            else:
                yield from (evidence.settle(track[t], network[t]) for t in run)
            done = run.stop
        yield from (restore(logits, size) for logits in track[done:])

    def _track(self, frames: list[Frame], network: list[Logits]) -> list[Logits] | None:
        """The tracker's logits for every frame, or None if the network is nowhere confident."""
        tried = evidence.candidates(network, min(self.candidates, -(-len(frames) // 10)))
        if not tried:
            return None
        features = {t: self.tracker.encode(frames[t]) for t in tried}
        anchors = self._choose(features, network)
        best, *others = anchors
        track: dict[int, Logits] = {}

        def step(t: int, recent: Sequence[Any]) -> Any:
            used = [best, *sorted(others, key=lambda other: abs(other - t))[:1]]
            seen = features.pop(t) if t in features else self.tracker.encode(frames[t])
            track[t], memory = self.tracker.follow(seen, [(abs(t - a), anchors[a]) for a in used], recent, network[t])
            return memory

        first = step(best, [])
        for way in (range(best + 1, len(frames)), range(best - 1, -1, -1)):
            recent = deque([first], maxlen=self.memories)
            for t in way:
                may_skip = self.carry and (t - best) % 2 and t != way[-1] and t not in features
                if not (may_skip and is_steady(*_around(frames, t), flow_around(*_around(frames, t)))):
                    recent.appendleft(step(t, list(recent)))
        for t in sorted(set(range(len(frames))) - set(track)):
            before, after = (restore(track[other], frames[t].shape) for other in (t - 1, t + 1))
            track[t] = carry_logits(before, after, flow_around(*_around(frames, t), FINE))
        return [track[t] for t in range(len(frames))]

    def _choose(self, features: dict[int, Any], network: list[Logits]) -> dict[int, Any]:
        """Memories of the anchors by frame, best first.

        Each candidate is looked for in the frames of the others. The best is the one whose object the network marks
        there too, which a mask with a passing mistake is not. The rest are kept if they show the same object.
        """
        memories = {t: self.tracker.prompt(seen, network[t]) for t, seen in features.items()}
        agreement = {
            a: {
                t: evidence.overlap(self.tracker.find(seen, [(abs(t - a), memory)], [], network[t]), network[t])
                for t, seen in features.items()
                if t != a
            }
            for a, memory in memories.items()
        }
        best, *others = sorted(memories, key=lambda a: -sum(agreement[a].values()))
        same = [t for t in others if min(agreement[best][t], agreement[t][best]) >= SAME_OBJECT]
        return {t: memories[t] for t in [best, *same][: self.anchors]}
