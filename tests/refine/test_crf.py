import importlib.util
import subprocess
import sys

import cv2
import numpy as np
import pytest

from zvos.errors import ZvosError
from zvos.refine import make_refiner, to_mask
from zvos.refine.evidence import iou

needs_crf = pytest.mark.skipif(not importlib.util.find_spec("pydensecrf"), reason="needs the crf extra")


def scene(height=120, width=160):
    """A frame with a square in it, the square's mask, and coarse logits that are a little off."""
    mask = np.zeros((height, width), bool)
    mask[height // 3 : 2 * height // 3, width // 4 : width // 2] = True
    frame = np.where(mask[..., None], np.uint8([200, 60, 40]), np.uint8([40, 90, 120]))
    coarse = cv2.resize(mask.astype(np.float32), (40, 30), interpolation=cv2.INTER_AREA)
    return frame, mask, 12 * cv2.GaussianBlur(np.roll(coarse, 1, 1), (0, 0), 1.5) - 6


@needs_crf
def test_the_outline_snaps_to_the_colours_as_on_the_whole_frame():
    frame, mask, logits = scene()
    near, whole = (to_mask(*make_refiner("crf", band=band)([(frame, logits)]), mask.shape) for band in (7, None))
    assert iou(to_mask(logits, mask.shape), mask) < 0.85
    assert iou(near, mask) > 0.97
    assert iou(near, whole) > 0.995


@needs_crf
def test_the_whole_frame_form_is_pydensecrf_with_matnets_settings():
    from pydensecrf.densecrf import DenseCRF2D

    frame, _, logits = scene()
    frame = frame + np.random.default_rng(0).integers(0, 30, frame.shape, np.uint8)
    p = 1 / (1 + np.exp(-cv2.resize(logits, (160, 120)).ravel()))
    crf = DenseCRF2D(160, 120, 2)
    crf.setUnaryEnergy(-np.log(np.stack([1 - p, p])))
    crf.addPairwiseGaussian(sxy=3, compat=3)
    crf.addPairwiseBilateral(sxy=30, srgb=5, rgbim=frame, compat=5)
    (refined,) = make_refiner("crf", band=None)([(frame, logits)])
    np.testing.assert_allclose(1 / (1 + np.exp(-refined.ravel())), np.array(crf.inference(5))[1], atol=0.01)


@needs_crf
@pytest.mark.parametrize("value", [-1000.0, -2.0, 2.0, 1000.0])
@pytest.mark.parametrize("size", [(1, 1), (31, 45)])
def test_empty_and_full_masks_stay_so(value, size):
    (refined,) = make_refiner("crf")([(np.zeros((*size, 3), np.uint8), np.full((4, 4), value, np.float32))])
    assert np.isfinite(refined).all()
    assert (to_mask(refined, size) == (value > 0)).all()


@needs_crf
def test_a_large_frame_is_solved_smaller():
    frame, mask, logits = scene(960, 1280)
    (refined,) = make_refiner("crf", longest=160)([(frame, logits)])
    assert refined.shape == (120, 160)
    assert iou(to_mask(refined, mask.shape), mask) > 0.95


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydensecrf.densecrf", None)
    with pytest.raises(ZvosError, match=r"\[crf\]"):
        make_refiner("crf")


def test_none_changes_nothing_and_other_names_are_refused():
    frame, _, logits = scene()
    assert next(make_refiner("none")([(frame, logits)])) is logits
    with pytest.raises(ZvosError, match="none, crf, sam2"):
        make_refiner("sam")


def test_masks_come_from_interpolated_logits():
    assert to_mask(np.float32([[-1, 3]]), (1, 8)).tolist() == [[False] * 3 + [True] * 5]


def test_importing_is_light():
    code = "import sys, zvos.refine; print({'torch', 'pydensecrf'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
