import numpy as np
import pytest
import torch

import zvos
from zvos.analysis import figures
from zvos.analysis.attention import capture, inspect
from zvos.data.generated import render
from zvos.errors import ZvosError
from zvos.networks.layers import tokens
from zvos.networks.rtnet.rtm import Transformation

FRAMES = [frame for frame, _ in render((5,), 8, 128, 224)]


@pytest.mark.parametrize(
    ("model", "some"),
    [
        ("matnet", {"mat.3.motion_attention", "mat.5.after", "ssa.2.spatial_gate", "bar.2.boundary", "mat.4"}),
        ("rtnet", {"rtm.1.S.motion.gate", "rtm.4.M.appearance", "rtm.2.R.appearance", "fusion.3.spatial_weight"}),
        ("scout", {"M.motion.gate", "context.0.S", "context.1.R", "fusion.2.channel_weight"}),
    ],
)
def test_everything_is_captured_and_the_output_is_unchanged(checkpoints, model, some):
    view = inspect(checkpoints[model], FRAMES, 5)
    np.testing.assert_array_equal(view.mask, list(zvos.load(checkpoints[model], precision="fp32").segment(FRAMES))[5])
    np.testing.assert_array_equal(view.frame, FRAMES[5])
    assert some <= {*view.names(), *view.affinities()}
    assert all(np.isfinite(view.map(name, view.layers(name) - 1)).all() for name in view.names())
    for name in view.affinities():
        row, picture = view.affinity(name, (0.3, 0.9)), view.source(name)
        assert row.shape[1] / row.shape[0] == picture.shape[1] / picture.shape[0]
        assert model == "matnet" or row.sum() == pytest.approx(1, abs=1e-4)
    assert np.asarray(figures.attention(view)).std() > 20


def test_soft_attention_has_a_map_for_each_layer(checkpoints):
    view = inspect(checkpoints["matnet"], FRAMES, 0)
    maps = [view.map("mat.3.appearance_attention", layer) for layer in range(5)]
    assert [(m.shape, round(float(m.sum()), 3)) for m in maps] == [((16, 28), 1)] * 5
    assert not np.array_equal(maps[0], maps[4])
    assert view.mined().max() > 0.2
    assert not view.mined()[view.mask].any()
    with pytest.raises(ZvosError, match=r"no mat\.2\.before"):
        view.map("mat.2.before")
    with pytest.raises(ZvosError, match="no frame 8"):
        inspect(checkpoints["matnet"], FRAMES, 8)


def test_rows_are_those_that_the_fused_kernel_used():
    torch.manual_seed(0)
    module, (target, source) = Transformation(8, 1, 8), torch.randn(2, 1, 8, 3, 4)
    with capture(module) as recording:
        out = module(target, source)
    (query,), (key,) = recording.values["query"], recording.values["key"]
    row = module.weights(query[0, 0, [6]], key[0, 0])
    torch.testing.assert_close((row @ module.value(tokens(source))[0])[0], out[0, :, 1, 2])
    module(target, source)
    assert len(recording.values["query"]) == 1
