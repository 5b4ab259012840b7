"""What each block of trained networks does, on the development split.

    python benchmarks/blocks.py DAVIS runs/JOB [runs/JOB ...]

For each checkpoint it prints J as it is and with one kind of block switched off or misled, the range of the gates, and
the attentions that put most on the object.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from torch import Tensor, nn

from zvos.analysis.attention import View, object_shares
from zvos.analysis.attention.inspection import video_views
from zvos.checkpoint import Blueprint, load_network, locate
from zvos.data.catalog import open_data
from zvos.flow import open_flow
from zvos.metrics.frame import region_j
from zvos.networks.layers import Network
from zvos.networks.matnet.mat import MAT
from zvos.networks.rtnet.rtm import Moving, Recurring, Salient
from zvos.refine.logits import to_mask
from zvos.structures import Video

EVERY = 10  # frames


def moved(x: Tensor) -> Tensor:
    """The same features, half a frame further right and down."""
    return x.roll((x.shape[-2] // 2, x.shape[-1] // 2), dims=(-2, -1))


# A kind of block, and what replaces its output, given the block, its inputs and its output.
CHANGES: dict[str, tuple[type[nn.Module], Callable[[Any, Any, Any], Any]]] = {
    "MAT off": (MAT, lambda block, given, result: given),
    "MAT's motion moved": (MAT, lambda block, given, result: (block.forward(given[0], moved(given[1]))[0], result[1])),
    "S off": (Salient, lambda block, given, result: 0 * result),
    "M off": (Moving, lambda block, given, result: {stream: 0 * x for stream, x in result.items()}),
    "M's motion moved": (
        Moving,
        lambda block, given, result: result | {"appearance": block.forward(given[0], moved(given[1]))["appearance"]},
    ),
    "R off": (Recurring, lambda block, given, result: 0 * result),
}


def views(network: Network, blueprint: Blueprint, videos: Sequence[Video]) -> Iterator[list[View]]:
    flow = open_flow(**blueprint.flow)
    for video in videos:
        yield video_views(network, blueprint.inputs, video, sorted(video.labels)[1:-1:EVERY], flow)


def mean_j(video: list[View]) -> float:
    return 100 * float(np.mean([region_j(to_mask(view.logits, view.truth.shape), view.truth) for view in video]))


def describe(checkpoint: str, videos: Sequence[Video]) -> None:
    network, blueprint = load_network(locate(checkpoint))
    scores, shares, gates = [], defaultdict(list), defaultdict(list)
    for video in views(network, blueprint, videos):
        scores.append(mean_j(video))
        for view in video:
            for name, share in object_shares(view).items():
                shares[name].append(share)
            for name in view.names():
                if name.endswith(".gate"):
                    gates[name].append(view.map(name))
    print(f"{checkpoint}\n  J {np.mean(scores):.1f}")
    for label, (kind, change) in CHANGES.items():
        if blocks := [module for module in network.modules() if isinstance(module, kind)]:
            with ExitStack() as hooks:
                for block in blocks:
                    hooks.enter_context(block.register_forward_hook(change))
                changed = np.mean([mean_j(video) for video in views(network, blueprint, videos)])
            print(f"  {label}: {changed - np.mean(scores):+.1f}")
    if ranges := {name: np.percentile(maps, [1, 99]) for name, maps in gates.items()}:
        name = max(ranges, key=lambda name: np.ptp(ranges[name]))
        print(f"  Widest gate, 1st to 99th percentile: {name}, {ranges[name][0]:.2f} to {ranges[name][1]:.2f}")
    means = {name: np.mean(values, axis=0) for name, values in shares.items()}
    for name in sorted(means, key=lambda name: -means[name][0])[:3]:
        print(f"  On the object: {name}, {means[name][0]:.0%} (uniform: {means[name][1]:.0%})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("checkpoints", nargs="+")
    arguments = parser.parse_args()
    for path in arguments.checkpoints:
        describe(path, open_data("auto", arguments.data).dev)
