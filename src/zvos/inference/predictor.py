"""Runs a network over a video of any length: the one path behind validation, `evaluate` and `segment`."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from zvos.flow import FlowSource
from zvos.flow.estimators import Estimator
from zvos.flow.fields import at_ends
from zvos.flow.inputs import Inputs
from zvos.hardware import cores
from zvos.images import read_frame
from zvos.inference.smoothing import Moving, smooth
from zvos.structures import Frame, Logits, Video

T = TypeVar("T")


class Prepared(NamedTuple):
    """One frame at the network's size."""

    image: Frame
    flow: np.ndarray  # (h, w, 2 * directions), not yet stabilised


Pending = Callable[[], Prepared]  # a frame whose costly part, the flow, is left to a worker thread

# Thread-safe. `(B, T, H, W, 3)` uint8 frames and `(B, T, h, w, 2 * directions)` flow to `(B, T, h', w')` logits.
Runtime = Callable[[np.ndarray, np.ndarray], np.ndarray]


def from_stream(
    frames: Iterable[Frame], inputs: Inputs, estimator: Estimator | None, directions: int
) -> Iterator[Pending]:
    """Frames in order, with flow estimated between them. Only small copies are kept."""

    def pending(
        sized: Inputs, image: Frame, before: np.ndarray | None, now: np.ndarray, after: np.ndarray | None
    ) -> Pending:
        def prepare() -> Prepared:
            if not estimator:
                return Prepared(image, sized.flow([]))
            forward = None if after is None else estimator(now, after)
            backward = estimator(now, before) if before is not None and (directions == 2 or after is None) else None
            return Prepared(image, sized.flow(at_ends(forward, backward, now.shape)[:directions]))

        return prepare

    held, before = None, None
    for frame in frames:
        sized = inputs.oriented(frame.shape)
        small = estimator.prepare(frame) if estimator else np.empty(0)
        if held:
            yield pending(sized, held[0], before, held[1], small)
            before = held[1]
        held = sized.image(frame), small
    if held:
        yield pending(sized, held[0], before, held[1], None)


def from_video(video: Video, inputs: Inputs, flow: FlowSource, directions: int) -> list[Pending]:
    """The frames of a data set's video, with flow from the cache or from files."""

    def pending(index: int) -> Pending:
        def prepare() -> Prepared:
            frame = read_frame(video.frames[index])
            sized = inputs.oriented(frame.shape)
            fields = flow.around(video, index, directions) if directions else []
            return Prepared(sized.image(frame), sized.flow(fields))

        return prepare

    return [pending(index) for index in range(len(video.frames))]


def windows(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Consecutive lists of `size`. The last takes up to half as many more, rather than leave a short one."""
    iterator, held = iter(items), list[T]()
    while len(held := held + list(islice(iterator, size + size // 2 + 1 - len(held)))) > size + size // 2:
        yield held[:size]
        held = held[size:]
    if held:
        yield held


def groups(count: int, size: int) -> list[list[int]]:
    """Split `range(count)` into evenly spread groups. Indices from `count` on wrap around, and only give context."""
    stride = -(-count // size)
    return [list(range(first, stride * size, stride)) for first in range(stride)]


@dataclass(frozen=True)
class Predictor:
    """Shows the network `inputs.group` frames at a time, `inputs.span` apart, and keeps the masks of all of them."""

    runtime: Runtime
    inputs: Inputs
    flip: bool = False  # average with the mirrored frames
    batch: int = 1  # groups given to the runtime at once

    def __call__(self, frames: Iterable[Pending], wanted: Collection[int] | None = None) -> Iterator[Logits | None]:
        """Logits for each frame in order. Where `wanted` lacks a frame, its logits may be skipped and given as None."""
        if not self.inputs.smoothing:
            return (result.logits if result else None for result in self._results(frames, wanted))
        around = None if wanted is None else {index + step for index in wanted for step in (-1, 0, 1)}
        return smooth(self._results(frames, around), self.inputs)

    def _results(self, frames: Iterable[Pending], wanted: Collection[int] | None) -> Iterator[Moving | None]:
        size = self.inputs.group * (self.inputs.span if self.inputs.group > 1 else 16)
        queue: deque[tuple[int, list[Future[dict[int, Moving]]]]] = deque()
        pool, start = ThreadPoolExecutor(min(cores(), 16)), 0
        try:
            for window in windows(frames, size):
                needed = [
                    group
                    for group in groups(len(window), self.inputs.group)
                    if wanted is None or any(start + i in wanted for i in group if i < len(window))
                ]
                batches = [needed[i : i + self.batch] for i in range(0, len(needed), self.batch)]
                queue.append((len(window), [pool.submit(self._run, window, batch) for batch in batches]))
                start += len(window)
                if len(queue) > 1:  # the workers have the next window to go on with
                    yield from self._collect(*queue.popleft())
            while queue:
                yield from self._collect(*queue.popleft())
        finally:
            pool.shutdown(cancel_futures=True)

    @staticmethod
    def _collect(count: int, futures: list[Future[dict[int, Moving]]]) -> Iterator[Moving | None]:
        done: dict[int, Moving] = {}
        while futures:
            done |= futures.pop(0).result()
        return (done.pop(index, None) for index in range(count))

    def _run(self, window: list[Pending], batch: list[list[int]]) -> dict[int, Moving]:
        order = [index for group in batch for index in group]
        prepared = {index: window[index]() for index in {index % len(window) for index in order}}
        frames = np.stack([prepared[i % len(window)].image for i in order])
        flow = np.stack([self.inputs.stabilized(prepared[i % len(window)].flow) for i in order])
        frames, flow = (x.reshape(len(batch), self.inputs.group, *x.shape[1:]) for x in (frames, flow))
        logits = self.runtime(frames, flow)
        if self.flip:
            mirrored = flow[:, :, :, ::-1] * np.resize(np.array([-1, 1], np.float32), flow.shape[-1])
            logits = (logits + self.runtime(frames[:, :, :, ::-1].copy(), mirrored)[..., ::-1]) / 2
        maps = logits.reshape(-1, *logits.shape[2:])
        return {index: Moving(maps[n], prepared[index].flow) for n, index in enumerate(order) if index < len(window)}
