"""From a checkpoint to graphs without weights, through `torch.export`.

`python -m zvos.inference.conversion` writes the shipped models' graphs anew, as a change to their design requires.
"""

import hashlib
import io
import warnings
from collections.abc import Mapping
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from zvos.checkpoint import SHIPPED, load_network, locate, read_blueprint
from zvos.flow.inputs import Inputs
from zvos.hub import DINOV2
from zvos.inference.graphs import (
    CHECKPOINT,
    FEATURES,
    NETWORK,
    SEPARATOR,
    Graph,
    ov,
    read_source,
    shipped_graphs,
    write_graphs,
)
from zvos.inference.torch_runtime import Deployed, Encoding, Given
from zvos.networks.semantics import Semantics


class _WeightsAsInputs(nn.Module):
    def __init__(self, module: nn.Module, keys: list[str]) -> None:
        super().__init__()
        self.call = lambda inputs, weights: torch.func.functional_call(
            module, dict(zip(keys, weights, strict=True)), inputs
        )

    def forward(self, inputs: tuple[Tensor, ...], weights: list[Tensor]) -> Tensor:
        with _BicubicByProducts():
            return self.call(inputs, weights)


class _BicubicByProducts(TorchFunctionMode):
    """OpenVINO takes half a second to resize DINOv2's table of positions at each start, but no time to multiply it."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function is not F.interpolate or kwargs.get("mode") != "bicubic" or not kwargs.get("size"):
            return function(*args, **kwargs)
        down, across = (
            F.interpolate(torch.eye(old)[None, None], **kwargs | {"size": (new, old)})[0, 0]
            for old, new in zip(args[0].shape[2:], kwargs["size"], strict=True)
        )
        return down @ args[0] @ across.T


def convert_checkpoint(path: Path, inputs: Inputs, trust_code: bool = False) -> dict[str, Graph]:
    """No other thread may run a torch module meanwhile, since exporting patches their class."""
    network, blueprint = load_network(path, trust_code)
    names, graphs = _name_weights(network, path), {}
    frames = torch.zeros(1, inputs.group, *inputs.size, 3, dtype=torch.uint8)
    flow = torch.ones(1, inputs.group, *inputs.flow_size, 2 * blueprint.directions)
    semantics = getattr(network, "semantics", None)
    if isinstance(semantics, Semantics) and blueprint.directions == 2:
        graphs[FEATURES] = _convert(Encoding(semantics), (frames[0, :1],), names)
        network.semantics = given = Given()
        given.features = torch.zeros(1, inputs.group, *list(graphs[FEATURES].output().shape)[1:])
        names[id(given.features)] = FEATURES  # with no source, so it stays an input
    return graphs | {NETWORK: _convert(Deployed(network), (frames, flow), names)}


def _name_weights(network: nn.Module, checkpoint: Path) -> dict[int, str]:
    """By a tensor's `id`, where it is stored. The hub's are found by value, since transformers renames them."""
    stored = read_source(CHECKPOINT, checkpoint)
    state = {key: tensor for key, tensor in network.state_dict(keep_vars=True).items() if tensor.is_floating_point()}
    if missing := state.keys() - stored.keys():
        raise ValueError(f"the checkpoint does not store {min(missing)} under that name")
    names = {id(tensor): f"{CHECKPOINT}{SEPARATOR}{key}" for key, tensor in state.items()}
    for module in network.modules():
        if isinstance(module, Semantics):
            keys = {_digest(array): key for key, array in read_source(DINOV2, checkpoint).items()}
            for tensor in module.parameters():
                if key := keys.get(_digest(tensor.numpy())):
                    names[id(tensor)] = f"{DINOV2}{SEPARATOR}{key}"
    return names


def _digest(array: np.ndarray) -> tuple[tuple[int, ...], bytes]:
    return array.shape, hashlib.sha256(array.tobytes()).digest()


def _convert(module: nn.Module, inputs: tuple[Tensor, ...], names: Mapping[int, str]) -> Graph:
    weights = {key: x for key, x in (*module.named_parameters(), *module.named_buffers()) if id(x) in names}
    values = [tensor.detach().contiguous() for tensor in weights.values()]
    # When exporting fails, torch prints the graph so far beside the error that it raises.
    with torch.no_grad(), warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
        program = torch.export.export(_WeightsAsInputs(module.eval(), list(weights)), (inputs, values))
        graph = ov.convert_model(program, input=[list(tensor.shape) for tensor in (*inputs, *values)])
    for parameter, tensor in zip(graph.get_parameters()[len(inputs) :], weights.values(), strict=True):
        parameter.set_friendly_name(names[id(tensor)])
    return graph


if __name__ == "__main__":
    for weights in {locate(name) for name in SHIPPED}:
        for shape in ((1, 2), (2, 1)):
            sized = read_blueprint(weights).inputs.oriented(shape)
            if target := shipped_graphs(weights, sized):
                write_graphs(convert_checkpoint(weights, sized), target)
