"""The weights that a stage starts from."""

import logging
from collections.abc import Collection
from pathlib import Path

from torch import nn

from zvos.checkpoint import read_blueprint, read_weights
from zvos.errors import ZvosError
from zvos.networks.layers import Network
from zvos.networks.outside import own_module

log = logging.getLogger(__name__)


def start_from(network: Network, init: Path | None, earlier: list[Path]) -> tuple[set[str], list[str]]:
    """Load what fits of `init`, then the earlier stages. Returns the keys loaded, and the signs of their videos."""
    own, loaded, trained = network.state_dict(), set[str](), list[str]()
    for path in [*([init] if init else []), *earlier]:
        weights = {key: value for key, value in read_weights(path).items() if key in own}
        fitting = {key: value for key, value in weights.items() if value.shape == own[key].shape}
        if path != init and len(fitting) < len(weights):
            raise ZvosError(f"{path} does not fit this stage's network: {min(weights.keys() - fitting.keys())}")
        if path == init and len(fitting) < len(own):
            log.warning("%d of the network's %d tensors are in %s. The rest start anew.", len(fitting), len(own), path)
        network.load_state_dict(fitting, strict=False)
        loaded |= fitting.keys()
        trained += read_blueprint(path, trust_code=True).trained if fitting else []
    return loaded, trained


def loaded_parts(network: Network, loaded: Collection[str]) -> list[str]:
    """The largest parts whose weights were all loaded; none if that would leave nothing to train."""
    names = {parameter: name for name, parameter in network.named_parameters() if parameter.requires_grad}

    def visit(module: nn.Module, path: str) -> list[str]:
        members = [names[parameter] for parameter in module.parameters() if parameter in names]
        if members and all(name in loaded for name in members):
            return [path] if path else []
        return [part for name, child in module.named_children() for part in visit(child, f"{path}.{name}".lstrip("."))]

    return visit(own_module(network), "")
