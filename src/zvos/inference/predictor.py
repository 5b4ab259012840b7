"""Runs a network over a video of any length: the one path behind validation, `evaluate` and `segment`."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from zvos.flow import FlowSource
from zvos.flow.estimators import Estimator
from zvos.flow.fields import at_ends
from zvos.flow.inputs import Inputs
from zvos.hardware import cores
from zvos.images import read_frame
from zvos.inference.captions import ignoring_captions
from zvos.inference.carrying import Encoder, Features
from zvos.inference.prepared import Prepared, mirror
from zvos.inference.smoothing import Moving, smooth
from zvos.inference.wholes import Likeness
from zvos.structures import Frame, Logits, Video

LEAD = 2  # results of a window that are given before the next is read, so that the first mask comes early

Pending = Callable[[], Prepared]  # a frame whose costly part, the flow, is left to a worker thread

# Thread-safe. `(B, T, H, W, 3)` uint8 frames and `(B, T, h, w, 2 * directions)` flow to `(B, T, h', w')` logits.
# One that has an encoder apart also takes that encoder's features.
Runtime = Callable[..., np.ndarray]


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


def windows[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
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


class _Done(NamedTuple):
    """A job's results by their place in the window, and the look of the window's object if it is to be completed."""

    results: dict[int, Moving]
    likeness: Likeness | None


@dataclass(frozen=True)
class Predictor:
    """Shows the network `inputs.group` frames at a time, `inputs.span` apart, and keeps the masks of all of them."""

    runtime: Runtime
    inputs: Inputs
    flip: bool = False  # average with the mirrored frames
    batch: int = 1  # groups given to the runtime at once
    prepare: Callable[[Inputs], Encoder | None] | None = None  # readies the runtime for a video, and gives its encoder
    carry: bool = True  # spare that encoder the steady frames
    captions: bool = False  # hide the motion of captions and logos
    whole: bool = False  # add the object's still parts. It needs that encoder

    def __call__(self, frames: Iterable[Pending], wanted: Collection[int] | None = None) -> Iterator[Logits | None]:
        """Logits for each frame in order. Where `wanted` lacks a frame, its logits may be skipped and given as None."""
        if not self.inputs.smoothing:
            return (result.logits if result else None for result in self._results(frames, wanted))
        around = None if wanted is None else {index + step for index in wanted for step in (-1, 0, 1)}
        return smooth(self._results(frames, around), self.inputs)

    def _results(self, frames: Iterable[Pending], wanted: Collection[int] | None) -> Iterator[Moving | None]:
        size = self.inputs.group * (self.inputs.span if self.inputs.group > 1 else 16)
        queue: deque[tuple[int, Future[_Done] | None]] = deque()  # a frame's place in its window, its job
        pool, start, encoder = ThreadPoolExecutor(min(cores(), 16)), 0, None

        def take() -> Moving | None:
            index, job = queue.popleft()
            return job.result().results.pop(index) if job else None

        try:
            for window in windows(frames, size):
                if self.prepare and not start:
                    window[0] = cache(window[0])
                    encoder = self.prepare(self.inputs.oriented(window[0]().image.shape))
                every = groups(len(window), self.inputs.group)
                needed = [g for g in every if wanted is None or any(start + i in wanted for i in g if i < len(window))]
                if self.whole and needed and needed[0] != every[0]:  # the first group decides for the window
                    needed.insert(0, every[0])
                jobs = self._submit(pool, window, needed, encoder)
                queue.extend((index, jobs.pop(index, None)) for index in range(len(window)))
                start += len(window)
                while len(queue) > max(len(window) - LEAD, 0):  # the workers have the rest to go on with
                    yield take()
            while queue:
                yield take()
        finally:
            pool.shutdown(cancel_futures=True)

    def _submit(
        self, pool: Executor, window: list[Pending], needed: list[list[int]], encoder: Encoder | None
    ) -> dict[int, Future[_Done]]:
        """The job that gives each frame's result. A job waits only for those that were submitted before it."""
        count, jobs = len(window), dict[int, Future[_Done]]()
        prepared = cache(lambda index: pool.submit(window[index]))
        for index in chain(*needed):  # flow can be estimated while a graph is still being compiled
            prepared(index % count)
        views = [False, True] if self.flip else [False]
        sources = [Features(pool, encoder, prepared, count, view, self.carry) for view in views] if encoder else []
        for first in range(0, len(needed), self.batch):
            order = list(chain(*needed[first : first + self.batch]))
            features = [[source.at(index % count) for index in order] for source in sources]
            job = pool.submit(self._run, order, [prepared(index % count) for index in order], features, jobs.get(0))
            jobs |= dict.fromkeys(order, job)
        return jobs

    def _run(
        self,
        order: list[int],
        jobs: list[Future[Prepared]],
        features: list[list[Future[np.ndarray]]],
        first: Future[_Done] | None,
    ) -> _Done:
        """`features` has those of the frames, and of the mirrored frames, if the runtime takes any.

        `first` is the window's first job, unless this is it.
        """
        size = self.inputs.group

        def grouped(arrays: Iterable[np.ndarray]) -> np.ndarray:
            stacked = np.stack(list(arrays))
            return stacked.reshape(len(order) // size, size, *stacked.shape[1:])

        def logits_for(flow: np.ndarray) -> np.ndarray:
            logits = self.runtime(frames, flow, *given[:1])
            if self.flip:
                logits = (logits + self.runtime(*mirror(frames, flow), *given[1:])[..., ::-1]) / 2
            return logits.reshape(-1, *logits.shape[2:])

        prepared = [job.result() for job in jobs]
        frames, flow = grouped(p.image for p in prepared), grouped(self.inputs.stabilized(p.flow) for p in prepared)
        if self.captions:
            flow = np.stack([*map(ignoring_captions, frames, grouped(p.flow for p in prepared), flow)])
        given = [grouped(job.result() for job in view) for view in features]
        maps, likeness = logits_for(flow), None
        if self.whole and (first is None or (likeness := first.result().likeness)):
            still = logits_for(np.zeros_like(flow))
            if likeness := likeness or Likeness.fit(maps[:size], still[:size], given[0][0]):
                maps = np.stack([*map(likeness.complete, maps, still, chain(*given[0]))])
        return _Done({index: Moving(maps[n], prepared[n].flow) for n, index in enumerate(order)}, likeness)
