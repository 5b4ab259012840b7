"""How much of each block's attention falls on the object, from a position on it."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from zvos.analysis.attention.inspection import video_views
from zvos.analysis.attention.view import View
from zvos.checkpoint import load_network, locate
from zvos.flow import FlowSource, open_flow
from zvos.hardware import pick_device
from zvos.structures import Mask, Video

QUERIES = 64  # the most positions that are tried on one object


class Share(NamedTuple):
    on_object: float  # of the attention's weight, from 0 to 1
    uniform: float  # what uniform attention would put there: the object's share of the area


def object_shares(view: View) -> dict[str, Share]:
    """For each attention whose frames are annotated, the mean over its heads, its layers and queries on the object.

    A query is on the object if the object covers half of its cell or, failing any such, more than of any other cell.
    A key counts by how much of its cell the object covers, and a signed weight by its magnitude.
    """
    shares = {}
    for name in view.affinities():
        meaning, truths = view.meaning(name), [view.truths[t] for t in view.source_positions(name)]
        sources = [truth for truth in truths if truth is not None]
        if view.truth is None or not view.truth.any() or len(sources) < len(truths):
            continue
        covered = _coverage(view.truth, meaning.grid).ravel()
        cells = _spread(np.flatnonzero(covered >= min(0.5, covered.max())).tolist(), QUERIES)
        targets = np.stack([_coverage(truth, meaning.key_grid) for truth in sources]).ravel()
        rows = np.abs([view.rows(name, cells, layer) for layer in range(view.layers(name))]).reshape(-1, len(targets))
        if len(rows := rows[rows.any(axis=1)]):
            shares[name] = Share(float(np.mean(rows @ targets / rows.sum(axis=1))), float(targets.mean()))
    return shares


def attention_on_object(
    checkpoint: str | Path,
    videos: Sequence[Video],
    frames: int = 3,
    flow: FlowSource | None = None,
    trust_code: bool = False,
) -> dict[str, Share]:
    """The mean of `object_shares` over `frames` evenly spread annotated frames of each video."""
    network, blueprint = load_network(locate(checkpoint), trust_code)
    network.to(pick_device())
    flow, found = flow or open_flow(**blueprint.flow), defaultdict(list)
    for video in videos:
        for view in video_views(network, blueprint.inputs, video, _spread(sorted(video.labels), frames), flow):
            for name, share in object_shares(view).items():
                found[name].append(share)
    return {name: Share(*np.mean(shares, axis=0).tolist()) for name, shares in found.items()}


def _coverage(mask: Mask, grid: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(mask.astype(np.float32), grid[::-1], interpolation=cv2.INTER_AREA)


def _spread(items: list[int], count: int) -> list[int]:
    """The middle item of each of up to `count` equal parts."""
    count = min(count, len(items))
    return [items[(2 * part + 1) * len(items) // (2 * count)] for part in range(count)]
