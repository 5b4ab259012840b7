"""A user's own module as a network, and how one that no config describes gets into a checkpoint."""

import base64
import copy
import pickle

import cloudpickle
import torch
from torch import Tensor, nn

from zvos.errors import ZvosError
from zvos.networks.layers import Network
from zvos.parts import Spec
from zvos.structures import Prediction


class Adapted(Network):
    """Holds `inner` to the contract, and lets it return plain logits."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner, directions = inner, getattr(inner, "directions", None)
        if directions not in (0, 1, 2):
            raise ZvosError(f"{type(inner).__name__} needs the attribute `directions`: 0, 1 or 2 directions of flow")
        self.directions = int(directions)

    def forward(self, frames: Tensor, flow: Tensor) -> Prediction:
        output = self.inner(frames.contiguous(), flow.contiguous())
        prediction = output if isinstance(output, Prediction) else Prediction(output)
        shape = getattr(prediction.mask, "shape", ())
        if len(shape) != 5 or shape[:3] != (*frames.shape[:2], 1):
            raise ZvosError(
                f"{type(self.inner).__name__} must return logits (B, T, 1, h, w), or a Prediction of them. For frames "
                f"{tuple(frames.shape)} it returned {tuple(shape) or type(prediction.mask).__name__}."
            )
        return prediction


def adapt(module: object) -> Network:
    if not isinstance(module, nn.Module):
        raise ZvosError(f"A network must be a torch.nn.Module, not {type(module).__name__}")
    return module if isinstance(module, Network) else Adapted(module)


def own_module(network: Network) -> nn.Module:
    """The module whose attributes the user knows."""
    return network.inner if isinstance(network, Adapted) else network


def pickled(network: Network) -> Spec:
    """The arguments of `build_network` for a module that was built by hand: itself, less its weights.

    Classes of a script or a notebook go in whole, and those of a module by name.
    """
    weights = [value for value in network.state_dict(keep_vars=True).values() if isinstance(value, nn.Parameter)]
    stand_ins = {id(w): nn.Parameter(w.new_zeros((), device="cpu").expand(w.shape), w.requires_grad) for w in weights}
    kind = type(own_module(network))
    data = cloudpickle.dumps(copy.deepcopy(network, stand_ins).cpu())
    return {"name": f"{kind.__module__}.{kind.__qualname__}", "pickled": base64.b64encode(data).decode()}


def unpickled(text: str) -> Network:
    """Only for a checkpoint that is trusted."""
    try:
        network = pickle.loads(base64.b64decode(text))
    except (ImportError, AttributeError) as error:
        raise ZvosError(f"Cannot rebuild the network ({error}). Its file must be on PYTHONPATH.") from error
    for parameter in network.parameters():
        parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
    return network
