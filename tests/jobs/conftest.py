import shutil
import sys
from pathlib import Path

import pytest


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder, with mine.py and conf/model/mine.yaml."""
    shutil.copy(Path(__file__).with_name("own.py"), tmp_path / "mine.py")
    (tmp_path / "conf/model").mkdir(parents=True)
    (tmp_path / "conf/model/mine.yaml").write_text("_target_: mine.Mine\nwidth: 4\n")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("mine", None)
