"""Two real processes on the CPU."""

import os
import subprocess

import pytest
import torch
from filelock import FileLock
from lightning.fabric.plugins.environments.lightning import find_free_network_port
from runs import SCENES, command, process, read, train_mine, zvos

from zvos.checkpoint import read_weights
from zvos.jobs import processes


def test_two_processes_stop_resume_and_end_as_one_with_twice_the_batch(project):
    (project / "conf/model/mine.yaml").write_text("_target_: mine.Steady")
    job = [*SCENES, "+callbacks.interrupt._target_=mine.Interrupt", "train.epoch_steps=40", "trainer.max_steps=30"]
    job += ["optimizer=sgd", "+stages={first:{share:true},second:{train:{epoch_steps:1}}}"]
    two = ["-m", "trainer=ddp", "trainer.accelerator=cpu", "+trainer.strategy=ddp_find_unused_parameters_true"]
    two += ["--config-dir", "conf", "model=mine", "inputs.height=64", "inputs.width=96", "train.epochs=2"]
    two += ["train.batch_size=1", "logger=wandb", "logger.offline=true", "name=two"]
    (project / "signal").write_text("SIGTERM 1")
    stopped = process(project, "train", *job, *two, timeout=400)
    folder = project / "runs/two/seed=0"
    assert (stopped.returncode, read(folder / "job.json")["status"]) == (143, "stopped"), stopped.stderr
    assert 1 < torch.load(folder / "checkpoints/first/last.ckpt")["global_step"] < 30
    finished = process(project, "train", *job, *two, timeout=400)
    assert finished.returncode == 0, finished.stderr
    assert len({path.name for path in project.rglob("*.wandb")}) == 1
    train_mine(project, *job, "name=one")
    torch.testing.assert_close(read_weights(folder / "model.ckpt"), read_weights(project / "runs/one/model.ckpt"))
    assert read(folder / "scores.json")["frames"] == 6


def test_two_tasks_of_srun_give_the_scores_of_one_process_in_one_folder(tmp_path, checkpoints):
    """Three videos do not divide between two."""
    job = ["evaluate", f"checkpoint={checkpoints['rtnet']}", "data=generated", "data.options.test=3"]
    job += ["trainer.precision=32-true", "temporal=true", "saliency=true"]
    slurm = {"SLURM_NTASKS": "2", "SLURM_STEP_ID": "0", "SLURM_JOB_ID": "1", "SLURM_NODEID": "0"}
    slurm |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(find_free_network_port())}
    both = command(*job, "trainer=ddp", "trainer.accelerator=cpu")
    ranks = [{"SLURM_PROCID": rank, "SLURM_LOCALID": rank} for rank in "01"]
    tasks = [subprocess.Popen(both, cwd=tmp_path, env=os.environ | slurm | rank) for rank in ranks]
    try:
        assert [task.wait(300) for task in tasks] == [0, 0]
    finally:
        for task in tasks:
            task.kill()
    (folder,) = (tmp_path / "runs").iterdir()
    zvos(tmp_path, *job, "trainer=cpu", "save_masks=true", "hydra.run.dir=one")
    one, two = read(tmp_path / "one/scores.json"), read(folder / "scores.json")
    assert one["J_mean"] > 50
    assert (two["frames"], two["per_frame"]) == (18, one["per_frame"])
    assert [two[key] for key in ("T_mean", "MAE")] == pytest.approx([one["T_mean"], one["MAE"]])


def test_waiting_for_a_shared_stage_leaves_no_collective_pending(tmp_path, monkeypatch):
    other, turns = FileLock(tmp_path / "lock"), []
    other.acquire()

    def collective(value):
        turns.append(value)
        if len(turns) == 2:
            other.release()
        return value

    monkeypatch.setattr(processes, "from_first", collective)
    with processes.holding(tmp_path / "lock"):
        assert turns == [False, False, True]
