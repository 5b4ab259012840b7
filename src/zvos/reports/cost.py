"""What methods cost, from one measurement of them all: the same clip, runtime and process, taking turns."""

from __future__ import annotations

import platform
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from zvos.checkpoint import load_network
from zvos.data.generated import render
from zvos.errors import ZvosError
from zvos.files import fingerprint, write_json
from zvos.hardware import cores
from zvos.records import read_json
from zvos.reports.comparison import Comparison, Cost, Method

if TYPE_CHECKING:
    from zvos.inference.segmenter import Segmenter

M = TypeVar("M", bound=Method)
FRAMES, HEIGHT, WIDTH = 12, 480, 854  # whole groups of 1, 2, 3, 4 or 6 frames
ROUNDS, ENOUGH = 3, 10.0  # passes for each method, unless it has already had this many seconds


def add_costs(comparison: Comparison, models: Mapping[M, str | Path], folder: Path, trust_code: bool = False) -> None:
    """Give each of the methods its cost. `cost.json` keeps the measurement until a model or the machine changes."""
    from zvos.inference.segmenter import Segmenter

    segmenters = {method: Segmenter(model, runtime="torch", trust_code=trust_code) for method, model in models.items()}
    if not segmenters:
        return
    kinds = {method: _kind(segmenter) for method, segmenter in segmenters.items()}
    distinct = {kinds[method]: segmenter for method, segmenter in segmenters.items()}
    device = next(iter(distinct.values())).device
    key = fingerprint([sorted(distinct), platform.node(), cores(), device, version("torch")])
    record = {}
    with suppress(ZvosError):
        record = read_json(folder / "cost.json")
    if record.get("key") != key:
        record = {"key": key, "hardware": _hardware(device), "costs": _measure(distinct)}
        write_json(folder / "cost.json", record)
    for method, kind in kinds.items():
        method.cost = Cost(*record["costs"][kind])
    comparison.cost_method = (
        "Parameters and GFLOPs a frame are the network's, without flow or a refiner. "
        f"Frames/s includes those, from {WIDTH}x{HEIGHT} frames to masks, in torch on {record['hardware']}."
    )


def _kind(segmenter: Segmenter) -> str:
    """Equal for models that differ only in their weights, which therefore cost the same."""
    blueprint = segmenter.blueprint
    code = segmenter.identity["code"]
    return fingerprint([blueprint.network, asdict(blueprint.inputs), blueprint.flow, segmenter.refine, code])


def _hardware(device: str) -> str:
    import torch

    from zvos.hardware import has_bf16

    name = f"{cores()} CPU cores" if device == "cpu" else torch.cuda.get_device_name(device)
    return f"{name} in {'bf16' if has_bf16(device) else 'fp32'}"


def _measure(segmenters: Mapping[str, Segmenter]) -> dict[str, Cost]:
    """The fastest pass counts, as other work on the machine can only slow one down."""
    clip = [frame for frame, _ in render((0,), FRAMES, HEIGHT, WIDTH)]
    for segmenter in segmenters.values():
        list(segmenter.segment(clip[:2]))  # the first pass loads the network
    seconds: dict[str, list[float]] = {kind: [] for kind in segmenters}
    for _ in range(ROUNDS):
        for kind, segmenter in segmenters.items():
            if sum(seconds[kind]) < ENOUGH:
                started = time.perf_counter()
                list(segmenter.segment(clip))
                seconds[kind].append(time.perf_counter() - started)
    return {kind: Cost(*_count(segmenter), FRAMES / min(seconds[kind])) for kind, segmenter in segmenters.items()}


def _count(segmenter: Segmenter) -> tuple[int, float]:
    """The network's parameters, and its GFLOPs for each frame of a group. A multiply-add counts as two."""
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    network, blueprint = load_network(segmenter.path, segmenter.trust_code)
    inputs = blueprint.inputs
    frames = torch.zeros(1, inputs.group, 3, *inputs.size)
    flow = torch.zeros(1, inputs.group, 2 * blueprint.directions, *inputs.flow_size)
    # The counter does not see into the CPU's fused attention.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network.requires_grad_(False)(frames, flow)
    return sum(parameter.numel() for parameter in network.parameters()), counter.get_total_flops() / inputs.group / 1e9
