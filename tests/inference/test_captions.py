import cv2
import numpy as np
import pytest
from clips import write_video

import zvos
from zvos.data.catalog import open_data
from zvos.errors import ZvosError
from zvos.images import read_frame
from zvos.inference.captions import ignoring_captions
from zvos.metrics.frame import region_j

PATTERN = np.random.default_rng(1).integers(2, size=(6, 30, 1), dtype=np.uint8).repeat(4, 0).repeat(4, 1) * 255


def scene(pasted=None, speed=5):
    """Four frames of a texture that pans, with a pattern that stays at `(top, left)`, and their flow."""
    ground = cv2.resize(np.random.default_rng(0).integers(256, size=(40, 90, 3), dtype=np.uint8), (500, 192))
    frames = np.stack([ground[:, 7 * speed * t :][:, :336] for t in range(4)])
    frames[:, 0, 0] = np.arange(4)[:, None]
    if pasted:
        frames[:, pasted[0] : pasted[0] + 24, pasted[1] : pasted[1] + 120] = PATTERN
    stabilized = np.ones((4, 48, 84, 4), np.float32)
    return frames, stabilized + speed, stabilized


def test_a_caption_loses_its_motion_and_nothing_else_does():
    result = ignoring_captions(*scene((160, 100)))
    assert result[:, 41:45, 26:54].max() < 0.05
    assert result[:, :30].min() > 0.99


@pytest.mark.parametrize(
    "case", [{}, {"pasted": (84, 108)}, {"pasted": (160, 100), "speed": 0}], ids=["clean", "central", "fixed camera"]
)
def test_other_flow_is_left_as_it_is(case):
    assert (ignoring_captions(*scene(**case)) == 1).all()


def test_a_frame_that_is_its_own_partner_has_no_captions():
    frames, flow, stabilized = scene((160, 100))
    assert (ignoring_captions(frames[[0, 0, 0, 0]], flow, stabilized) == 1).all()


def test_a_shipped_model_does_not_mark_the_logo_and_subtitle_of_a_compressed_clip(samples, tmp_path):
    video = open_data("auto", str(samples / "davis16-mini")).test[0]
    frames, truths = [read_frame(frame) for frame in video.frames[:8]], [video.labels[t].read() for t in range(8)]

    def mean_j(name, **options):
        masks = zvos.load("fast", **options).segment(write_video(tmp_path / name, frames, encoding={"crf": "23"}))
        return np.mean([*map(region_j, masks, truths)])

    clean = mean_j("clean.mp4")
    for frame in frames:
        cv2.rectangle(frame, (30, 30), (130, 100), (20, 60, 220), -1)
        cv2.putText(frame, "N24", (40, 80), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (255, 255, 0), 3)
        cv2.putText(frame, "What a day for it", (260, 450), cv2.FONT_HERSHEY_SIMPLEX, 1.3, (255, 255, 255), 3)
    assert mean_j("titled.mp4") > clean - 0.02 > mean_j("kept.mp4", captions="keep")


def test_an_unknown_choice_is_refused():
    with pytest.raises(ZvosError, match="auto, ignore or keep"):
        zvos.load("fast", captions="hide")
