"""What release 0.1 wrote still opens. Its own code, from the repository's history, writes the files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from runs import SCENES, SMALL, read, zvos

import zvos as package
from zvos.checkpoint import read_weights
from zvos.data.generated import render
from zvos.errors import ZvosError

RELEASE = "39da395"
JOB = [*SCENES, *SMALL, "trainer=cpu", "trainer.precision=32-true", "model.width=8"]
SWEEP = ["train", "-m", *JOB, "model.mat_layers=0,1", "train.epochs=1", "train.epoch_steps=1"]
STAGED = ["train", "model=rtnet", *JOB, "train.epochs=2", "train.epoch_steps=1", "stages.links=null"]
pytestmark = pytest.mark.xdist_group("release")

# Runs the commands, keeps the second as it was before its last epoch, and saves what its model sees in a clip.
SCRIPT = """
import argparse, json, shutil, sys, numpy, zvos
argparse.ArgumentParser._check_help = lambda *_: None  # for Hydra on Python 3.14
from zvos.cli.main import app
from zvos.data.generated import render
from zvos.tasks.modules import Task
start = Task.on_train_epoch_start
def copying(task):
    if task.current_epoch == 1:
        shutil.copytree("runs/whole", "runs/unfinished")
    start(task)
Task.on_train_epoch_start = copying
for command in json.loads(sys.argv[1]):
    app(command, standalone_mode=False)
frames = [frame for frame, _ in render((3,), 3, 64, 96)]
numpy.save("seen.npy", list(zvos.load("runs/whole", precision="fp32").probabilities(frames)))
"""


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = ["git", "-C", Path(__file__).parents[1], "archive", "-o", folder / "release.tar", RELEASE, "src", "conf"]
    if not shutil.which("git") or subprocess.run(archive, capture_output=True).returncode:
        pytest.skip("needs the repository's history")
    subprocess.run(["tar", "xf", "release.tar"], cwd=folder, check=True)
    commands = json.dumps([SWEEP, [*STAGED, "name=whole"]])
    env = os.environ | {"PYTHONPATH": str(folder / "src"), "ZVOS_CACHE": str(folder / "cache")}
    done = subprocess.run([sys.executable, "-c", SCRIPT, commands], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert read(folder / "runs/whole/job.json")["format"] == 1
    return folder


@pytest.fixture(autouse=True)
def their_cache(written, monkeypatch):
    monkeypatch.setenv("ZVOS_CACHE", str(written / "cache"))


def test_a_checkpoint_gives_the_same_masks_and_loads_as_a_task(written):
    frames = [frame for frame, _ in render((3,), 3, 64, 96)]
    found = list(package.load(written / "runs/whole", precision="fp32", runtime="torch").probabilities(frames))
    np.testing.assert_allclose(found, np.load(written / "seen.npy"), atol=1e-5)
    assert package.RTNetTask.load_from_checkpoint(written / "runs/whole").feed.inputs.group == 2


def test_an_unfinished_job_ends_as_it_would_have_and_reads_the_flow_cache(written):
    cached = {path: path.stat().st_mtime_ns for path in written.glob("cache/flow/**/*.npy")}
    zvos(written, *STAGED, "name=unfinished")
    resumed, whole = (read_weights(written / f"runs/{name}/model.ckpt") for name in ("unfinished", "whole"))
    torch.testing.assert_close(resumed, whole, atol=1e-5, rtol=1e-4)
    assert "0.1" in read(written / "runs/unfinished/job.json")["accepted_changes"][0]
    assert cached == {path: path.stat().st_mtime_ns for path in written.glob("cache/flow/**/*.npy")} != {}


def test_a_job_keeps_the_authors_form_and_refuses_another(written):
    job = written / "runs/whole"
    assert package.load(job).blueprint.network["form"] == "released"
    with pytest.raises(ZvosError, match=r"other settings \(model.form\)"):
        zvos(written, *STAGED, "name=whole", "model.form=aligned")


def test_the_same_command_finds_its_sweep_which_is_reported(written):
    (sweep,) = written.glob("runs/matnet-*")
    models = {path: path.stat().st_mtime_ns for path in sweep.glob("*/model.ckpt")}
    zvos(written, *SWEEP)
    assert {path: path.stat().st_mtime_ns for path in written.glob("runs/matnet-*/*/model.ckpt")} == models
    zvos(written, "report", sweep, "--no-cost")
    assert "model.mat_layers=1" in (sweep / "report.csv").read_text()
    assert "provenance" in (sweep / "report.md").read_text().lower()
