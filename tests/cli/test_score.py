import json
import shutil
import subprocess
import sys

import cv2
import layouts
import numpy as np
import pytest

from zvos.cli.score import score
from zvos.errors import ZvosError
from zvos.metrics.protocols import MEASURES


@pytest.fixture
def run(tmp_path):
    def run(predictions, annotations, **options):
        score(predictions, annotations, json=tmp_path / "scores.json", **options)
        return json.loads((tmp_path / "scores.json").read_text())

    return run


@pytest.fixture
def davis(tmp_path):
    """Perfect predictions for the val sequences, and the annotations of all."""
    truth = layouts.davis16(tmp_path / "DAVIS")
    predictions = layouts.predictions(tmp_path / "out", {name: truth[name] for name in ("camel", "dog")})
    return predictions, tmp_path / "DAVIS/Annotations/480p"


@pytest.mark.parametrize(
    ("name", "protocol", "frames"),
    [
        ("davis16", "davis16", 8),
        ("davis17", "davis16", 8),
        ("fbms", "fbms", 9),
        ("youtube_objects", "youtube-objects", 6),
        ("segtrack", "fbms", 10),
        ("visal", "fbms", 4),
        ("pack", "davis16", 4),
        ("folder", "davis16", 4),
    ],
)
def test_a_native_root_is_scored_on_its_test_split_by_its_protocol(tmp_path, run, name, protocol, frames):
    truth = layouts.WRITERS[name](tmp_path / "set")
    summary = run(layouts.predictions(tmp_path / "out", truth), tmp_path / "set")
    assert (summary["protocol"], summary["frames"], summary["JF_mean"]) == (protocol, frames, 100)


def test_youtube_objects_by_class_from_its_root_and_from_folders(tmp_path, run):
    truth = layouts.youtube_objects(tmp_path / "set")
    layouts.predictions(tmp_path / "plain", truth)
    truth["bird_0001_001"] = {stem: mask & False for stem, mask in truth["bird_0001_001"].items()}
    layouts.predictions(tmp_path / "out", truth)
    for annotations in ("set", "plain"):
        summary = run(tmp_path / "out", tmp_path / annotations, protocol="youtube-objects")
        assert (summary["J_mean"], summary["over_sequences"]["J_mean"]) == pytest.approx((50, 200 / 3))


def test_the_ends_are_not_needed_and_a_known_error_is_measured(run, davis):
    predictions, _ = davis
    (predictions / "dog/00000.png").unlink()
    (predictions / "dog/00005.png").unlink()
    layouts.save(predictions / "dog/00001.png", layouts.scene("dog", 1)[1] == 1)
    summary = run(*davis, temporal=True)
    assert list(summary["sequences"]) == ["camel", "dog"]
    assert summary["J_mean"] == pytest.approx(100 * (7 + 672 / (672 + 192)) / 8)
    assert summary["T_mean"] == pytest.approx(0, abs=1)


def test_a_faint_frame_of_a_soft_sequence_is_empty(run, davis):
    for t in range(6):
        mask = layouts.scene("dog", t)[1] > 0
        layouts.save(davis[0] / f"dog/0000{t}.png", np.uint8(mask if t == 1 else np.where(mask, 230, 20)))
    assert run(*davis)["sequences"]["dog"]["J_mean"] == 75


def test_a_missing_or_misshapen_mask_is_named(run, davis):
    path = davis[0] / "dog/00003.png"
    layouts.save(path, np.zeros((32, 48), bool))
    with pytest.raises(ZvosError, match=f"{path} is 48x32"):
        run(*davis)
    path.unlink()
    with pytest.raises(ZvosError, match=f"{path} is missing"):
        run(*davis)


def test_a_missing_sequence_is_an_error_unless_asked_for(run, davis, capsys):
    shutil.rmtree(davis[0] / "dog")
    with pytest.raises(ZvosError, match=r"1 of 2 sequences have no masks: .*dog.*--partial"):
        run(*davis)
    assert list(run(*davis, partial=True)["sequences"]) == ["camel"]
    printed = capsys.readouterr()
    assert "1 of 5 annotated" in printed.err
    assert "only 1 of the split's 20 videos" in printed.out


@pytest.mark.parametrize("shift", [1, -1])
def test_masks_counted_from_another_number_are_an_error(tmp_path, run, shift):
    truth = layouts.folder(tmp_path / "set")
    moved = {name: {f"{t + 8 + shift}": mask for t, mask in enumerate(own.values())} for name, own in truth.items()}
    with pytest.raises(ZvosError, match=f"numbered from {8 + shift} to {13 + shift}, but their frames from 8 to 13"):
        run(layouts.predictions(tmp_path / "out", moved), tmp_path / "set")


def test_each_side_has_its_own_encoding_option(run, davis):
    layouts.recode(davis[0], lambda mask: cv2.blur(mask * np.uint8(100), (3, 1)))
    layouts.recode(davis[1], np.logical_not)
    with pytest.raises(ZvosError, match="--label-encoding on-white"):
        run(*davis)
    with pytest.raises(ZvosError, match="--encoding 0-100"):
        run(*davis, label_encoding="on-white")
    assert run(*davis, label_encoding="on-white", encoding="0-100")["JF_mean"] == 100


def test_empty_annotations_score_nothing(run, davis):
    for folder in davis:
        layouts.recode(folder, np.zeros_like)
    with pytest.raises(ZvosError, match="is empty"):
        run(*davis)


def test_saliency_comes_from_the_probabilities_beside_the_masks(tmp_path, run):
    truth = layouts.visal(tmp_path / "set")
    layouts.predictions(tmp_path / "out", {f"{name}/masks": masks for name, masks in truth.items()})
    hard = run(tmp_path / "out", tmp_path / "set", saliency=True)
    assert [hard[key] for key in ("MAE", "maxF", "S", "soft")] == pytest.approx([0, 100, 100, False])
    unsure = np.uint8([[0] * 96] + [[51] * 96] * 63)
    for name, masks in truth.items():
        layouts.predictions(
            tmp_path / "out", {f"{name}/probabilities": {s: m * np.uint8(255) | unsure for s, m in masks.items()}}
        )
    soft = run(tmp_path / "out", tmp_path / "set", saliency=True)
    assert (soft["MAE"], soft["soft"]) == (pytest.approx(20 * (63 * 96 - 864) / (64 * 96)), True)


def test_one_sequence_without_a_folder_of_its_own(run, davis):
    summary = run(davis[0] / "dog", davis[1] / "dog")
    assert (list(summary["sequences"]), summary["JF_mean"]) == (["dog"], 100)


def test_wrong_folders(tmp_path, run, davis):
    (tmp_path / "empty").mkdir()
    for folders, message in (
        ((tmp_path / "absent", davis[1]), "absent is not a folder"),
        ((davis[0], tmp_path / "empty"), "no annotations"),
        ((tmp_path / "empty", davis[1]), "No folder in"),
    ):
        with pytest.raises(ZvosError, match=message):
            run(*folders)


def test_the_command_line_works_without_torch(davis):
    code = "import sys, typer; from zvos.cli.score import score; sys.modules['torch'] = None; typer.run(score)"
    command = [sys.executable, "-c", code, *davis, "--protocol", "fbms"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "2 sequences, 12 frames, fbms protocol" in result.stdout


def test_a_leaderboard_row_with_t(samples, run):
    board = samples / "davis16-leaderboard"
    summary = run(board / "ags", board / "annotations", temporal=True)
    assert [summary[measure] for measure in MEASURES[:6]] == pytest.approx((79.7, 91.1, 1.9, 77.4, 85.8, 1.6), abs=0.1)
    assert summary["T_mean"] == pytest.approx(26.7, abs=2)
