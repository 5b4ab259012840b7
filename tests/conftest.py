import os
from pathlib import Path

import pytest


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
