import cv2
import numpy as np
import pytest
from clips import write_video

import zvos
from zvos.data.catalog import open_data
from zvos.errors import ZvosError
from zvos.images import read_frame, write_png
from zvos.inference.bars import stretches, within_bars
from zvos.inference.sources import open_source
from zvos.metrics.frame import region_j
from zvos.tasks.evaluation import evaluate


def found(frames):
    return [((bars.above, bars.beside), len(list(run))) for bars, run in stretches(frames)]


def framed(picture, above, beside, fill=0):
    """`fill` is a grey level, or `blurred` for an enlarged and blurred copy."""
    height, width = picture.shape[:2]
    size = height + 2 * above, width + 2 * beside
    if fill == "blurred":
        canvas = cv2.GaussianBlur(cv2.resize(picture, size[::-1]), (0, 0), 20)
    else:
        canvas = np.full((*size, *picture.shape[2:]), fill, picture.dtype)
    canvas[above : above + height, beside : beside + width] = picture
    return canvas


@pytest.fixture(scope="module")
def clip(samples):
    """Eight real frames and their masks."""
    video = open_data("auto", str(samples / "davis16-mini")).test[0]
    return [read_frame(frame) for frame in video.frames[:8]], [video.labels[t].read() for t in range(8)]


@pytest.mark.parametrize(
    ("bars", "fill"),
    [((60, 0), 0), ((0, 200), 16), ((520, 0), 255), ((40, 70), 0), ((0, 200), "blurred"), ((520, 0), "blurred")],
)
def test_bars_are_found_in_a_compressed_file(clip, tmp_path, bars, fill):
    frames = [framed(frame, *bars, fill) for frame in clip[0][:3]]
    path = write_video(tmp_path / "clip.mp4", frames, encoding={"crf": "26"})
    ((widths, count),) = found(frame.image for frame in open_source(path))
    assert count == 3
    assert widths == pytest.approx(bars, abs=2)


def test_real_clips_without_bars_are_left_whole(samples):
    for name in ("davis16-mini", "wild-dev"):
        data = open_data("auto", str(samples / name))
        for video in data.test:
            assert [bars for bars, _ in found(map(read_frame, video.frames[::6]))] == [(0, 0)], video.name


def test_an_object_on_black_is_not_taken_for_a_picture():
    frames = np.zeros((21, 120, 200, 3), np.uint8)
    for t, frame in enumerate(frames):
        frame[20:100, 50 + 2 * t : 110 + 2 * t] = 200
    assert found(frames) == [((0, 0), 21)]


def test_bars_outlast_a_fade_and_a_subtitle_and_end_at_a_cut(clip):
    picture = clip[0][0]
    barred = framed(picture[60:-60], 60, 0)
    titled = cv2.putText(barred.copy(), "Some words", (300, 460), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    assert found([barred, 0 * barred, titled, picture, picture, titled]) == [((60, 0), 3), ((0, 0), 2), ((60, 0), 1)]


def test_logits_go_back_to_the_place_of_the_picture(clip):
    (picture, *_), (mask, *_) = clip

    def predict(frames):
        for frame in frames:
            assert np.array_equal(frame, picture)
            yield cv2.resize(mask.astype(np.float32) - 0.5, (427, 240), interpolation=cv2.INTER_AREA)

    (logits,) = within_bars([framed(picture, 0, 200, 255)], predict)
    assert region_j(cv2.resize(logits, (1254, 480)) > 0, framed(mask, 0, 200)) > 0.97


def test_a_shipped_model_gives_the_same_masks_between_bars_in_segment_and_evaluate(clip, tmp_path):
    frames, truths = ([framed(x, 520, 0) for x in layer] for layer in clip)
    model = zvos.load("fast")
    masks = list(model.segment(frames))
    for mask, alone in zip(masks, model.segment(clip[0]), strict=True):
        assert region_j(mask, framed(alone, 520, 0)) > 0.97
    kept = list(zvos.load("fast", bars="keep").segment(frames))
    assert np.mean([*map(region_j, masks, truths)]) > np.mean([*map(region_j, kept, truths)]) + 0.01

    for t, (frame, mask) in enumerate(zip(frames, masks, strict=True)):
        write_png(tmp_path / f"JPEGImages/clip/{t}.png", frame)
        write_png(tmp_path / f"Annotations/clip/{t}.png", mask)
    assert evaluate(open_data("folder", str(tmp_path)), "fast")["J_mean"] > 99.9


def test_an_unknown_choice_is_refused():
    with pytest.raises(ZvosError, match="auto, crop or keep"):
        zvos.load("fast", bars="black")
