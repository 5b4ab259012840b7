import cv2
import numpy as np
import pytest
from layouts import scene

from zvos.metrics.protocols import summarize
from zvos.metrics.saliency import SALIENCY, frame_saliency, with_saliency

TRUTH = scene("saliency", 0)[1] > 0
RAMP = np.arange(TRUTH.size).reshape(TRUTH.shape) % 97
MOVED = scene("saliency", 2)[1] > 0
CORNER = np.pad(np.ones((9, 9), bool), ((55, 0), (80, 7)))
CASES = {
    "hard": (MOVED * np.uint8(255), TRUTH),
    "soft": (np.uint8(cv2.blur(MOVED * np.uint8(140), (9, 9)) + RAMP + 7), TRUTH),
    "inverted": (~TRUTH * np.uint8(255), TRUTH),
    "nothing found": (np.zeros_like(RAMP, np.uint8), TRUTH),
    "nothing there": (np.uint8(RAMP), TRUTH & False),
    "all object": (np.uint8(RAMP), TRUTH | True),
    "in a corner": (np.roll(CORNER, 2, 1) * np.uint8(200), CORNER),
}
# MAE, the maximum of Fmeasure's curve, Smeasure and the maximum of Emeasure's curve, from PySODMetrics 1.6.2.
REFERENCE = {
    "hard": (4.6875, 83.3333, 83.363, 95.872),
    "soft": (25.4103, 78.9009, 63.1918, 94.29),
    "inverted": (100.0, 17.5412, 0.0, 25.0041),
    "nothing found": (14.0625, 17.5412, 42.9688, 25.0041),
    "nothing there": (49.821, 0.0, 50.179, 98.9907),
    "all object": (50.179, 100.0, 49.821, 100.0163),
    "in a corner": (0.5859, 77.7778, 81.9657, 99.569),
    "together": (34.9638, 45.8948, 53.0699, 59.2502),
}


def measures(sequences, groups=None):
    scores = {name: {0: (1, 1)} for name in sequences}
    frames = {name: [frame_saliency(CASES[c][0] / 255, CASES[c][1]) for c in own] for name, own in sequences.items()}
    summary = with_saliency(summarize(scores, "youtube-objects" if groups else "fbms", groups), frames, groups or {})
    return [summary[key] for key in SALIENCY]


@pytest.mark.parametrize("case", CASES)
def test_one_frame_agrees_with_pysodmetrics(case):
    assert measures({"a": [case]}) == pytest.approx(REFERENCE[case], abs=0.001)


@pytest.mark.parametrize("case", ["hard", "inverted", "nothing found"])
def test_masks_and_levels_count_as_their_floats(case):
    levels, truth = CASES[case]
    for given in (levels, levels > 0):
        np.testing.assert_allclose(frame_saliency(given, truth), frame_saliency(levels / 255, truth))


def test_one_threshold_serves_all_frames():
    assert measures({"a": list(CASES)}) == pytest.approx(REFERENCE["together"], abs=0.001)
    assert measures({case: [case] for case in CASES}) == pytest.approx(REFERENCE["together"], abs=0.001)


def test_sequences_and_classes_weigh_alike_whatever_their_length():
    even = measures({"a": ["hard", "soft"]})
    assert measures({"a": ["hard"] * 3, "b": ["soft"]}) == pytest.approx(even)
    assert measures({"a": ["hard"], "b": ["hard"], "c": ["soft"]}, {"a": "x", "b": "x", "c": "y"}) == pytest.approx(
        even
    )
