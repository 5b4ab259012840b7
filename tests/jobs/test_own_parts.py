"""A researcher's own files, through the command line."""

import contextlib
import csv
import sys

import layouts
import numpy as np
import onnxruntime
import pytest
import torch
from runs import SCENES, TINY, logged, read, train_mine, zvos

from zvos import load
from zvos.analysis.attention import inspect
from zvos.checkpoint import read_blueprint, read_weights
from zvos.data.generated import render
from zvos.errors import ZvosError
from zvos.images import write_png

FRAMES = [frame for frame, _ in render((3,), 3, 64, 96)]


def test_an_own_network_gets_a_grid_a_report_and_every_command(project):
    (project / "conf/ablation").mkdir()
    rows = "{narrow: {set: {model: mine}}, wide: {set: {model: mine, model.width: 6, loss.iou: 3}}}"
    (project / "conf/ablation/idea.yaml").write_text(f"# @package _global_\nablation: {{name: idea, rows: {rows}}}")
    zvos(project, "train", "-m", "--config-dir", "conf", "ablation=idea", *TINY, "name=idea", "seed=0,1")
    job = "runs/idea/wide,seed=1"
    assert read_weights(project / job / "model.ckpt")["inner.head.weight"].shape == (1, 6, 1, 1)
    narrow, wide = (logged(project / f"runs/idea/{row},seed=1", "loss/iou")[2] for row in ("narrow", "wide"))
    assert wide / narrow == pytest.approx(3, rel=0.1)

    del sys.modules["mine"]
    for t, frame in enumerate(FRAMES):
        write_png(project / f"clip/{t}.png", frame)
    commands = [
        (["segment", "clip", "-o", "out", "--model", job], "--trust-code"),
        (["export", job, "-o", "mine.onnx"], "--trust-code"),
        (["export", job, "-o", "mine.safetensors"], "--trust-code"),
        (["evaluate", f"checkpoint={job}", *SCENES, "hydra.run.dir=scored"], "trust_code=true"),
        (["train", f"init={job}", *SCENES, "trainer.max_steps=1", "name=tuned"], "trust_code=true"),
    ]
    for command, _ in commands:
        with pytest.raises(ZvosError, match=r"outside zvos: mine\.Mine"):
            zvos(project, *command)
    zvos(project, "report", "runs/idea")
    assert "mine" not in sys.modules
    with open(project / "runs/idea/report.csv") as file:
        assert [row["seeds"] for row in csv.DictReader(file)] == ["2", "2"]

    for command, trust in commands:
        zvos(project, *command, trust)
    assert len(list(project.glob("out/masks/*.png"))) == 3
    assert read(project / "scored/scores.json")["per_frame"] == read(project / job / "scores.json")["per_frame"]
    assert onnxruntime.InferenceSession(project / "mine.onnx").get_outputs()[0].shape == [1, 1, 32, 48]
    with contextlib.chdir(project):
        view = inspect(job, FRAMES, trust_code=True)
        probabilities = next(load("mine.safetensors", trust_code=True, precision="fp32").probabilities(FRAMES))
    assert view.map("belief").mean() == pytest.approx(probabilities.mean(), abs=0.01)


def test_an_own_block_backbone_loss_flow_reader_optimiser_and_schedule(project):
    layouts.folder(project / "set")
    for group, text in {
        "backbone": "_target_: mine.Pyramid",
        "loss": "_target_: mine.squared\npower: 3",
        "flow": "_target_: mine.Drift\nspeed: 2",
        "data": "_target_: mine.read\nroot: set\ntested: run",
        "optimizer": "_target_: torch.optim.RMSprop\nmomentum: 0.5",
    }.items():
        (project / "conf" / group).mkdir()
        (project / f"conf/{group}/mine.yaml").write_text(text)
    own = [f"{group}=mine" for group in ("backbone", "loss", "flow", "data", "optimizer")]
    own += ["model.fusion={_target_:mine.Mean,share:0.25}", "trainer.log_every_n_steps=1"]
    own += ["optimizer.schedule={_target_:torch.optim.lr_scheduler.ExponentialLR,gamma:0.5}"]
    zvos(project, "train", "--config-dir", "conf", "model=rtnet", *own, *TINY[3:], "name=job")
    job = project / "runs/job"
    weights = read_weights(job / "model.ckpt")
    assert "encoders.motion.convs.0.weight" in weights
    np.testing.assert_allclose(weights["fusion.1.share"], 0.25, atol=0.1)
    assert logged(job, "lr", "joint") == pytest.approx({1: 5e-4, 2: 2.5e-4})
    assert logged(job, "loss/own", "joint") == logged(job, "loss/total", "joint")
    scores = read(job / "scores.json")
    assert (scores["layout"], list(scores["sequences"]), scores["flow"]["speed"]) == ("my layout", ["run"], 2)
    with pytest.raises(ZvosError, match=r"mine\.Pyramid, mine\.Mean, mine\.Drift\. If"):
        read_blueprint(job / "model.ckpt")


def test_an_own_loss_or_optimiser_does_not_make_a_checkpoint_need_trust(project):
    own = ["+loss._target_=torch.nn.BCEWithLogitsLoss", "optimizer._target_=torch.optim.Adam"]
    zvos(project, "train", *TINY, *own, "model.mat_layers=0", "score_on=null", "name=job")
    assert len(list(load(project / "runs/job").segment(FRAMES))) == 3


def test_an_own_network_is_given_the_backbone_if_it_asks(project):
    (project / "conf/model/mine.yaml").write_text("_target_: mine.OnBackbone")
    train_mine(project, *SCENES, "name=job", "train.freeze=[backbone]")
    torch.manual_seed(0)
    trained = read_weights(project / "runs/job/model.ckpt")
    untrained = sys.modules["zvos"].Backbone("test_resnet", pretrained=False).state_dict()
    assert all(trained[f"inner.backbone.{key}"].equal(value) for key, value in untrained.items())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("_target_: mine.Mien", r"Cannot import mine\.Mien"),
        ("_target_: mine.Mine\nwdth: 3", "takes no wdth. Did you mean width"),
        ("_target_: torch.nn.Identity", "needs the attribute `directions`"),
        ("_target_: mine.Flat", r"must return logits \(B, T, 1, h, w\)"),
    ],
)
def test_mistakes_in_an_own_network_are_one_line(project, model, message):
    (project / "conf/model/mine.yaml").write_text(model)
    with pytest.raises(ZvosError, match=message):
        train_mine(project, *SCENES)
