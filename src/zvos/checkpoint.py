"""Checkpoints: tensors, and a blueprint in plain data that says how to build and feed the network.

A Lightning `.ckpt` keeps the blueprint under the key `zvos`. A `.safetensors` file keeps it as JSON in its metadata.
Nothing in either is ever executed or imported.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import safe_open

from zvos.errors import ZvosError
from zvos.files import atomic
from zvos.flow.inputs import Inputs

if TYPE_CHECKING:
    from torch import Tensor

    from zvos.networks.layers import Network

FORMAT = 1
SHIPPED = {"fast": "fast", "balanced": "balanced", "best": "balanced"}  # a model's name, and that of its weights


@dataclass(frozen=True)
class Blueprint:
    network: dict[str, Any]  # the arguments of `build_network`
    inputs: Inputs
    flow: dict[str, Any]  # how the training flow was made
    directions: int  # of flow that the network reads
    config: dict[str, Any] = field(default_factory=dict)  # the resolved config, for the record

    def plain(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def parse(cls, plain: dict[str, Any], path: Path) -> Blueprint:
        if plain["format"] > FORMAT:
            raise ZvosError(f"{path} has checkpoint format {plain['format']}, which needs a newer zvos")
        return cls(plain["network"], Inputs(**plain["inputs"]), plain["flow"], plain["directions"], plain["config"])


def locate(model: str | Path) -> Path:
    """The file behind a shipped model's name, a checkpoint's path, or a finished job's folder."""
    if isinstance(model, str) and model in SHIPPED:
        return Path(__file__).parent / "weights" / f"{SHIPPED[model]}.safetensors"
    path = Path(model).expanduser()
    path = path / "model.ckpt" if path.is_dir() else path
    if not path.is_file():
        raise ZvosError(f"There is no checkpoint {path}. The shipped models are {', '.join(SHIPPED)}.")
    return path


def _read(path: Path, tensors: bool) -> tuple[Blueprint, dict[str, Tensor]]:
    try:
        if path.suffix == ".safetensors":
            with safe_open(path, "pt" if tensors else "np") as file:
                state = {key: file.get_tensor(key) for key in (file.keys() if tensors else ())}
                return Blueprint.parse(json.loads(file.metadata()["zvos"]), path), state
        import torch

        stored = torch.load(path, "cpu", weights_only=True, mmap=True)
        state = {key.removeprefix("network."): value for key, value in stored["state_dict"].items()}
        return Blueprint.parse(stored["zvos"], path), state
    except ZvosError:
        raise
    except Exception as error:
        raise ZvosError(f"{path} is damaged or not a zvos checkpoint ({type(error).__name__})") from error


def read_blueprint(path: Path, trust_code: bool = False) -> Blueprint:
    """For a `.safetensors` file this does not import torch."""
    return _read(path, tensors=False)[0]


def read_weights(path: Path) -> dict[str, Tensor]:
    return _read(path, tensors=True)[1]


def load_network(path: Path, trust_code: bool = False) -> tuple[Network, Blueprint]:
    """The network in evaluation mode, on the CPU."""
    from zvos.networks import build_network

    blueprint, state = _read(path, tensors=True)
    try:
        network = build_network(
            **blueprint.network | {"backbone": blueprint.network["backbone"] | {"pretrained": False}}
        )
        network.load_state_dict(state)
    except (TypeError, KeyError, RuntimeError) as error:
        raise ZvosError(f"{path} does not fit the network that it names: {str(error).splitlines()[0]}") from error
    return network.eval(), blueprint


def write_safetensors(source: Path, target: Path, trust_code: bool = False) -> None:
    """The weights alone, with matrices in half precision, and without the config, which holds local paths."""
    from safetensors.torch import save_file

    blueprint, state = _read(source, tensors=True)
    state = {key: (value.half() if value.dim() > 1 else value).contiguous() for key, value in state.items()}
    with atomic(target) as partial:
        save_file(state, partial, {"zvos": json.dumps(blueprint.plain() | {"config": {}})})
