"""Which videos are trained on: the main set's, less those held out, and those of further sets."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from zvos.data.fingerprints import frame_hashes, is_among, probes
from zvos.data.sampler import Sampler
from zvos.errors import ZvosError
from zvos.files import fingerprint
from zvos.structures import DataSet, Video

log = logging.getLogger(__name__)


def hold_out(data: DataSet, test: bool = True) -> DataSet:
    """Split a set that has no lists: a fifth of its videos to test on, and from five videos a fifth to choose on.

    The order is by a hash of the name, so that adding a video moves few others. One video cannot be split.
    """
    if not data.unsplit or len(data.train) < 2:
        return data
    videos = sorted(data.train, key=lambda video: fingerprint(video.name))
    tested, chosen = max(1, len(videos) // 5) if test else 0, len(videos) // 5
    train, dev = videos[tested + chosen :], videos[tested : tested + chosen]
    layout = f"{data.layout}; {tested} held out to test and {chosen} to choose on"
    return replace(data, layout=layout, train=tuple(train), dev=tuple(dev), test=tuple(videos[:tested]), unsplit=False)


def mix_sets(
    main: DataSet,
    extra: Mapping[str, tuple[DataSet, float | None]],
    use_dev: bool,
    seed: list[int],
    only: str | None = None,
) -> Sampler:
    """Sample from `main` with weight 1, and from each extra set by its weight, or else in proportion to its size.

    A video that `main` holds out is never trained on, whether through another set, as DAVIS-17 would do to DAVIS-16,
    or as a copy under another name. `only` names an extra set to sample alone.
    """
    held_out = (() if main.unsplit else main.test) + (() if use_dev else main.dev)
    names, frames = {v.name for v in held_out}, {frame for v in held_out for frame in frame_hashes(v.frames)}
    signs = [probes(video) for video in held_out]

    def is_copy(video: Video) -> bool:
        own = set(frame_hashes(video.frames))
        return not own.isdisjoint(frames) and (is_among(probes(video), frames) or any(is_among(s, own) for s in signs))

    def usable(videos: Sequence[Video], problem: str) -> tuple[Video, ...]:
        videos = [video for video in videos if video.name not in names]
        if copies := {video.name for video in videos if frames and is_copy(video)}:
            log.warning("Not trained on, being copies of held-out videos: %s", ", ".join(sorted(copies)))
        if not any(video.labels for video in videos if video.name not in copies):
            raise ZvosError(problem)
        return tuple(video for video in videos if video.name not in copies)

    def of_extra(name: str) -> tuple[Video, ...]:
        return usable(extra[name][0].train, f"mix.{name} has no videos to train on ({extra[name][0].layout})")

    if only is not None and only in extra:
        return Sampler([of_extra(only)], [1.0], seed)
    own = main.train + (main.dev if use_dev else ())
    sets = [usable(own, f"{main.name} has no videos to train on here ({main.layout})"), *map(of_extra, extra)]
    sizes = [sum(len(video.labels) for video in videos) for videos in sets]
    weights = [1.0, *(weight for _, weight in extra.values())]
    return Sampler(sets, [n / sizes[0] if w is None else w for n, w in zip(sizes, weights, strict=True)], seed)
