import numpy as np
import pytest

import zvos
from zvos.data.catalog import open_data
from zvos.errors import ZvosError
from zvos.flow.inputs import Inputs
from zvos.images import read_frame
from zvos.inference.predictor import Predictor, Prepared
from zvos.metrics.frame import region_j

HEAD, BODY, ROCK, WALL = (np.s_[..., 16:48, left : left + 32] for left in (16, 48, 96, 144))


def marked(*places):
    mask = np.zeros((64, 192), bool)
    for place in places:
        mask[place] = True
    return mask


def masks(without_flow, count=6, wanted=None, **options):
    """The head moves, and looks like the body. The rock looks like the wall. Also gives the passes without flow."""
    looks = np.stack([marked(HEAD, BODY), marked(ROCK, WALL), ~marked(HEAD, BODY, ROCK, WALL)], -1).astype(np.uint8)
    passes = []

    def runtime(frames, flow, features):
        passes.append(not flow.any())
        logits = np.where(marked(HEAD) if flow.any() else marked(*without_flow), 6, -6).astype(np.float32)
        return np.broadcast_to(logits, frames.shape[:4])

    def encoder(image):
        return image[::8, ::8].astype(np.float32)

    inputs = Inputs(64, 192, group=2, span=3)
    predictor = Predictor(runtime, inputs, prepare=lambda _: encoder, carry=False, whole=True, **options)
    frames = [lambda: Prepared(looks, np.ones((32, 96, 4), np.float32))] * count
    return [None if logits is None else logits > 0 for logits in predictor(frames, wanted)], sum(passes)


@pytest.mark.parametrize("batch", [1, 2])
def test_a_still_part_is_added_and_what_looks_like_the_background_is_not(batch):
    found, _ = masks([HEAD, BODY, ROCK], count=15, batch=batch)
    assert len(found) == 15
    assert all(region_j(mask, marked(HEAD, BODY)) > 0.97 for mask in found)


def test_a_wanted_frame_gets_the_mask_of_a_full_run():
    np.testing.assert_array_equal(masks([HEAD, BODY], wanted={2})[0][2], masks([HEAD, BODY])[0][2])


@pytest.mark.parametrize("without_flow", [[HEAD], [BODY], []], ids=["the same", "misses what moves", "empty"])
def test_one_pass_without_flow_is_all_if_it_has_nothing_to_offer(without_flow):
    found, passes = masks(without_flow)
    assert passes == 1
    assert all(np.array_equal(mask, marked(HEAD)) for mask in found)


def test_balanced_keeps_the_still_bicycle_beside_its_rider_in_both_runtimes(samples):
    video = next(v for v in open_data("auto", str(samples / "wild-dev")).test if v.name == "bike-packing")
    frames, truths = [read_frame(video.frames[t]) for t in (21, 22)], [video.labels[t].read() for t in (21, 22)]
    cut, whole, by_torch = (
        list(zvos.load(**options).segment(frames)) for options in ({"whole": False}, {}, {"runtime": "torch"})
    )
    assert np.mean([*map(region_j, whole, truths)]) > np.mean([*map(region_j, cut, truths)]) + 0.05
    assert min(map(region_j, whole, by_torch)) > 0.97


@pytest.mark.parametrize(("model", "whole"), [("fast", False), ("balanced", True), ("best", True), ("rtnet", False)])
def test_the_models_that_were_measured_with_it_have_it_on(model, whole):
    assert zvos.load(model, refine="none").options["whole"] == whole


def test_a_model_without_the_features_is_refused():
    with pytest.raises(ZvosError, match="whole needs DINOv2"):
        zvos.load("fast", whole=True)
