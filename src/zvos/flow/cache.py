"""Flow for the frames of a data set, estimated on demand and kept on disk."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import track

from zvos.errors import ZvosError
from zvos.files import atomic, cache_dir, fingerprint
from zvos.flow.estimators import Estimator, describe, version
from zvos.flow.fields import at_ends
from zvos.hardware import cores
from zvos.images import read_frame
from zvos.structures import Flow, Video

FORMAT = 1


class FlowCache:
    """One float16 `.npy` a frame pair, named by both frames' bytes, in a folder named by the estimator's settings.

    Entries appear atomically, so any number of jobs can share the cache. It survives moving the data.
    """

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator
        self.settings: dict[str, Any] = describe(estimator)
        self.folder = cache_dir("flow") / f"v{FORMAT}" / f"{estimator.kind}-{fingerprint(version(estimator))}"

    def around(self, video: Video, index: int, directions: int) -> list[Flow]:
        """Flow to the next frame and, if `directions` is 2, to the previous one."""
        frames, last = video.frames, len(video.frames) - 1
        forward = self.between(frames[index], frames[index + 1]) if index < last else None
        needs_backward = index > 0 and (directions == 2 or index == last)
        backward = self.between(frames[index], frames[index - 1]) if needs_backward else None
        return list(at_ends(forward, backward, (8, 8))[:directions])

    def between(self, first: str, second: str) -> Flow:
        digest = hashlib.sha256()
        for frame in (first, second):
            digest.update(hashlib.sha256(Path(frame).read_bytes()).digest())
        name = digest.hexdigest()[:32]
        path = self.folder / name[:2] / f"{name}.npy"
        try:
            return np.load(path).astype(np.float32)
        except (OSError, EOFError, ValueError):  # absent, or cut short by a power failure
            flow = self._estimate(first, second).astype(np.float16)
        with suppress(OSError), atomic(path) as partial, partial.open("wb") as file:  # a cache may be full or read-only
            np.save(file, flow)
        return flow.astype(np.float32)

    def fill(self, frames: Iterable[tuple[Video, int]], directions: int) -> None:
        """Estimate what is missing for `(video, index)` pairs, on all cores."""

        def visit(frame: tuple[Video, int]) -> None:
            self.around(*frame, directions)

        wanted = list(frames)
        with ThreadPoolExecutor(cores()) as pool:
            for _ in track(pool.map(visit, wanted), "Flow", total=len(wanted)):
                pass

    def _estimate(self, first: str, second: str) -> Flow:
        a, b = read_frame(first), read_frame(second)
        if a.shape != b.shape:
            raise ZvosError(f"The frames {first} and {second} differ in size")
        return self.estimator(self.estimator.prepare(a), self.estimator.prepare(b))
