"""Untrained blocks on real features: `fast`'s backbone, on frames of the manual's clip and on their flow."""

from itertools import islice
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

from zvos.checkpoint import load_network, locate
from zvos.flow.estimators import DIS
from zvos.flow.inputs import Inputs
from zvos.inference.sources import open_source
from zvos.networks.layers import flow_pictures
from zvos.networks.matnet.mat import MAT
from zvos.networks.rtnet.exchange import Exchange
from zvos.networks.rtnet.rtm import FORMS, Design

CLIP = Path(__file__).parents[2] / "docs/media/bunny.mp4"
INPUTS = Inputs(192, 320)


@pytest.fixture(scope="module")
def real():
    """Stage 3's features of a frame, of its flow, of a later frame, and of a part of the scenery; and what moves."""
    images, dis = [frame.image for frame in islice(open_source(CLIP), 21)], DIS()
    flow = torch.from_numpy(INPUTS.flow([dis(dis.prepare(images[10]), dis.prepare(images[11]))])).permute(2, 0, 1)
    scenery = images[20][:, images[20].shape[1] // 2 :]
    frames = [torch.from_numpy(INPUTS.image(x)).permute(2, 0, 1) / 255 for x in (images[10], images[20], scenery)]
    backbone = load_network(locate("fast"))[0].appearance
    with torch.no_grad():
        x = backbone.stage(
            1, backbone.stage(0, torch.cat([torch.stack(frames), flow_pictures(flow[None], INPUTS.size)]))
        )
    speed = F.adaptive_avg_pool2d(flow.norm(dim=0)[None], x.shape[-2:])[0]
    features = dict(zip(["frame", "later", "scenery", "motion"], x.split(1), strict=True))
    return features | {"moving": speed > speed.max() / 4}


def moved(x):
    """The same features, half a frame further right."""
    return x.roll(x.shape[-1] // 2, dims=-1)


@torch.no_grad()
def effect(block, features, given, other):
    """The update's size beside the features', and the share of it that changes when `other` replaces `given`."""
    update, changed = block(given) - features, block(other) - features
    return float(update.norm() / features.norm()), float((update - changed).norm() / update.norm())


def branch(letter, form):
    torch.manual_seed(0)
    return Exchange(["appearance", "motion"], {letter: None}, Design(64, 2, 16, form), last=True).eval()


@pytest.mark.parametrize("affinity", ["gated", "aligned"])
def test_mat_keeps_pretrained_features_and_its_update_depends_on_where_the_motion_is(real, affinity):
    torch.manual_seed(0)
    block, frame = MAT(64, 5, affinity), real["frame"]
    size, change = effect(lambda motion: block(frame, motion)[0], frame, real["motion"], moved(real["motion"]))
    assert 0.02 < size < 0.3
    assert change > 0.1
    assert block(frame - 1, real["motion"])[0].min() < -0.5  # many backbones have negative features


@pytest.mark.parametrize(("affinity", "learns"), [("tanh", False), ("gated", True), ("aligned", True)])
def test_mat_can_learn_to_emphasise_whatever_moves(real, affinity, learns):
    """It is taught with the motion on the rabbit, and tried with the motion on the grass."""
    torch.manual_seed(0)
    block, frame = MAT(64, 1, affinity), real["frame"].abs()  # as after a ReLU, so that `tanh`'s own does not count

    def emphasis(motion, moving):
        length = (block(frame, motion)[0] - frame)[0].norm(dim=0)
        return length[moving].mean() / length[~moving].mean()

    optimizer = torch.optim.Adam(block.parameters(), 3e-3)
    for _ in range(20):
        optimizer.zero_grad()
        (-emphasis(real["motion"], real["moving"])).backward()
        optimizer.step()
    assert (emphasis(moved(real["motion"]), moved(real["moving"])) > 2) == learns


@pytest.mark.parametrize(("form", "least", "most"), [("released", 0, 0.001), ("aligned", 0.15, 2)])
def test_only_aligned_m_knows_where_the_motion_is(real, form, least, most):
    block, frame = branch("M", form), real["frame"]

    def run(motion):
        return block({"appearance": frame, "motion": motion}, 1)["appearance"]

    size, change = effect(run, frame, real["motion"], moved(real["motion"]))
    assert 0.005 < size < 0.1
    assert least <= change < most


@pytest.mark.parametrize("form", FORMS)
def test_rs_update_depends_on_the_partner(real, form):
    block, frame = branch("R", form), real["frame"]

    def run(partner):
        return block({"appearance": torch.cat([frame, partner])}, 2)["appearance"][:1]

    size, change = effect(run, frame, real["later"], real["scenery"])
    assert 0.003 < size < 0.1
    assert change > 0.2
