"""timm's models, run stage by stage."""

import copy
import subprocess
import sys

import pytest
import timm
import torch
from safetensors.torch import save_file
from tiny_networks import BASE, TINY, build, inputs

from zvos.errors import ZvosError
from zvos.networks import build_network
from zvos.networks.backbone import Backbone

# One of each family. timm's own arguments make the large ones shallow and narrow.
FAMILIES = {
    "test_resnet": {},
    "resnext50_32x4d": {"layers": (1, 1, 1, 1), "channels": (16, 16, 32, 32)},
    "test_convnext": {},
    "test_efficientnet": {},
    "mobilenetv3_small_050": {},
    "mobilenetv4_conv_small_035": {},
    "swin_tiny_patch4_window7_224": {"embed_dim": 24, "depths": (2, 2, 1, 1)},
    "pvt_v2_b0": {"depths": (1, 1, 1, 1)},
}


@pytest.fixture(autouse=True)
def reduced_models(monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, **options: create(name, **options, **FAMILIES.get(name, {})))


@pytest.mark.parametrize("name", FAMILIES)
def test_stages_give_timms_own_features(name):
    """From pictures that are normalised as the tag says, which for the test models is not as ImageNet's."""
    torch.manual_seed(0)
    ours = Backbone(name, pretrained=False).eval()
    torch.manual_seed(0)
    theirs, x = timm.create_model(name, features_only=True).eval(), torch.rand(1, 3, 224, 224)
    mean, std = (torch.tensor(theirs.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    found = {}
    if "mobilenetv4" in name:  # whose last layer is left out
        theirs.blocks[3].register_forward_hook(lambda _, __, y: found.update({3: y}))
    with torch.no_grad():
        for index, expected in enumerate(theirs((x - mean) / std)[-4:]):
            x, expected = ours.stage(index, x), found.get(index, expected)
            expected = expected.permute(0, 3, 1, 2) if "swin" in name else expected
            assert x.shape[1:] == (ours.channels[index], 56 >> index, 56 >> index)
            assert (x - expected).norm() < 1e-4 * expected.norm()


@pytest.mark.parametrize("backbone", list(FAMILIES)[1:])
@pytest.mark.parametrize("name", BASE)
def test_every_network_trains_all_of_every_family_on_odd_portrait_frames(name, backbone):
    network = build(name, {"name": backbone, "pretrained": False})
    out = network(*inputs(network, batch=1, size=(75, 45)))
    sum(x.sum() for x in (out.mask, *out.sides, *out.boundaries)).backward()
    assert [key for key, parameter in network.named_parameters() if parameter.grad is None] == []
    assert out.mask.isfinite().all()
    assert out.mask.shape[-2] > out.mask.shape[-1]


@pytest.mark.parametrize("name", ["test_convnext", "swin_tiny_patch4_window7_224"])
def test_a_stage_reads_the_features_that_it_is_given(name):
    backbone = Backbone(name, pretrained=False).eval()
    x = backbone.stage(0, torch.rand(1, 3, 64, 96))
    assert not torch.allclose(backbone.stage(1, x), backbone.stage(1, x.flip(-1)), atol=1e-2)


def test_imagenets_statistics_can_replace_the_tags():
    mean = torch.tensor([0.485, 0.456, 0.406])[None, :, None, None]
    assert Backbone("test_resnet", False).stem[0](mean).abs().max() > 0.1
    assert Backbone("test_resnet", False, imagenet_statistics=True).stem[0](mean).abs().max() == 0


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("hf-hub:someone/resnet18", {}, "no backbone named"),
        ("test_resnet.nonsense", {"pretrained": True}, "Invalid pretrained tag"),
        ("test_vit", {}, r"strides \[16, 16, 16\]"),
        ("pvt_v2_b0", {"output_stride": 8}, "output_stride=8"),
        ("hrnet_w18_small", {}, "stage by stage"),
        ("maxvit_pico_rw_256", {}, "only some sizes.*divisible"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(name, options, reason):
    with pytest.raises(ZvosError, match=reason):
        Backbone(name, **{"pretrained": False} | options)


def test_weights_that_cannot_be_downloaded_are_an_error(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("timm.models._builder.load_pretrained", offline)
    with pytest.raises(ZvosError, match=r"backbone\.pretrained=false"):
        Backbone("test_resnet", pretrained=True)


@pytest.mark.parametrize("backbone", [TINY | {"output_stride": 8}, TINY | {"name": "test_efficientnet"}], ids=str)
def test_recomputing_keeps_the_gradients_and_updates_batch_norm_once(backbone):
    results = []
    for recompute in (False, True):
        network = build("matnet", backbone | {"recompute": recompute})
        network(*inputs(network)).mask.square().sum().backward()
        results.append(copy.deepcopy([next(network.parameters()).grad, dict(network.named_buffers())]))
    torch.testing.assert_close(*results)


def test_weights_that_were_downloaded_need_no_hub(monkeypatch, tmp_path):
    repository, weights = (
        tmp_path / "models--timm--test_resnet.r160_in1k",
        timm.create_model("test_resnet").state_dict(),
    )
    for folder in ("refs", "snapshots/1"):
        (repository / folder).mkdir(parents=True)
    (repository / "refs/main").write_text("1")
    save_file(weights, repository / "snapshots/1/model.safetensors")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("timm.models._hub.hf_hub_download", lambda *_, **__: pytest.fail("the hub was asked"))
    first = next(Backbone("test_resnet", pretrained=True).parameters())
    assert torch.equal(first, weights["conv1.0.weight"])


def test_a_config_is_checked_without_any_download(monkeypatch):
    monkeypatch.setattr("zvos.hub.fetch", lambda name: pytest.fail(f"{name} was fetched"))
    with torch.device("meta"):
        network = build_network("scout", TINY | {"name": "swin_tiny_patch4_window7_224"}, patches=[4, 6])
    assert all(parameter.is_meta for parameter in network.parameters())


def test_a_config_is_checked_in_a_process_that_first_loaded_dinov2():
    """transformers patches `torch.linspace` while it loads, after which the meta device can overlook that function."""
    script = """
import torch
from zvos.networks.backbone import Backbone
from zvos.networks.semantics import Semantics
Semantics((2, 2))
with torch.device("meta"):
    print(Backbone("test_resnet", pretrained=False).channels)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == str(Backbone("test_resnet", pretrained=False).channels), done.stderr
