"""What every network promises, under every toggle."""

import copy

import pytest
import torch
from timm.layers import convert_sync_batchnorm
from tiny_networks import BASE, build, inputs, without_gradient

from zvos.errors import ZvosError
from zvos.inference.torch_runtime import fold_batch_norm
from zvos.networks.matnet.mat import AFFINITIES
from zvos.networks.rtnet.rtm import FORMS

BRANCHES = ["none", "S", "M", "R", "SM", "SR", "MR", "SMR"]
TOGGLES = [
    *(("matnet", {"mat_layers": n, "affinity": form}) for n in (0, 1, 3) for form in AFFINITIES if n or form == "tanh"),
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
    ("rtnet", {"pools": [4, 2, 1, 1]}),
    *(("rtnet", {"form": form, "reciprocal": both}) for form in FORMS[1:] for both in (True, False)),
]
FORMED = [*(("matnet", {"affinity": a}) for a in AFFINITIES), *(("rtnet", {"form": f}) for f in FORMS), ("scout", {})]


@pytest.mark.parametrize(("name", "toggles"), TOGGLES, ids=str)
def test_every_parameter_gets_a_gradient(name, toggles):
    assert without_gradient(build(name, **toggles)) == []


@pytest.mark.parametrize(("name", "toggles"), FORMED, ids=str)
def test_samples_of_a_batch_are_independent(name, toggles):
    network = build(name, **toggles)
    for parameter in network.parameters():  # the branches that mix frames start near zero
        parameter.data += 0.03 * torch.randn_like(parameter)
    frames, flow = inputs(network, batch=3)
    for module in network.modules():
        module.momentum = 1
    network(frames, flow)  # without BatchNorm's statistics the features fade, and every output is nearly the same
    network.eval()
    together = network(frames, flow).mask
    for n in range(3):
        torch.testing.assert_close(
            network(frames[n : n + 1], flow[n : n + 1]).mask[0], together[n], atol=1e-3, rtol=1e-3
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


@pytest.mark.parametrize("name", BASE)
def test_synchronising_batch_norm_keeps_the_result(name):
    network = build(name, {"name": "mobilenetv4_conv_small_035", "pretrained": False})
    batch = inputs(network)
    converted = convert_sync_batchnorm(copy.deepcopy(network))
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in converted.modules())
    torch.testing.assert_close(converted(*batch).mask, network(*batch).mask)


@pytest.mark.parametrize(("name", "toggles"), FORMED, ids=str)
def test_fp16_gives_the_result_of_fp32(name, toggles):
    network = build(name, **toggles)
    batch = inputs(network, batch=1, size=(64, 96))
    with torch.no_grad():
        exact = network(*batch).mask
        with torch.autocast("cpu", torch.float16):
            half = network(*batch).mask
    assert (half - exact).abs().max() < 0.05 * (exact.max() - exact.min())


@pytest.mark.parametrize("name", BASE)
def test_dinov2_reaches_the_mask_and_is_neither_trained_nor_stored(name):
    network = build(name, patches=[3, 5])
    frozen = [f"semantics.{key}" for key, _ in network.semantics.named_parameters()]
    assert without_gradient(network) == frozen
    assert not [key for key in network.state_dict() if key.startswith("semantics")]


def test_pools_set_the_grids_of_rtms_attention():
    network = build("rtnet", pools=[8, 4, 2, 1]).eval()
    grids = []
    for stage in network.rtm.values():
        stage.M.register_forward_pre_hook(lambda _, given: grids.append(tuple(given[0].shape[-2:])))
    network(*inputs(network, size=(64, 96)))
    assert grids == [(2, 3)] * 4
    with pytest.raises(ZvosError, match="four whole numbers"):
        build("rtnet", pools=[2, 1])
