"""What methods cost, from one measurement of them all: the same clip, runtime and process, taking turns."""

from __future__ import annotations

import platform
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from zvos.checkpoint import SHIPPED, load_network, locate, read_blueprint
from zvos.data.generated import render
from zvos.errors import ZvosError
from zvos.files import fingerprint, write_json
from zvos.hardware import cores, has_bf16, pick_device
from zvos.records import read_json
from zvos.reports.comparison import Comparison, Cost, Method

if TYPE_CHECKING:
    from zvos.inference.segmenter import Segmenter

FRAMES, HEIGHT, WIDTH = 12, 480, 854  # whole groups of 1, 2, 3, 4 or 6 frames
TOGETHER = 6  # networks that are in memory at once
ROUNDS, ENOUGH = 3, 10.0  # passes for each method, unless it has already had this many seconds


def add_costs[M: Method](
    comparison: Comparison, models: Mapping[M, str | Path], folder: Path, trust_code: bool = False
) -> None:
    """Give each of the methods its cost. `cost.json` keeps the measurement until a model or the machine changes."""
    from zvos.batch.running import code_of
    from zvos.inference.segmenter import Segmenter

    if not models:
        return
    kinds = {method: _kind(model, trust_code) for method, model in models.items()}
    distinct, device = sorted({kinds[method]: model for method, model in models.items()}.items()), pick_device()
    load = partial(Segmenter, runtime="torch", trust_code=trust_code)
    code = {kind: code_of(load(model)) for kind, model in distinct}
    key, record = fingerprint([code, platform.node(), cores(), device, version("torch")]), {}
    with suppress(ZvosError):
        record = read_json(folder / "cost.json")
    if record.get("key") != key:
        print("Measuring the cost. --no-cost leaves that out.", file=sys.stderr)
        costs: dict[str, Cost] = {}
        for start in range(0, len(distinct), TOGETHER):
            costs |= _measure({kind: load(model) for kind, model in distinct[start : start + TOGETHER]})
        record = {"key": key, "hardware": _hardware(device), "costs": costs}
        write_json(folder / "cost.json", record)
    for method, kind in kinds.items():
        method.cost = Cost(*record["costs"][kind])
    comparison.cost_method = (
        "Parameters and GFLOPs a frame are the network's, without flow or a refiner. "
        f"Frames/s includes those, from {WIDTH}x{HEIGHT} frames to masks, in torch on {record['hardware']}."
    )


def _kind(model: str | Path, trust_code: bool) -> str:
    """Equal for models that differ only in their weights, which therefore cost the same."""
    blueprint = read_blueprint(locate(model), trust_code)
    return fingerprint([blueprint.network, asdict(blueprint.inputs), blueprint.flow, model in SHIPPED and model])


def _hardware(device: str) -> str:
    import torch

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
