"""A job that is killed or fails loses no more than the steps since its last checkpoint."""

import errno
import shutil
import signal
import subprocess
import sys

import pytest
import torch
from runs import SCENES, SMALL, TINY, read, same_weights, train_mine, zvos

from zvos.checkpoint import load_network
from zvos.data.generated import generate
from zvos.errors import ZvosError
from zvos.tasks.task import Task

JOB = ["train", *SCENES, *SMALL, "trainer=cpu", "train.epochs=3", "train.epoch_steps=2", "augment.rotate=10"]

# Writes half of the n-th checkpoint, then kills its own process.
KILLED = """
import io, os, signal, sys, torch
from zvos.cli.main import main
left, save = int(sys.argv.pop(1)), torch.save
def dying(value, file):
    global left
    save(value, data := io.BytesIO())
    left -= 1
    file.write(data.getvalue()[: None if left else data.tell() // 2])
    file.flush()
    if not left:
        os.kill(os.getpid(), signal.SIGKILL)
torch.save = dying
main()
"""


def test_killed_while_writing_a_checkpoint_resumes_to_the_same_weights(tmp_path):
    job = [*JOB, "model=rtnet", "train.keep=last"]
    # Three one-epoch stages write one file each, then each epoch one: the fifth is the second last.ckpt.
    killed = subprocess.run([sys.executable, "-c", KILLED, "5", *job, "name=broken"], cwd=tmp_path, capture_output=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert read(tmp_path / "runs/broken/job.json")["status"] == "running"
    assert torch.load(tmp_path / "runs/broken/checkpoints/joint/last.ckpt", weights_only=True)["global_step"] == 2
    for checkpoint in (tmp_path / "runs/broken").rglob("*.ckpt"):
        load_network(checkpoint)
    zvos(tmp_path, *job, "name=broken")
    shutil.rmtree(tmp_path / "runs/streams")
    zvos(tmp_path, *job, "name=whole")
    assert "resumed" in (tmp_path / "runs/broken/job.log").read_text()
    assert same_weights(tmp_path / "runs/broken/model.ckpt", tmp_path / "runs/whole/model.ckpt")


def assert_stopped_after_one_epoch(folder, cause):
    assert cause in read(folder / "job.json")["error"]
    last = torch.load(folder / "checkpoints/main/last.ckpt", weights_only=True)
    assert last["global_step"] == 2
    assert all(value.isfinite().all() for value in last["state_dict"].values())


def test_nan_loss_stops_the_job(project, monkeypatch):
    forward = Task.forward

    def poisoned(self, frames, flow):
        return forward(self, frames * (torch.nan if self.global_step == 3 else 1), flow)

    monkeypatch.setattr(Task, "forward", poisoned)
    with pytest.raises(ZvosError, match="became NaN"):
        train_mine(project, *SCENES, "name=job")
    assert_stopped_after_one_epoch(project / "runs/job", "NaN")


@pytest.mark.parametrize(
    "validation", ["train.use_dev=false", "train.use_dev=true", "+trainer.check_val_every_n_epoch=2"]
)
def test_full_disk_stops_the_job_and_it_later_resumes_exactly(project, monkeypatch, validation):
    save, job = torch.save, [*SCENES, "train.epochs=3", validation]

    def fills_up(value, file):
        if value["global_step"] <= 2:
            return save(value, file)
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(ZvosError, match="No space left"):
        patch.setattr(torch, "save", fills_up)
        train_mine(project, *job, "name=job")
    assert_stopped_after_one_epoch(project / "runs/job", "No space left")
    assert not list(project.rglob("*.partial"))
    train_mine(project, *job, "name=job")
    train_mine(project, *job, "name=whole", "train.workers=1")
    assert same_weights(project / "runs/job/model.ckpt", project / "runs/whole/model.ckpt")


@pytest.mark.parametrize("workers", [0, 1])
def test_corrupt_frame_is_named(tmp_path, monkeypatch, workers):
    monkeypatch.setenv("ZVOS_CACHE", str(tmp_path / "cache"))
    frame = generate(train=3, dev=1, test=3, frames=4, height=64, width=96).train[0].frames[2]
    with open(frame, "r+b") as file:
        file.truncate(300)
    with pytest.raises(ZvosError) as caught:
        zvos(tmp_path, "train", *TINY, "trainer.max_steps=6", f"train.workers={workers}")
    assert frame in str(caught.value)
    assert "\n" not in str(caught.value)
