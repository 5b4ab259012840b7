import os
from pathlib import Path

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that need the demo's networks go to one worker, which trains them once."""
    for item in items:
        if "demo" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("demo"))


@pytest.fixture(scope="session")
def samples():
    """The folder of third-party samples: davis16-mini, davis16-leaderboard and rubberwhale."""
    folder = os.environ.get("ZVOS_SAMPLES")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set ZVOS_SAMPLES to the folder of third-party samples")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["ZVOS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A folder in which `make demo`'s training has run."""
    from runs import zvos

    folder = tmp_path_factory.mktemp("demo")
    zvos(folder, "train", "-m", "experiment=demo", "trainer.enable_progress_bar=false")
    return folder


@pytest.fixture(scope="session")
def checkpoints(demo):
    """A checkpoint of each network that has learnt the generated scenes."""
    from runs import zvos

    small = ["model.widths=[16,16,32,48]", "model.depth=2", "train.epochs=1", "optimizer.lr=3e-3", "inputs.span=2"]
    zvos(demo, "train", "model=scout", "backbone=tiny", *small, "name=scout", "trainer.enable_progress_bar=false")
    papers = {name: demo / f"runs/demo/model={name},seed=0/model.ckpt" for name in ("matnet", "rtnet")}
    return papers | {"scout": demo / "runs/scout/model.ckpt"}
