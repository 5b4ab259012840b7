"""What must be said beside a score: that the model trained on the videos, or that they are part of a split.

A checkpoint has a sign for each video that it trained on: the hashes of a few frames, so that a renamed copy is known
too. Checkpoints of format 1 have signs for whole sets: `set:NAME` if shipped, else `train:ROOT` and `dev:ROOT`.
"""

from collections.abc import Iterable
from pathlib import Path

from zvos.checkpoint import Blueprint
from zvos.data.fingerprints import frame_hashes, is_among, probes
from zvos.data.sets import davis
from zvos.structures import DataSet, Video

DAVIS_NAMES = ("davis16", "davis17", "pack")  # sets in which `boat` is DAVIS's boat


def signs(videos: Iterable[Video]) -> list[str]:
    """What a checkpoint keeps of its training videos. It holds no name and no picture."""
    return [" ".join(probes(video)) for video in videos]


def trained_videos(blueprint: Blueprint, data: DataSet, split: str) -> list[str]:
    """The names of those videos of the split that the model has trained on."""
    by_probe = {probe: sign.split() for sign in blueprint.trained if ":" not in sign for probe in sign.split()}
    whole = [sign.split(":", 1) for sign in blueprint.trained if ":" in sign]
    names = davis.TRAIN | davis.DEV if ["set", "davis16"] in whole and data.name in DAVIS_NAMES else frozenset()
    roots = [root for kind, root in whole if kind == ("train" if data.unsplit else split)]

    def is_trained(video: Video) -> bool:
        if video.name in names or (split == "train" and ["set", data.name] in whole):
            return True
        if any(Path(video.frames[0]).is_relative_to(root) for root in roots):
            return True
        frames = set(frame_hashes(video.frames)) if by_probe else set()
        return any(is_among(by_probe[frame], frames) for frame in frames & by_probe.keys())

    return [video.name for video in getattr(data, split) if is_trained(video)]


def score_marks(blueprint: Blueprint | None, data: DataSet, split: str) -> list[str]:
    """Short phrases, to be shown wherever the score is. `blueprint` is None for masks that were made elsewhere."""
    count, absent, marks = len(getattr(data, split)), data.absent.get(split, 0), []
    if blueprint and (trained := trained_videos(blueprint, data, split)):
        marks.append(f"trained on {len(trained)} of these {count} videos")
    if absent:
        marks.append(f"only {count} of the split's {count + absent} videos")
    return marks
