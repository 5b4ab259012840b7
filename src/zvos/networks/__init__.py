"""The networks, as plain torch modules, and how configs and checkpoints name them."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch

from zvos import parts
from zvos.errors import ZvosError
from zvos.networks.backbone import Backbone
from zvos.networks.layers import Network
from zvos.networks.matnet.network import MATNet
from zvos.networks.outside import Adapted, adapt, unpickled
from zvos.networks.rtnet.network import RTNet, streams_needed
from zvos.networks.scout.network import Scout

__all__ = ["Adapted", "build_network", "without_download"]

MakeBackbone = Callable[[int], Any]  # from the number of RGB pictures that are stacked in its input


def _matnet(backbone: MakeBackbone, **toggles: Any) -> Network:
    return MATNet(backbone(1), backbone(1), **toggles)


def _rtnet(backbone: MakeBackbone, stream: str | None = None, **toggles: Any) -> Network:
    """`stream` builds that one stream, for pre-training."""
    streams = [stream] if stream else streams_needed(toggles.get("branches", "SMR"), toggles.get("fusion", "stafm"))
    return RTNet({name: backbone(2 if name == "motion" else 1) for name in streams}, **toggles)


def _scout(backbone: MakeBackbone, **toggles: Any) -> Network:
    return Scout(backbone(1), **toggles)


BUILT_IN: dict[str, tuple[Callable[..., Network], type[Network]]] = {
    "matnet": (_matnet, MATNet),
    "rtnet": (_rtnet, RTNet),
    "scout": (_scout, Scout),
}


def build_network(name: str | None = None, backbone: Any = None, **arguments: Any) -> Network:
    """Build a network from plain data: a built-in one by `name`, or a user's own by `_target_`.

    For a built-in one, `backbone` is `Backbone`'s arguments or a `_target_`, and a `_target_` among the other arguments
    replaces that block. The network keeps all this as `spec`, for checkpoints, unless a callable stood in for data.
    """
    spec = parts.without_nulls({"name": name, "backbone": backbone}) | arguments
    if "pickled" in spec:
        network = unpickled(spec["pickled"])
    elif parts.is_target(spec):
        network = adapt(parts.build(spec))
    elif name in BUILT_IN:
        make, kind = BUILT_IN[name]
        toggles = {k: parts.factory(v) if parts.is_target(v) else v for k, v in parts.without_nulls(arguments).items()}
        parts.refuse_unknown("model", toggles, _arguments(make, kind))
        network = make(lambda pictures: _make_backbone(backbone, pictures), **toggles)
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    else:
        raise ZvosError(f"There is no network named {name!r}: choose {', '.join(BUILT_IN)}, or give model._target_")
    network.spec = None if any(map(callable, spec.values())) else spec  # type: ignore[assignment]
    return network


def _make_backbone(backbone: Any, pictures: int) -> Any:
    if callable(backbone):
        return backbone(pictures=pictures) if "pictures" in _arguments(backbone) else backbone()
    if parts.is_target(backbone):
        if pictures > 1 and "pictures" not in _arguments(parts.import_target(backbone[parts.TARGET])):
            raise ZvosError(f"This network stacks {pictures} pictures, so its backbone needs the argument `pictures`")
        return parts.build(backbone, pictures=pictures)
    parts.refuse_unknown("backbone", parts.without_nulls(backbone), _arguments(Backbone))
    return Backbone(**parts.without_nulls(backbone), pictures=pictures)


def _arguments(*takers: Callable[..., Any]) -> list[str]:
    return [name for taker in takers for name in inspect.signature(taker).parameters]


def without_download(spec: parts.Spec) -> parts.Spec:
    """The same network with a random backbone, for weights that come from elsewhere."""
    backbone = spec.get("backbone", {})
    is_pretrained = isinstance(backbone, Mapping) and "pretrained" in backbone
    return spec | {"backbone": {**backbone, "pretrained": False}} if is_pretrained else spec
