import numpy as np
import pytest

from zvos.errors import ZvosError
from zvos.metrics.protocols import fit, scored, summarize
from zvos.metrics.table import print_scores
from zvos.structures import Label, Video


def test_only_davis_leaves_out_the_ends():
    video = Video("v", tuple("abcdef"), dict.fromkeys((5, 0, 3), Label(("mask",))))
    assert scored("davis16", video) == [3]
    assert scored("fbms", video) == scored("youtube-objects", video) == [0, 3, 5]
    with pytest.raises(ZvosError, match="Choose one of"):
        scored("davis", video)


def test_sequences_weigh_the_same_and_recall_is_strict():
    summary = summarize({"long": dict.fromkeys(range(9), (1, 0.5)), "short": {4: (0.5, 0.7)}}, "davis16")
    expected = {"J_mean": 75, "J_recall": 50, "F_mean": 60, "F_recall": 50, "JF_mean": 67.5, "J_decay": 0}
    assert {key: summary[key] for key in expected} == pytest.approx(expected)


def test_decay_past_256_frames_given_in_any_order():
    # Of 401 frames, the first quarter is 0..100 and the last 300..400.
    summary = summarize({"v": {i: (1 - i / 400, i / 400) for i in reversed(range(401))}}, "fbms")
    assert (summary["J_decay"], summary["F_decay"]) == pytest.approx((75, -75))


def test_youtube_objects_averages_classes_and_prints_them(capsys):
    scores = {"[bold]a": {0: (1, 1)}, "b": {0: (0.8, 1)}, "c": {0: (0.3, 1)}}
    summary = summarize(scores, "youtube-objects", {"[bold]a": "cat", "b": "cat", "c": "dog"})
    assert summary["classes"]["cat"]["J_mean"] == pytest.approx(90)
    assert (summary["J_mean"], summary["over_sequences"]["J_mean"]) == pytest.approx((60, 70))
    print_scores(summary, "[/title]")
    shown = " ".join(capsys.readouterr().out.split())
    for expected in ("[/title]", "[bold]a 100.0", "cat 90.0", "Mean of sequences 70.0", "Mean of 2 classes 60.0"):
        assert expected in shown
    with pytest.raises(ZvosError, match="b has none"):
        summarize(scores, "youtube-objects", {"[bold]a": "cat"})


def test_a_sequence_without_scored_frames_is_an_error():
    with pytest.raises(ZvosError, match="No frame to score in pair"):
        summarize({"v": {1: (1, 1)}, "pair": {}}, "davis16")


def test_only_youtube_objects_reduces_a_prediction():
    truth = np.eye(4, dtype=bool)
    pred = truth.repeat(2, 0).repeat(2, 1)
    np.testing.assert_array_equal(fit(pred, truth, "youtube-objects", "a.png"), truth)
    with pytest.raises(ZvosError, match=r"a\.png is 8x8, but its annotation is 4x4"):
        fit(pred, truth, "fbms", "a.png")
    with pytest.raises(ZvosError, match=r"a\.png is 4x4"):
        fit(truth, pred, "youtube-objects", "a.png")
