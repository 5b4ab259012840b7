import json
import math

import numpy as np
import pytest
from scipy import ndimage

from zvos.masks.encodings import Nonzero
from zvos.masks.reader import MaskReader
from zvos.metrics.frame import contour_f, region_j


def boundary_points(mask):
    height, width = mask.shape
    return [
        (y, x)
        for y, x in np.ndindex(height, width)
        if any(
            mask[y, x] != mask[v, u] for v, u in ((y, x + 1), (y + 1, x), (y + 1, x + 1)) if v < height and u < width
        )
    ]


def plain_f(pred, truth):
    ours, theirs = np.array(boundary_points(pred)), np.array(boundary_points(truth))
    near = ((ours[:, None] - theirs) ** 2).sum(-1) <= math.ceil(0.008 * math.hypot(*truth.shape)) ** 2
    precision, recall = near.any(1).mean(), near.any(0).mean()
    return 2 * precision * recall / (precision + recall)


@pytest.mark.parametrize("margin", [0, 1, 2, 9])
def test_f_equals_its_definition_at_any_distance_from_the_border(margin):
    noise = ndimage.gaussian_filter(np.random.default_rng(margin).normal(size=(2, 30, 260)), (0, 3, 3))
    pred, truth = (np.pad(field > 0, margin) for field in noise)
    assert 0.1 < plain_f(pred, truth) < 0.99
    assert contour_f(pred, truth) == pytest.approx(plain_f(pred, truth), abs=1e-12)


def test_known_values():
    empty, full = np.zeros((40, 60), bool), np.ones((40, 60), bool)
    left, right = empty.copy(), empty.copy()
    left[:, :30], right[:, 20:] = True, True
    assert region_j(left, right) == pytest.approx(10 / 60)
    assert contour_f(left, right) == 0
    assert (region_j(empty, empty), contour_f(empty, empty)) == (1, 1)
    assert (region_j(empty, left), contour_f(empty, left), contour_f(left, empty)) == (0, 0, 0)
    assert (region_j(empty, full), contour_f(empty, full)) == (0, 1)  # neither has a boundary


def test_masks_that_would_broadcast_or_are_not_boolean_are_refused():
    for other in (np.ones((1, 4), bool), np.full((4, 4), 2, np.uint8)):
        with pytest.raises(ValueError, match="boolean"):
            region_j(np.ones((4, 4), bool), other)


@pytest.mark.parametrize("method", ["matnet", "andiff", "ags"])
def test_frames_match_the_official_scores(samples, method):
    board = samples / "davis16-leaderboard"
    official = json.loads((board / f"scores/{method}.json").read_text())
    del official["id"]
    read = MaskReader(Nonzero())
    for name, scores in official.items():
        for i in range(0, len(scores["J"]), 5):
            pred, truth = (read(board / tree / name / f"{i + 1:05d}.png") for tree in (method, "annotations"))
            expected = float(scores["J"][i]), float(scores["F"][i])
            assert (region_j(pred, truth), contour_f(pred, truth)) == pytest.approx(expected, abs=0.001)
