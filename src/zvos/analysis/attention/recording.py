"""Listens to a network's taps."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial

from torch import Tensor, nn

from zvos.errors import ZvosError
from zvos.networks.tap import Meaning, Tap

WRAPPED = "inner"  # a user's network is this child of an adapter, which names leave out


@dataclass
class Recording:
    """What the taps were given, by name, with an entry for each layer. Attention is `NAME.query` and `NAME.key`."""

    values: dict[str, list[Tensor]] = field(default_factory=dict)
    meanings: dict[str, Meaning] = field(default_factory=dict)

    def keep(self, block: str, name: str, meaning: Meaning, *values: Tensor) -> None:
        name = _join(block, name) or "attention"
        if self.meanings.setdefault(name, meaning).kind != meaning.kind:
            raise ZvosError(f"Taps give the name {name} to two kinds of value")
        parts = [f"{name}.query", f"{name}.key"] if meaning.kind == "attention" else [name]
        for part, value in zip(parts, values, strict=True):
            value = value.flatten(0, 1) if value.dim() == 5 else value
            # A copy, as the network may go on to change the value in place.
            self.values.setdefault(part, []).append(value.detach().to("cpu", copy=True).float())


@contextmanager
def capture(network: nn.Module) -> Iterator[Recording]:
    """Record the forward passes made inside the block. Their results do not change."""
    recording = Recording()
    with ExitStack() as listening:
        for path, module in network.named_modules():
            if isinstance(module, Tap):
                block = path.split(".")[:-1]
                listener = partial(recording.keep, _join(*(block[1:] if block[:1] == [WRAPPED] else block)))
                module.listeners.append(listener)
                listening.callback(module.listeners.remove, listener)
        yield recording


def _join(*names: str) -> str:
    return ".".join(filter(None, names))
