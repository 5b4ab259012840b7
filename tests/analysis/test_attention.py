"""Views and figures, of the built-in networks and of a user's."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from tiny_networks import build
from torch import nn
from torch.nn import functional as F

import zvos
from zvos.analysis import figures
from zvos.analysis.attention import (
    attention_on_object,
    capture,
    inspect,
    inspect_frames,
    inspect_network,
    object_shares,
)
from zvos.data.generated import generate
from zvos.errors import ZvosError
from zvos.flow import open_flow
from zvos.flow.inputs import Inputs
from zvos.images import read_frame
from zvos.inference.predictor import Predictor, from_video
from zvos.inference.torch_runtime import TorchRuntime
from zvos.networks.layers import tokens
from zvos.networks.matnet.mat import AFFINITIES, MAT
from zvos.networks.rtnet.rtm import FORMS, Design, Salient
from zvos.networks.tap import Tap
from zvos.structures import Prediction

INPUTS = Inputs(64, 96, stabilize=True, group=3, span=2)


@pytest.fixture(scope="module")
def video():
    return generate(train=0, dev=0, test=1, frames=8, height=64, width=96).test[0]


def look(network, video, frame=5):
    return inspect_network(network, INPUTS, video, frame, open_flow("dis"))


def bars(sheet):
    """The range of each map's colour bar, by its title."""
    return {a.get_title(): a.images[1].get_clim() for a in sheet.figure.axes if len(a.images) == 2}


class Plain(nn.Module):
    """A user's network without taps or flow, wrapped as zvos wraps it."""

    directions = 0

    def __init__(self, block=None):
        super().__init__()
        self.inner, self.head = nn.ModuleDict({"mine": block or nn.Identity()}), nn.Conv2d(3, 1, 1)

    def forward(self, frames, flow):
        x = self.inner["mine"](F.avg_pool2d(frames.flatten(0, 1), 8))
        return Prediction(self.head(x).unflatten(0, frames.shape[:2]))


class Tapped(nn.Module):
    """Flat attention over the partner frame, and a gate that hardly leaves one half."""

    def __init__(self):
        super().__init__()
        self.tap = Tap()

    def forward(self, x):
        self.tap.attention(1e-3 * tokens(x), tokens(x), x.shape[-2:], partners=[1])
        self.tap.gate("gate", 0.507 + 1e-4 * x[:, :1])
        self.tap(features=x)
        return x.zero_()


@pytest.mark.parametrize(
    ("model", "some"),
    [
        ("matnet", {"mat.3.motion_attention", "mat.5.after", "ssa.2.spatial_gate", "bar.2.boundary", "mat.4"}),
        ("rtnet", {"rtm.1.S.motion.gate", "rtm.4.M.appearance", "rtm.2.R.appearance", "fusion.3.spatial_weight"}),
        ("scout", {"M.motion.gate", "context.0.S", "context.1.R", "fusion.2.channel_weight"}),
    ],
)
def test_everything_is_captured_and_the_output_is_unchanged(video, model, some):
    network = build(model)
    view = look(network, video)
    assert all(module.training for module in network.modules())
    pending = from_video(video, INPUTS, open_flow("dis"), network.directions)
    np.testing.assert_allclose(
        view.logits, list(Predictor(TorchRuntime(network.eval(), "fp32"), INPUTS)(pending))[5], atol=1e-5
    )
    np.testing.assert_array_equal(view.frame, read_frame(video.frames[5]))
    assert some <= {*view.names(), *view.affinities()}
    assert all(np.isfinite(view.map(name, view.layers(name) - 1)).all() for name in view.names())
    for name in view.affinities():
        row, picture = view.affinity(name, (0.3, 0.9)), view.source(name)
        assert row.shape[1] / row.shape[0] == picture.shape[1] / picture.shape[0]
    drawn = {"matnet": [figures.ssa, figures.boundaries], "rtnet": [figures.stafm], "scout": []}[model]
    assert all(set(bars(draw(view)).values()) == {(0, 1)} for draw in drawn)
    assert len(bars(figures.attention(view))) == {"matnet": 6, "rtnet": 12, "scout": 7}[model]


def test_each_attention_names_the_picture_that_it_reads(video):
    view = look(build("rtnet"), video)
    assert (view.indices, view.position) == ([2, 5, 0], 1)  # the last group wraps around
    expected = {"S.appearance": view.frame, "S.motion": view.flow, "M.appearance": view.flow, "M.motion": view.frame}
    for name, picture in (expected | {"R.appearance": read_frame(video.frames[0])}).items():
        np.testing.assert_array_equal(view.source(f"rtm.2.{name}"), picture)


def test_soft_attention_has_a_map_for_each_layer(video):
    view = look(build("matnet"), video, 0)
    maps = [view.map("mat.3.appearance_attention", layer) for layer in range(5)]
    assert [(m.shape, round(float(m.sum()), 3)) for m in maps] == [((8, 12), 1)] * 5
    assert not np.array_equal(maps[0], maps[4])
    assert view.mined().max() > 0.2
    assert not view.mined()[view.truth].any()
    with pytest.raises(ZvosError, match=r"no mat\.2\.before"):
        view.map("mat.2.before")
    for frame in (8, -1):
        with pytest.raises(ZvosError, match=f"no frame {frame}"):
            look(Plain(), video, frame)


@pytest.mark.parametrize("affinity", AFFINITIES)
def test_mats_rows_give_the_update_that_it_made(affinity):
    torch.manual_seed(0)
    block, (appearance, motion) = MAT(32, 1, affinity), 5 + 4 * torch.rand(2, 1, 32, 3, 4)
    with capture(block) as recording:
        update = (block(appearance, motion)[0] - appearance)[0, :, 1, 2]
    values = {name: layers[0][0] for name, layers in recording.values.items()}
    rows = recording.meanings["attention"].weights(values["attention.query"], values["attention.key"])
    if affinity in ("tanh", "softmax"):
        rows = rows * values["appearance_attention"].flatten()
    expected = rows[6] @ tokens(appearance)[0]
    torch.testing.assert_close(F.normalize(update, dim=0), F.normalize(expected, dim=0), atol=1e-4, rtol=0)


@pytest.mark.parametrize("form", FORMS)
def test_rtms_rows_are_those_that_the_fused_kernel_used(form):
    torch.manual_seed(0)
    block, x, seen = Salient(Design(8, 1, 8, form), "appearance"), torch.randn(1, 8, 3, 4), []
    for module in (block.transformation.value, block.transformation):
        module.register_forward_hook(lambda _, __, result: seen.append(result[0]))
    with capture(block) as recording:
        block(x)
    (query,), (key,) = recording.values["attention.query"], recording.values["attention.key"]
    row = recording.meanings["attention"].weights(query[0, 0, [6]], key[0, 0])
    torch.testing.assert_close((row @ seen[0])[0], seen[1][:, 1, 2])
    block(x)
    assert len(recording.values["attention.key"]) == 1


def test_a_users_network_is_drawn_on_honest_scales(video):
    view = look(Plain(Tapped()), video)
    assert (view.names(), view.affinities()) == (["mine.gate", "mine.features"], ["mine"])
    assert view.map("mine.features").max() > 0.1  # though the network went on to overwrite them
    sheet = figures.attention(view)
    assert bars(sheet) == {"mine on frame 0": (0, 8), "mine.gate": (0, 1)}
    np.testing.assert_allclose(sheet.figure.axes[1].images[1].get_array(), 1, atol=0.01)


def test_a_network_without_taps_shows_its_mask(video):
    view = look(Plain(), video)
    assert [axes.get_title() for axes in figures.attention(view).figure.axes] == ["Frame 5 and mask"]
    assert object_shares(view) == {}
    with pytest.raises(ZvosError, match="no taps"):
        figures.mat(view)


def test_a_figure_saves_as_a_picture_or_with_real_text(video, tmp_path):
    sheet = figures.attention(look(Plain(Tapped()), video))
    for suffix in ("jpg", "pdf"):
        sheet.save(tmp_path / f"figure.{suffix}")
    with Image.open(tmp_path / "figure.jpg") as saved:
        assert np.abs(np.asarray(saved, float) - np.asarray(sheet)).mean() < 5
    assert re.search(rb"(?s)^%PDF.*/FontFile2", (tmp_path / "figure.pdf").read_bytes())


def test_checkpoints_and_frames_side_by_side_share_a_scale(video):
    views = {form: look(build("matnet", affinity=form), video) for form in ("gated", "aligned")}
    sheet = figures.compare(views | {"none": look(build("matnet", mat_layers=0), video)}, "mat.3.after")
    tops = [axes.images[1].get_clim()[1] for axes in sheet.figure.axes if len(axes.images) == 2]
    assert tops == [max(view.map("mat.3.after").max() for view in views.values())] * 2
    frames = [look(Plain(Tapped()), video, frame) for frame in (1, 2)]
    assert list(bars(figures.over_time(frames, "mine"))) == ["mine on frame 4", "mine on frame 5"]
    with pytest.raises(ZvosError, match="no other"):
        figures.over_time(frames, "other")


def test_the_share_on_the_object_is_that_of_the_frame_that_is_read(video):
    own, partner = np.zeros((2, 64, 96), bool)
    own[:8, :16], partner[32:, 48:] = True, True
    view = replace(look(Plain(Tapped()), video), truths=[None, own, partner])
    assert object_shares(view)["mine"] == pytest.approx((0.25, 0.25), abs=0.001)
    query, key = (view.recording.values[f"mine.{part}"][0][view.position].zero_() for part in ("query", "key"))
    query[:2], key[-1] = 1, 3  # the object's two cells score 9 / sqrt(3) on one of the partner's 24
    peak = np.exp(9 / 3**0.5)
    assert object_shares(view)["mine"].on_object == pytest.approx((23 + peak) / (95 + peak))
    assert object_shares(replace(view, truths=[own, own, None])) == {}


def test_a_shipped_model_is_inspected_as_it_segments(video):
    frames = [read_frame(file) for file in video.frames[:3]]
    views = inspect_frames("fast", frames, [2, 0])
    assert [view.index for view in views] == [2, 0]
    mask = list(zvos.load("fast", runtime="torch", precision="fp32").segment(frames))[2]
    found = np.asarray(Image.fromarray(views[0].mask).resize(mask.shape[::-1]))
    assert (found & mask).sum() > 0.8 * (found | mask).sum()  # `segment` also smooths over time
    short = replace(video, frames=video.frames[:3], labels={t: video.labels[t] for t in range(3)})
    assert attention_on_object("fast", [short], frames=1) == object_shares(inspect("fast", short, 1)) != {}
