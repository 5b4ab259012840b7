"""The networks, as plain torch modules, and the fixed list by which configs and checkpoints name them."""

from typing import Any

import torch

from zvos.errors import ZvosError
from zvos.networks.backbone import Backbone
from zvos.networks.layers import Network
from zvos.networks.matnet.network import MATNet
from zvos.networks.rtnet.network import RTNet, streams_needed
from zvos.networks.scout.network import Scout


def build_network(name: str, backbone: dict[str, Any], **toggles: Any) -> Network:
    """Build a network from plain data. RTNet's extra toggle `stream` builds that one stream, for pre-training."""
    network: Network
    if name == "matnet":
        network = MATNet(Backbone(**backbone), Backbone(**backbone), **toggles)
    elif name == "rtnet":
        stream = toggles.pop("stream", None)
        streams = [stream] if stream else streams_needed(toggles.get("branches", "SMR"), toggles.get("fusion", "stafm"))
        network = RTNet({s: Backbone(**backbone, pictures=2 if s == "motion" else 1) for s in streams}, **toggles)
    elif name == "scout":
        network = Scout(Backbone(**backbone), **toggles)
    else:
        raise ZvosError(f"There is no network named {name!r}: choose matnet, rtnet or scout")
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
