"""A user's backbone and blocks, written from the docstrings alone."""

import pytest
import torch
from tiny_networks import BASE, build, inputs, without_gradient
from torch import nn
from torch.nn import functional as F

from zvos.errors import ZvosError
from zvos.networks.matnet.network import MATNet
from zvos.networks.rtnet.network import RTNet
from zvos.networks.scout.network import Scout


class Encoder(nn.Module):
    channels = (8, 12, 16, 20)

    def __init__(self, pictures=1):
        super().__init__()
        sizes = zip((3 * pictures, *self.channels), self.channels, (4, 2, 2, 2), strict=False)
        self.convs = nn.ModuleList(nn.Conv2d(a, b, stride, stride) for a, b, stride in sizes)

    def stage(self, index, x):
        return self.convs[index](x)


class Own(nn.Module):
    """One convolution, used by `call` as the block's place demands."""

    def __init__(self, call, channels, width=None):
        super().__init__()
        self.call, self.own = call, nn.Conv2d(channels, width or channels, 1)

    def forward(self, *arguments):
        return self.call(self.own, *arguments)


def decode(conv, z, coarser):
    x = conv(z) if coarser is None else conv(z) + F.interpolate(coarser, z.shape[-2:])
    return x, x[:, :1]


@pytest.mark.parametrize(
    ("name", "argument", "call", "count"),
    [
        ("matnet", "transition", lambda conv, a, m: (a + conv(m), m), 3),
        ("matnet", "bridge", lambda conv, x: conv(x), 4),
        ("matnet", "decoder", decode, 4),
        ("rtnet", "fusion", lambda conv, a, m: a + conv(m), 3),
        ("rtnet", "salient", lambda conv, x: conv(x), 8),
        ("rtnet", "moving", lambda conv, a, m: {"appearance": conv(m)}, 4),
        ("rtnet", "recurring", lambda conv, x, t: conv(x.unflatten(0, (-1, t)).flip(1).flatten(0, 1)), 8),
        ("rtnet", "exchange", lambda conv, x, t: x | {"appearance": x["appearance"] + conv(x["motion"])}, 4),
        ("scout", "fusion", lambda conv, a, m: a + conv(m), 1),
    ],
)
def test_a_block_is_replaced(name, argument, call, count):
    network = build(name, **{argument: lambda *channels: Own(call, *channels)})
    assert sum(isinstance(module, Own) for module in network.modules()) == count
    assert without_gradient(network) == []
    assert network.eval()(*inputs(network)).mask.shape[:3] == (2, 2, 1)


def test_a_backbone_needs_only_channels_and_stage():
    networks = [
        MATNet(Encoder(), Encoder(), **BASE["matnet"]),
        RTNet({"appearance": Encoder(), "motion": Encoder(pictures=2)}, **BASE["rtnet"]),
        Scout(Encoder(), **BASE["scout"]),
    ]
    for network in networks:
        torch.manual_seed(0)
        assert [key for key in without_gradient(network, (75, 101)) if "convs" in key and "weight" in key] == []


@pytest.mark.parametrize("toggles", [{"fusion": "mine"}, {"fusion": 3}, {"form": "new"}], ids=str)
def test_an_unknown_choice_is_refused(toggles):
    with pytest.raises(ZvosError, match=f"model.{next(iter(toggles))} must be"):
        build("rtnet", **toggles)
