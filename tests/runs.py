"""Running the command line in tests, at a tiny budget."""

import contextlib
import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from zvos.checkpoint import read_weights
from zvos.cli.main import app

SCENES = ["data=generated", "data.options={train:3,dev:1,test:3,frames:4,height:64,width:96}"]
SMALL = [
    "backbone=tiny",
    "inputs.height=64",
    "inputs.width=96",
    "train.batch_size=2",
    "train.workers=0",
    "trainer.enable_progress_bar=false",
]
TINY = [*SCENES, *SMALL, "trainer=cpu", "trainer.max_steps=2"]
MINE = ["--config-dir", "conf", "model=mine", *SMALL, "trainer=cpu", "train.epochs=2", "train.epoch_steps=2"]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def zvos(folder, *arguments):
    """Run a command in this process, from `folder`. A user's error arrives as ZvosError."""
    argv = sys.argv
    try:
        with contextlib.chdir(folder):
            app([str(argument) for argument in arguments], standalone_mode=False)
    finally:
        sys.argv = argv


def command(*arguments):
    return [sys.executable, "-m", "zvos", *map(str, arguments)]


def process(folder, *arguments, env=None, **options):
    """Run a command as a user would."""
    environment = os.environ | (env or {})
    return subprocess.run(command(*arguments), cwd=folder, capture_output=True, text=True, env=environment, **options)


def read(path):
    return json.loads(Path(path).read_text())


def same_weights(first, second):
    a, b = read_weights(first), read_weights(second)
    return a.keys() == b.keys() and all(torch.equal(a[key], b[key]) for key in a)


def offline(folder, *arguments):
    """As `process`, on a machine that has neither a connection nor any download."""
    env = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder / "hub"), "ZVOS_CACHE": str(folder / "cache")}
    return process(folder, *arguments, env=env)


def train_mine(folder, *arguments):
    """Train the `project` fixture's network, which takes a fraction of a second."""
    zvos(folder, "train", *MINE, *arguments)


def logged(job, metric, stage="main"):
    """A metric of a job's CSV logs, by step."""
    rows = [row for path in sorted(job.glob(f"logs/{stage}/*/metrics.csv")) for row in csv.DictReader(path.open())]
    return {int(row["step"]): float(row[metric]) for row in rows if row.get(metric)}
