"""What every network promises, under every toggle."""

import copy

import pytest
import timm
import torch
from runs import offline

from zvos.errors import ZvosError
from zvos.inference.torch_runtime import fold_batch_norm
from zvos.networks import build_network
from zvos.networks.backbone import Backbone

TINY = {"name": "test_resnet", "pretrained": False}
BASE = {
    "matnet": {"width": 16},
    "rtnet": {"width": 8, "head_width": 8},
    "scout": {"widths": [16, 16, 16, 32], "depth": 2},
}
BRANCHES = ["none", "S", "M", "R", "SM", "SR", "MR", "SMR"]
TOGGLES = [
    *(("matnet", {"mat_layers": n, "affinity": form}) for n in (0, 1, 3) for form in ("tanh", "softmax")),
    *(("matnet", toggle) for toggle in ({"ssa": False}, {"share_layers": False}, {"mat_stages": [2, 5]})),
    *(
        (name, {"branches": branches, "fusion": fusion, "reciprocal": reciprocal})
        for name in ("rtnet", "scout")
        for branches in BRANCHES
        for fusion in ("none", "sum", "stafm")
        for reciprocal in ((True, False) if "M" in branches else (True,))
    ),
    *(("rtnet", {"stream": stream, "branches": "none", "fusion": "none"}) for stream in ("appearance", "motion")),
    ("scout", {"student": True}),
]


def build(name, backbone=TINY, **toggles):
    torch.manual_seed(0)
    network = build_network(name, backbone, **BASE[name] | toggles)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):  # timm starts residual branches at zero, which hides them
            torch.nn.init.uniform_(module.weight, 0.5, 1)
    return network


def inputs(network, batch=2, frames=2, size=(45, 70)):
    return torch.rand(batch, frames, 3, *size), 3 * torch.randn(batch, frames, 2 * network.directions, 23, 35)


@pytest.mark.parametrize(("name", "toggles"), TOGGLES, ids=str)
def test_every_parameter_gets_a_gradient(name, toggles):
    network = build(name, **toggles)
    out = network(*inputs(network))
    outputs = [out.mask, *out.sides, *out.boundaries, *([] if out.features is None else [out.features])]
    sum((x * torch.randn_like(x)).sum() for x in outputs).backward()
    assert [key for key, p in network.named_parameters() if p.grad is None or not p.grad.any()] == []


@pytest.mark.parametrize("name", BASE)
def test_samples_of_a_batch_are_independent(name):
    network = build(name).eval()
    for parameter in network.parameters():  # the branches that mix frames start near zero
        parameter.data += 0.03 * torch.randn_like(parameter)
    frames, flow = inputs(network, batch=3)
    together = network(frames, flow).mask
    for n in range(3):
        torch.testing.assert_close(
            network(frames[n : n + 1], flow[n : n + 1]).mask[0], together[n], atol=1e-4, rtol=1e-3
        )
    frames[:, 1] = 1 - frames[:, 1]
    assert torch.equal(network(frames, flow).mask[:, 0], together[:, 0]) == (
        name == "matnet"
    )  # only R sees the partner


@pytest.mark.parametrize(("name", "sides", "boundaries"), [("matnet", 0, 4), ("rtnet", 7, 0), ("scout", 2, 1)])
def test_outputs_for_training_are_left_out_in_use(name, sides, boundaries):
    network = build(name)
    training, use = network(*inputs(network)), network.eval()(*inputs(network, frames=3))
    assert (len(training.sides), len(training.boundaries)) == (sides, boundaries)
    assert (use.mask.shape[:3], use.sides, use.boundaries) == ((2, 3, 1), [], [])


def test_what_is_switched_off_is_not_built():
    assert not [key for key in build("matnet", mat_layers=0, ssa=False).state_dict() if key.startswith(("mat", "ssa"))]
    baseline = build("rtnet", branches="none", fusion="none")
    assert baseline.directions == 0
    assert all(".appearance." in key for key in baseline.state_dict())


@pytest.mark.parametrize("name", BASE)
def test_folding_batch_norm_keeps_the_result(name):
    network = build(name)
    batch = inputs(network)
    network(*batch)  # moves the running statistics
    folded = fold_batch_norm(copy.deepcopy(network.eval()))
    before, after = (sum(isinstance(m, torch.nn.BatchNorm2d) for m in n.modules()) for n in (network, folded))
    assert after < before / 5
    torch.testing.assert_close(folded(*batch).mask, network(*batch).mask, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "mobilenetv4_conv_small"])
def test_stages_give_timms_own_features(name):
    torch.manual_seed(0)
    ours = Backbone(name, pretrained=False).eval()
    torch.manual_seed(0)
    theirs, x = timm.create_model(name).eval(), torch.rand(1, 3, 64, 64)
    mean, std = (torch.tensor(theirs.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    for index, expected in enumerate(theirs.forward_intermediates((x - mean) / std, intermediates_only=True)[1:4]):
        x = ours.stage(index, x)
        torch.testing.assert_close(x, expected, atol=1e-4, rtol=1e-3)
        assert x.shape[1] == ours.channels[index]


@pytest.mark.parametrize("name", ["matnet", "rtnet"])
def test_recomputing_keeps_the_gradients(name):
    gradients = []
    for recompute in (False, True):
        network = build(name, TINY | {"recompute": recompute, "output_stride": 8})
        network(*inputs(network)).mask.square().sum().backward()
        gradients.append(next(network.parameters()).grad)
    torch.testing.assert_close(*gradients)


def test_weights_that_cannot_be_downloaded_are_an_error(tmp_path):
    result = offline(tmp_path, "train", "backbone=resnet101", "data.options={}", "+data.options.train=1")
    assert result.returncode == 1
    assert "backbone.pretrained=false" in result.stderr.splitlines()[-1]


def test_a_backbone_cannot_name_a_repository():
    with pytest.raises(ZvosError, match="no backbone"):
        Backbone("hf-hub:someone/resnet18", pretrained=False)
