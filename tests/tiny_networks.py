"""Each network at a size that tests can afford, with random weights."""

import torch

from zvos.networks import build_network

TINY = {"name": "test_resnet", "pretrained": False}
BASE = {
    "matnet": {"width": 16},
    "rtnet": {"width": 8, "head_width": 8},
    "scout": {"widths": [16, 16, 16, 32], "depth": 2},
}


def build(name, backbone=TINY, **toggles):
    torch.manual_seed(0)
    network = build_network(name, backbone, **BASE[name] | toggles)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):  # timm starts residual branches at zero, which hides them
            torch.nn.init.uniform_(module.weight, 0.5, 1)
    return network


def inputs(network, batch=2, frames=2, size=(45, 70)):
    return torch.rand(batch, frames, 3, *size), 3 * torch.randn(batch, frames, 2 * network.directions, 23, 35)


def without_gradient(network, size=(45, 70), batch=2):
    """The names of the parameters that a training step does not reach."""
    out = network(*inputs(network, batch, size=size))
    outputs = [out.mask, *out.sides, *out.boundaries, *([] if out.features is None else [out.features])]
    sum((x * torch.randn_like(x)).sum() for x in outputs).backward()
    return [key for key, p in network.named_parameters() if p.grad is None or not p.grad.any()]
