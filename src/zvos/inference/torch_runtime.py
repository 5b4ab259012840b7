"""Runs a network with torch, on any device."""

import threading
from itertools import pairwise

import numpy as np
import torch
from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from zvos.hardware import has_bf16
from zvos.networks.layers import Network

KNOWN_CODE = ("zvos", "torch", "timm", "transformers")


class Deployed(nn.Module):
    """A network with the plain interface of `Runtime`, which is also what `zvos export` writes."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, frames: Tensor, flow: Tensor) -> Tensor:
        mask = self.network(frames.permute(0, 1, 4, 2, 3).float() / 255, flow.permute(0, 1, 4, 2, 3)).mask
        return mask[:, :, 0].float()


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
    """The network must be in evaluation mode. `precision` is `auto`, `bf16` or `fp32`."""

    def __init__(self, network: Network, precision: str = "auto") -> None:
        self.model, self.device = Deployed(network), next(network.parameters()).device
        self.half = precision == "bf16" or (precision == "auto" and has_bf16(self.device.type))
        self.lock = threading.Lock()  # torch uses all cores by itself

    def __call__(self, frames: np.ndarray, flow: np.ndarray) -> np.ndarray:
        tensors = [torch.from_numpy(x) for x in (frames, flow)]
        if self.device.type == "cuda":
            tensors = [x.pin_memory().to(self.device, non_blocking=True) for x in tensors]
        with self.lock, torch.no_grad(), torch.autocast(self.device.type, torch.bfloat16, enabled=self.half):
            logits = self.model(*(x.to(self.device) for x in tensors))
        return logits.cpu().numpy()
