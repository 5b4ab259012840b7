"""The tracking logic, with a stand-in that knows objects by their colour."""

import tracemalloc

import cv2
import numpy as np
import pytest

from zvos.errors import ZvosError
from zvos.refine import to_mask
from zvos.refine.evidence import iou
from zvos.refine.tracking import TrackingRefiner

SIZE = (48, 64)
PLACES = {1: np.s_[4:20, 4:24], 2: np.s_[28:44, 30:44], 3: np.s_[4:16, 44:60]}


class ColourTracker:
    """Finds the colours that its first anchor covered."""

    def __init__(self):
        self.encoded = 0

    def encode(self, frame):
        self.encoded += 1
        return frame[..., 0]

    def prompt(self, features, logits):
        return set(np.unique(features[to_mask(logits, SIZE)])) - {0}

    def find(self, features, anchors, recent, hint):
        return np.where(np.isin(features, list(anchors[0][1])), 10, -10).astype(np.float32)

    def follow(self, features, anchors, recent, hint):
        return self.find(features, anchors, recent, hint), None


def mask_of(things):
    mask = np.zeros(SIZE, bool)
    for thing in things:
        mask[PLACES[thing]] = True
    return mask


def pair(shown, marked=None, ground=0, strength=5.0):
    frame = np.zeros((*SIZE, 3), np.uint8)
    frame[..., 1:] = ground
    for thing in shown:
        frame[(*PLACES[thing], 0)] = thing
    return frame, np.where(mask_of(shown if marked is None else marked), strength, -strength).astype(np.float32)


def check(pairs, expected, tracker=None, **settings):
    refined = TrackingRefiner(tracker or ColourTracker(), **settings)(iter(pairs))
    for t, (logits, things) in enumerate(zip(refined, expected, strict=True)):
        assert np.array_equal(to_mask(logits, SIZE), mask_of(things)), t


def test_passing_mistakes_are_mended_and_each_frame_is_encoded_once():
    marked = [[1, 2, 3]] * 12 + [[1, 2]] * 20 + [[1]] * 5 + [[1, 2]] * 10 + [[]] * 3 + [[1, 2]] * 10
    tracker = ColourTracker()
    check([pair([1, 2, 3], things) for things in marked], [[1, 2]] * 60, tracker)
    assert tracker.encoded == 60


@pytest.mark.parametrize(
    "shown",
    [
        pytest.param([[]] * 30 + [[1]] * 8, id="enters late"),
        pytest.param([[1]] * 8 + [[]] * 30, id="leaves"),
        pytest.param([[1]] * 40 + [[1, 2]] * 18, id="a second one enters"),
        pytest.param([[1]] * 30 + [[2]] * 5 + [[1]] * 10, id="changes without a visible cut"),
        pytest.param([[1]] * 30 + [[2]] * 12 + [[3]] * 6, id="changes twice"),
        pytest.param([[]] * 20, id="no object"),
        pytest.param([[1]], id="one frame"),
        pytest.param([], id="no frame"),
    ],
)
def test_a_right_network_is_not_spoilt(shown):
    check([pair(things) for things in shown], shown)


def test_carrying_spares_the_tracker_steady_frames_only():
    """A textured square slides over a textured ground. The second time, a corner of the picture flickers."""
    noise = np.random.default_rng(0).integers(60, 160, (2, 12, 16, 3), np.uint8)
    ground, texture = (cv2.resize(image, SIZE[::-1]) for image in noise)
    ground[..., 0], texture[..., 0] = 0, 1
    masks = [np.roll(mask_of([1]), (12, t), (0, 1)) for t in range(21)]
    frames = [np.where(mask[..., None], np.roll(texture, t, 1), ground) for t, mask in enumerate(masks)]
    network = [np.where(mask, 5, -5).astype(np.float32) for mask in masks]
    counts = []
    for flash in (False, True):
        for frame in frames[1::2] if flash else []:
            frame[:8, 52:, 1:] ^= 128
        tracker = ColourTracker()
        refined = TrackingRefiner(tracker, candidates=1, carry=True)(zip(frames, network, strict=True))
        assert min(iou(logits > 0, mask) for logits, mask in zip(refined, masks, strict=True)) > 0.95
        counts.append(tracker.encoded)
    assert counts[0] <= 13
    assert counts[1] == 21


def test_a_cut_starts_a_new_track():
    check([pair([1])] * 20 + [pair([1, 2], [2], ground=200)] * 2, [[1]] * 20 + [[2]] * 2)


def test_a_disputed_run_is_tracked_from_its_own_anchors():
    marked = [[2]] * 4 + [[2, 3]] + [[2]] * 4
    check([pair([1])] * 30 + [pair([2, 3], things) for things in marked], [[1]] * 30 + [[2]] * 9)


@pytest.mark.parametrize(("strength", "expected"), [(5.0, []), (2.0, [1])])
def test_only_a_confident_network_ends_a_track(strength, expected):
    check([pair([1])] * 20 + [pair([1], [], strength=strength)] * 20, [[1]] * 20 + [expected] * 20)


def test_a_faint_blob_is_dropped_once_the_object_has_left():
    check([pair([1])] * 10 + [pair([], [3], strength=0.5)] * 20, [[1]] * 10 + [[]] * 20)


def test_it_streams_in_bounded_memory():
    def peak(count):
        tracemalloc.start()
        refined = TrackingRefiner(ColourTracker(), window=24)(pair([1]) for _ in range(count))
        assert sum(1 for _ in refined) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)
    assert peak(168) < 1.2 * peak(42)


def test_impossible_settings_are_refused():
    with pytest.raises(ZvosError, match="memories from 1 to 6"):
        TrackingRefiner(ColourTracker(), memories=7)
