"""Two real processes on the CPU."""

import os
import subprocess

import pytest
from lightning.fabric.plugins.environments.lightning import find_free_network_port
from runs import SCENES, TINY, command, process, read, zvos

TWO = ["trainer=ddp", "trainer.accelerator=cpu"]
JOB = [argument for argument in TINY if argument != "trainer=cpu"]


def test_a_sweep_gives_one_folder_and_one_wandb_run_a_job(tmp_path):
    logger = ["logger=wandb", "logger.offline=true"]
    result = process(tmp_path, "train", "-m", *JOB, *TWO, *logger, "model=matnet,rtnet", "name=sweep", timeout=400)
    assert result.returncode == 0, result.stderr
    folders = [path.parent for path in tmp_path.rglob("job.json")]
    assert sorted(folder.name for folder in folders) == ["model=matnet,seed=0", "model=rtnet,seed=0"]
    for folder in folders:
        assert len(list(folder.rglob("*.wandb"))) == 1
        zvos(tmp_path, "evaluate", f"checkpoint='{folder}'", *SCENES, "trainer=cpu", "hydra.run.dir=alone")
        assert read(folder / "scores.json")["frames"] == 6
        assert read(folder / "scores.json")["J_mean"] == pytest.approx(
            read(tmp_path / "alone/scores.json")["J_mean"], abs=0.1
        )


def test_two_nodes_give_the_scores_of_one_process(tmp_path, checkpoints):
    """Three videos do not divide between two."""
    job = [
        "evaluate",
        f"checkpoint='{checkpoints['rtnet']}'",
        "data=generated",
        "data.options.test=3",
        "trainer.precision=32-true",
    ]
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(find_free_network_port())}
    both = command(*job, "trainer=multinode", "trainer.accelerator=cpu", "trainer.devices=1", "hydra.run.dir=two")
    nodes = [subprocess.Popen(both, cwd=tmp_path, env=os.environ | meeting | {"NODE_RANK": rank}) for rank in "01"]
    try:
        assert [node.wait(200) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.kill()
    zvos(tmp_path, *job, "trainer=cpu", "hydra.run.dir=one")
    one, two = (read(tmp_path / name / "scores.json") for name in ("one", "two"))
    assert one["J_mean"] > 50
    assert (two["frames"], two["per_frame"]) == (18, one["per_frame"])
