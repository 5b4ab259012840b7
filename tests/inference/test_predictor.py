import numpy as np
import pytest

from zvos.data.generated import generate
from zvos.flow import FlowCache
from zvos.flow.estimators import DIS
from zvos.flow.inputs import Inputs
from zvos.images import read_frame
from zvos.inference.predictor import Predictor, Prepared, from_stream, from_video
from zvos.metrics.frame import region_j


def numbered(count, log):
    for n in range(count):
        log.append(n)
        yield lambda n=n: Prepared(np.full((1, 2, 3), n), np.zeros((1, 2, 4), np.float32))


@pytest.mark.parametrize("group", [1, 2, 4])
@pytest.mark.parametrize("batch", [1, 3])
def test_every_frame_comes_back_in_order_and_reading_ahead_is_bounded(group, batch):
    predictor = Predictor(lambda frames, flow: frames[..., 0], Inputs(1, 2, group=group, span=5), batch=batch)
    for count in (1, 2, 3, 9, 16, 24, 25, 31, 203):
        read, given = [], []
        for logits in predictor(numbered(count, read)):
            given.append(logits[0, 0])
            assert len(read) - len(given) <= 51
        assert given == list(range(count))


def test_both_masks_of_a_pair_are_used_and_partners_are_a_span_apart():
    seen = []

    def runtime(frames, flow):
        seen.append(tuple(frames[0, :, 0, 0, 0]))
        return frames[..., 0]

    predictor = Predictor(runtime, Inputs(1, 2, group=2, span=10))
    list(predictor(numbered(40, [])))
    assert sorted(seen) == [(n, n + 10) for n in (*range(10), *range(20, 30))]
    assert [n for n, logits in enumerate(predictor(numbered(40, []), {3})) if logits is not None] == [3, 13]


def test_flip_averaging_mirrors_the_vectors():
    flow = np.array([[[1, 2, 3, 4], [5, 6, 7, 8]]], np.float32)
    for channel, expected in enumerate([[0, 0], [2, 6], [0, 0], [4, 8]]):
        predictor = Predictor(lambda _, f, channel=channel: f[..., channel], Inputs(1, 2), flip=True)
        assert next(predictor([lambda: Prepared(np.zeros((1, 2, 3)), flow)])).tolist() == [expected]


@pytest.mark.parametrize("directions", [0, 1, 2])
def test_a_stream_is_prepared_as_a_data_set_is(directions):
    (video,), inputs = (
        generate(train=1, dev=0, test=0, frames=4, height=64, width=96).train,
        Inputs(48, 80, stabilize=True),
    )
    streamed = from_stream(map(read_frame, video.frames), inputs, DIS() if directions else None, directions)
    for ours, theirs in zip(streamed, from_video(video, inputs, FlowCache(DIS()), directions), strict=True):
        np.testing.assert_array_equal(ours().image, theirs().image)
        np.testing.assert_allclose(ours().flow, theirs().flow, atol=0.01)  # the cache holds float16


@pytest.mark.parametrize(("back", "mended"), [(-4, True), (12, False)])
def test_smoothing_mends_a_dropout_only_along_consistent_flow(back, mended):
    """A square moves 4 px a frame, and the network misses it in the middle one."""
    squares = np.full((3, 32, 48), -5, np.float32)
    for t in range(3):
        squares[t, 8:24, 8 + 4 * t : 24 + 4 * t] = 5
    seen = squares.copy()
    seen[1] = np.minimum(seen[1], -2)
    flow = np.tile(np.float32([4, 0, back, 0]), (16, 24, 1))
    predictor = Predictor(lambda frames, _: frames[..., 0], Inputs(32, 48, smoothing=0.8))
    result = list(predictor([lambda x=x: Prepared(x[..., None], flow) for x in seen], {1}))[1]
    assert region_j(result > 0, squares[1] > 0) > 0.75 if mended else not (result > 0).any()


@pytest.mark.parametrize("flip", [False, True])
def test_features_are_carried_along_the_flow_but_not_across_a_cut(flip):
    """A pattern slides 2 px a frame, and is inverted from frame 6 on. The encoder's features are the pixels."""
    stripes = np.random.default_rng(0).integers(0, 100, (1, 8, 3), np.uint8).repeat(8, 1).repeat(32, 0)
    stripes[:, :16] = stripes[:, 40:] = 0
    images = [np.roll(stripes, 2 * t, 1) ^ np.uint8(255 * (t >= 6)) for t in range(10)]
    flow, encoded = np.tile(np.float32([2, 0, -2, 0]), (16, 32, 1)), []

    def encoder(image):
        encoded.append(image)
        return image.astype(np.float32)

    inputs = Inputs(32, 64, group=2, span=5)
    predictor = Predictor(lambda _, __, features: features[..., 0], inputs, flip, prepare=lambda _: encoder)
    frames = [lambda image=image: Prepared(image, flow) for image in images]
    np.testing.assert_allclose(list(predictor(frames)), np.stack(images)[..., 0], atol=1e-3)
    assert [t for t, image in enumerate(images) if any(x is image for x in encoded)] == [0, 2, 4, 5, 6, 8, 9]
    np.testing.assert_allclose(list(predictor(frames, {3}))[3], images[3][..., 0], atol=1e-3)


def test_the_first_result_does_not_wait_for_a_second_window():
    read = []
    next(Predictor(lambda frames, flow: frames[..., 0], Inputs(1, 2, group=4, span=16))(numbered(500, read)))
    assert len(read) < 100
