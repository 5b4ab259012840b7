"""Runs a network with torch, on any device."""

import threading
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from zvos.flow.inputs import Inputs
from zvos.hardware import has_bf16
from zvos.inference.carrying import Encoder
from zvos.networks.layers import Network
from zvos.networks.semantics import Semantics

KNOWN_CODE = ("zvos", "torch", "timm", "transformers")


class Deployed(nn.Module):
    """A network with the plain interface of `Runtime`, which is also what `zvos export` writes."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, frames: Tensor, flow: Tensor) -> Tensor:
        mask = self.network(frames.permute(0, 1, 4, 2, 3).float() / 255, flow.permute(0, 1, 4, 2, 3)).mask
        return mask[:, :, 0].float()


class Encoding(nn.Module):
    """`(N, H, W, 3)` uint8 frames to `(N, h, w, C)` features."""

    def __init__(self, semantics: Semantics) -> None:
        super().__init__()
        self.semantics = semantics

    def forward(self, frames: Tensor) -> Tensor:
        return self.semantics(frames.permute(0, 3, 1, 2).float() / 255).permute(0, 2, 3, 1)


class Given(nn.Module):
    """Stands in for an encoder whose features were computed apart."""

    def __init__(self) -> None:
        super().__init__()
        self.features: Tensor = nn.Buffer(torch.empty(0))

    def forward(self, frames: Tensor) -> Tensor:
        return self.features.flatten(0, 1).permute(0, 3, 1, 2)


def fold_batch_norm(network: Network) -> Network:
    """Merge plain BatchNorms into the convolutions before them, in place. The network can no longer train.

    Only where the order of the two is certain: in a plain `Sequential` and in ResNet's blocks. A user's code may
    call the children of its `Sequential` one by one, so a network with any such code is left alone.
    """
    if any(type(module).__module__.split(".")[0] not in KNOWN_CODE for module in network.modules()):
        return network
    for parent in list(network.modules()):
        children = dict(parent.named_children())
        pairs = list(pairwise(children)) if type(parent) is nn.Sequential else []
        if type(parent) in (BasicBlock, Bottleneck):
            pairs = [(f"conv{i}", f"bn{i}") for i in "123"]
        for conv, norm in pairs:
            first, second = children.get(conv), children.get(norm)
            if type(first) is nn.Conv2d and type(second) is nn.BatchNorm2d and second.track_running_stats:
                setattr(parent, conv, fuse_conv_bn_eval(first, second).to(memory_format=torch.channels_last))  # type: ignore[call-overload]
                setattr(parent, norm, nn.Identity())
    return network


class TorchRuntime:
    """The network must be in evaluation mode. `precision` is `auto`, `bf16` or `fp32`.

    `apart` takes DINOv2 out of the network, which then needs the features of the encoder that `prepare` gives.
    """

    def __init__(self, network: Network, precision: str = "auto", apart: bool = False) -> None:
        self.model, self.device = Deployed(network), next(network.parameters()).device
        self.half = precision == "bf16" or (precision == "auto" and has_bf16(self.device.type))
        self.lock = threading.Lock()  # torch uses all cores by itself
        self.encoder: Encoding | None = None
        if apart:
            self.encoder, self.given = Encoding(network.get_submodule("semantics")), Given()  # type: ignore[arg-type]
            network.semantics = self.given

    def prepare(self, _: Inputs) -> Encoder | None:
        encoder = self.encoder
        return (lambda frame: self._run(encoder, frame[None])[0]) if encoder else None

    def __call__(self, frames: np.ndarray, flow: np.ndarray, *features: np.ndarray) -> np.ndarray:
        return self._run(self._predict, frames, flow, *features)

    def _predict(self, frames: Tensor, flow: Tensor, *features: Tensor) -> Tensor:
        if features:
            self.given.features = features[0]
        return self.model(frames, flow)

    def _run(self, function: Callable[..., Tensor], *arrays: np.ndarray) -> np.ndarray:
        tensors = [torch.from_numpy(x) for x in arrays]
        if self.device.type == "cuda":
            tensors = [x.pin_memory().to(self.device, non_blocking=True) for x in tensors]
        with self.lock, torch.no_grad(), torch.autocast(self.device.type, torch.bfloat16, enabled=self.half):
            result = function(*(x.to(self.device) for x in tensors))
        return result.float().cpu().numpy()
