"""Checkpoints: tensors, and a blueprint in plain data that says how to build and feed the network.

A Lightning `.ckpt` keeps the blueprint under the key `zvos`. A `.safetensors` file keeps it as JSON in its metadata.
A blueprint that names outside code is refused unless the caller trusts it. Nothing else is ever imported or run.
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
from zvos.parts import Spec, targets
from zvos.records import with_released_form

if TYPE_CHECKING:
    from torch import Tensor

    from zvos.networks.layers import Network

FORMAT = 2
# A model's name, and that of its weights
SHIPPED = {"fast": "fast", "balanced": "balanced", "best": "balanced", "matnet": "matnet", "rtnet": "rtnet"}
WEIGHTS = Path(__file__).parent / "weights"


@dataclass(frozen=True)
class Blueprint:
    network: Spec  # the arguments of `build_network`
    inputs: Inputs
    flow: Spec  # how the training flow was made
    directions: int  # of flow that the network reads
    config: dict[str, Any] = field(default_factory=dict)  # the resolved config, for the record
    trained: list[str] = field(default_factory=list)  # a sign for each video trained on: see `zvos.overlap`

    def plain(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def parse(cls, plain: dict[str, Any], path: Path) -> Blueprint:
        if plain["format"] > FORMAT:
            raise ZvosError(f"{path} has checkpoint format {plain['format']}, which needs a newer zvos")
        if plain["format"] == 1:
            plain = _from_format_1(plain, path)
        fields = plain["network"], Inputs(**plain["inputs"]), plain["flow"], plain["directions"]
        return cls(*fields, plain["config"], plain["trained"])


def _from_format_1(plain: dict[str, Any], path: Path) -> dict[str, Any]:
    """It did not list the videos that it trained on, so its config has to tell."""
    trained = []
    if path.parent == WEIGHTS:
        trained = ["set:davis16", "set:duts"]
    elif config := plain["config"]:
        stages = [config, *filter(None, config["stages"].values())]
        splits = ["train", *(["dev"] if any(stage.get("train", {}).get("use_dev") for stage in stages) else [])]
        trained = [f"{split}:{config['data']['root']}" for split in splits]
    return plain | {"trained": trained, "network": network_of_format_1(plain["network"])}


def network_of_format_1(network: Spec) -> Spec:
    """It normalised every backbone's input as ImageNet's."""
    return with_released_form(network) | {"backbone": network["backbone"] | {"imagenet_statistics": True}}


def name_clash(name: str) -> ZvosError:
    return ZvosError(f"{name} is both a shipped model and a folder here: write ./{name} for the folder, or rename it")


def locate(model: str | Path) -> Path:
    """The file behind a shipped model's name, a checkpoint's path, or a finished job's folder."""
    if isinstance(model, str) and model in SHIPPED:
        if Path(model, "model.ckpt").exists():
            raise name_clash(model)
        return WEIGHTS / f"{SHIPPED[model]}.safetensors"
    path = Path(model).expanduser()
    path = path / "model.ckpt" if path.is_dir() else path
    if not path.is_file():
        raise ZvosError(f"There is no checkpoint {path}. The shipped models are {', '.join(SHIPPED)}.")
    return path


def _read(path: Path, tensors: bool, trust_code: bool) -> tuple[Blueprint, dict[str, Tensor]]:
    try:
        if path.suffix == ".safetensors":
            with safe_open(path, "pt" if tensors else "np") as file:
                state = {key: file.get_tensor(key) for key in (file.keys() if tensors else ())}
                stored = {"zvos": json.loads(file.metadata()["zvos"])}
        else:
            import torch

            stored = torch.load(path, "cpu", weights_only=True, mmap=True)
            state = {k.removeprefix("network."): v for k, v in stored["state_dict"].items() if k.startswith("network.")}
        blueprint = Blueprint.parse(stored["zvos"], path)
        outside = list(targets([blueprint.network, blueprint.flow, stored.get("hyper_parameters")]))
        if "pickled" in blueprint.network:
            outside.append(f"a pickled {blueprint.network['name']}")
    except ZvosError:
        raise
    except Exception as error:
        raise ZvosError(f"{path} is damaged or not a zvos checkpoint ({type(error).__name__})") from error
    if outside and not trust_code:
        raise ZvosError(
            f"{path} would run code from outside zvos: {', '.join(dict.fromkeys(outside))}. If you trust it, pass "
            "--trust-code (trust_code=true to train and evaluate, trust_code=True in Python)."
        )
    return blueprint, state


def read_blueprint(path: Path, trust_code: bool = False) -> Blueprint:
    """For a `.safetensors` file this does not import torch."""
    return _read(path, False, trust_code)[0]


def read_weights(path: Path) -> dict[str, Tensor]:
    return _read(path, True, trust_code=True)[1]  # nothing is built


def load_network(path: Path, trust_code: bool = False) -> tuple[Network, Blueprint]:
    """The network in evaluation mode, on the CPU."""
    from zvos.networks import build_network, without_download

    blueprint, state = _read(path, True, trust_code)
    try:
        network = build_network(**without_download(blueprint.network))
        network.load_state_dict(state)
    except (TypeError, KeyError, RuntimeError) as error:
        raise ZvosError(f"{path} does not fit the network that it names: {str(error).splitlines()[0]}") from error
    return network.eval(), blueprint


def shareable(blueprint: Blueprint) -> dict[str, Any]:
    """Without the config, and anything else that holds a local path."""
    trained = [sign for sign in blueprint.trained if not sign.startswith(("train:", "dev:"))]
    return blueprint.plain() | {"config": {}, "trained": trained}


def write_safetensors(source: Path, target: Path, trust_code: bool = False) -> None:
    """The weights alone, with matrices in half precision."""
    from safetensors.torch import save

    blueprint, state = _read(source, True, trust_code)
    halved = {k: v.half() if v.dim() > 1 and v.is_floating_point() else v for k, v in state.items()}
    contents = {key: value.contiguous().clone() for key, value in halved.items()}  # tied weights are stored twice
    with atomic(target) as partial:  # `save_file` would make it readable by its owner alone
        partial.write_bytes(save(contents, {"zvos": json.dumps(shareable(blueprint))}))
