import layouts
import numpy as np
from typer.testing import CliRunner

from zvos.cli.data import app
from zvos.data import download as sources


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_check_says_what_it_found(tmp_path):
    layouts.youtube_vos(tmp_path)
    result = run("check", tmp_path, "--option", "every=5")
    assert result.exit_code == 0
    assert "youtube_vos in" in result.output
    assert "train: 2 sequences, 24 frames, 6 labels" in result.output


def test_check_names_every_fault_and_fails(tmp_path):
    layouts.davis16(tmp_path)
    missing = [tmp_path / "JPEGImages/480p/bear/00002.jpg", tmp_path / "Annotations/480p/dog/00004.png"]
    for path in missing:
        path.unlink()
    damaged = tmp_path / "JPEGImages/480p/flamingo/00001.jpg"
    damaged.write_bytes(b"")
    result = run("check", tmp_path, "--dataset", "davis16")
    assert "3 faults" in str(result.exception)
    assert all(str(path) in result.output for path in (*missing, damaged))


def test_check_shows_the_share_and_fails_on_labels_that_show_nothing(tmp_path):
    layouts.folder(tmp_path, lists=False, frames=2)
    layouts.recode(tmp_path / "masks", lambda mask: mask * np.uint8(38))
    assert f"the object covers {(672 + 192) / (64 * 96):.1%}" in run("check", tmp_path).output
    result = run("check", tmp_path, "--encoding", "0-255")
    assert result.exit_code == 1
    assert "is empty, read as 0-255" in result.output


def test_download_prints_the_steps_or_the_choices(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "ARCHIVES", {})
    result = run("download", "youtube_vos", tmp_path)
    assert result.exit_code == 0
    assert "Register" in result.output
    assert str(tmp_path / "youtube_vos") in result.output
    assert "Choose one of" in str(run("download", "imagenet", tmp_path).exception)
    assert list(tmp_path.iterdir()) == []
