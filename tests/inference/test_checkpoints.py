"""Checkpoints on every runtime, and what a bad one does."""

import json

import numpy as np
import onnxruntime
import pytest
import torch
from runs import zvos

from zvos import load
from zvos.data.generated import render
from zvos.errors import ZvosError
from zvos.flow.estimators import make_estimator
from zvos.flow.inputs import Inputs
from zvos.inference.predictor import Predictor, from_stream
from zvos.metrics.frame import region_j
from zvos.refine import to_mask

FRAMES, TRUTH = zip(*render((7,), 6, 128, 224), strict=True)


def agreement(first, second):
    return np.mean([region_j(a, b) for a, b in zip(first, second, strict=True)])


@pytest.mark.parametrize("model", ["matnet", "rtnet", "scout"])
def test_every_path_gives_the_masks_of_plain_fp32(tmp_path, checkpoints, model):
    plain = list(load(checkpoints[model], precision="fp32", runtime="torch").segment(FRAMES))
    assert agreement(plain, TRUTH) > 0.5
    assert agreement(load(checkpoints[model], runtime="torch").segment(FRAMES), plain) > 0.98
    assert agreement(load(checkpoints[model], runtime="openvino").segment(FRAMES), plain) > 0.98

    zvos(tmp_path, "export", checkpoints[model], "-o", "model.safetensors")
    assert agreement(load(tmp_path / "model.safetensors", precision="fp32").segment(FRAMES), plain) > 0.995

    zvos(tmp_path, "export", checkpoints[model], "-o", "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    about = json.loads(session.get_modelmeta().custom_metadata_map["zvos"])
    inputs = Inputs(**about["inputs"])
    predictor = Predictor(lambda frames, flow: session.run(None, {"frames": frames, "flow": flow})[0], inputs)
    logits = predictor(from_stream(FRAMES, inputs, make_estimator(**about["flow"]), about["directions"]))
    assert agreement([to_mask(x, (128, 224)) for x in logits], plain) > 0.999


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_bad_checkpoints_are_refused_and_run_nothing(tmp_path, checkpoints):
    good, path = torch.load(checkpoints["matnet"], weights_only=True), tmp_path / "bad.ckpt"
    renamed = good["zvos"]["network"] | {"name": "os.system"}
    for stored, message in [
        (good | {"extra": Payload(tmp_path / "ran")}, "not a zvos checkpoint"),
        ({"state_dict": {}}, "not a zvos checkpoint"),
        (good | {"zvos": good["zvos"] | {"format": 99}}, "newer zvos"),
        (good | {"zvos": good["zvos"] | {"network": renamed}}, "no network named"),
        (good | {"state_dict": {}}, "does not fit"),
    ]:
        torch.save(stored, path)
        with pytest.raises(ZvosError, match=message):
            next(load(path).segment(FRAMES))
    assert not (tmp_path / "ran").exists()
    path.write_bytes(checkpoints["matnet"].read_bytes()[:5000])
    with pytest.raises(ZvosError, match="damaged"):
        load(path)


def test_a_job_named_like_a_shipped_model_is_never_mistaken_for_it(tmp_path, monkeypatch, checkpoints):
    (tmp_path / "fast").mkdir()
    (tmp_path / "fast/model.ckpt").symlink_to(checkpoints["matnet"])
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ZvosError, match=r"write \./fast"):
        load("fast")
    assert load("./fast").blueprint.network["name"] == "matnet"
