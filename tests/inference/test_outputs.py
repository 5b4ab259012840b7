from fractions import Fraction

import av
import numpy as np
import pytest
from clips import marked_frames, write_video
from PIL import Image

from zvos.errors import ZvosError
from zvos.inference.outputs import Writer, plan_outputs
from zvos.inference.overlay import draw
from zvos.inference.sources import FrameInfo, open_source

FRAMES = marked_frames()
LOGITS = np.float32([[3, -3], [3, -3]])  # the left half
LEFT = np.tile(np.arange(64) < 32, (48, 1))


def run(source, folder, **wanted):
    with Writer(folder, **wanted) as writer:
        for frame in open_source(source):
            writer.write(frame if writer.needs_pixels else frame.info, LOGITS)
    return folder


def read(path):
    with Image.open(path) as image:
        return np.asarray(image)


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "clip.mp4", FRAMES)


def test_masks_and_cutouts(tmp_path):
    run(FRAMES[:2], tmp_path, cutouts=True)
    assert files(tmp_path) == ["cutouts/00000.png", "cutouts/00001.png", "masks/00000.png", "masks/00001.png"]
    assert np.array_equal(read(tmp_path / "masks/00001.png"), 255 * LEFT)
    assert np.array_equal(read(tmp_path / "cutouts/00001.png"), np.dstack([FRAMES[1], 255 * LEFT]) * LEFT[..., None])


def test_probabilities_agree_with_masks_and_need_no_pixels(tmp_path):
    with Writer(tmp_path, probabilities=True) as writer:
        writer.write(FrameInfo("a.b", (1, 5)), np.float32([[-1000, 0, 0.001, np.log(3), 1000]]))
    assert read(tmp_path / "probabilities/a.b.png").tolist() == [[0, 127, 128, 191, 255]]
    assert read(tmp_path / "masks/a.b.png").tolist() == [[0, 0, 255, 255, 255]]


def test_the_overlay_suits_browsers_and_keeps_the_timing(tmp_path):
    times = [0, 40, 50, 300, 340, 1000]
    source = write_video(tmp_path / "a.mkv", FRAMES, times=times)
    path = run(source, tmp_path / "out: é [1]", overlay=True) / "overlay.mp4"
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    with av.open(str(path)) as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, file.duration) == ("h264", "yuv420p", 1_040_000)
    shown = list(open_source(path))
    assert [frame.time * 1000 for frame in shown] == times
    for frame, image in zip(shown, FRAMES, strict=True):
        places = [12, 36, 12], [16, 16, 48]
        np.testing.assert_allclose(frame.image[places], draw(image, LEFT)[places], atol=10)


@pytest.mark.parametrize(("size", "padded"), [((33, 47), (34, 48)), ((1, 1), (2, 2))])
def test_an_overlay_of_odd_frames_without_times(tmp_path, size, padded):
    shown = open_source(run(marked_frames(3, *size), tmp_path, overlay=True) / "overlay.mp4")
    assert [(frame.size, frame.time) for frame in shown] == [(padded, Fraction(t, 24)) for t in range(3)]
    assert read(tmp_path / "masks/00002.png").shape == size


def test_the_overlay_keeps_the_shape_of_pixels(tmp_path):
    source = write_video(tmp_path / "a.mp4", FRAMES[:1], aspect=Fraction(4, 3))
    (frame,) = open_source(run(source, tmp_path / "out", overlay=True) / "overlay.mp4")
    assert frame.aspect == Fraction(4, 3)


def test_results_stay_valid_if_the_input_fails(tmp_path):
    with pytest.raises(ZvosError, match="mixed size"):
        run([*FRAMES[:2], FRAMES[2, :10]], tmp_path, overlay=True)
    assert files(tmp_path) == ["masks/00000.png", "masks/00001.png", "overlay.mp4"]
    assert len(list(open_source(tmp_path / "overlay.mp4"))) == 2


def test_an_input_that_fails_at_once_leaves_nothing(tmp_path):
    with pytest.raises(ZvosError, match="no frames"):
        run([], tmp_path / "out", overlay=True)
    assert not list(tmp_path.iterdir())


def test_each_input_gets_a_folder_of_its_own(tmp_path, clip):
    assert plan_outputs([clip], tmp_path, False) == [tmp_path]
    others = [tmp_path / name for name in ("Clip.mkv", "clip-2.mov", "masks.mp4")]
    for path in others:
        path.touch()
    planned = plan_outputs([clip, *others], tmp_path / "out", False)
    assert planned == [tmp_path / "out" / name for name in ("clip", "Clip-2", "clip-2-2", "masks-2")]


def test_an_earlier_run_is_replaced_only_on_request_and_only_its_files(tmp_path, clip):
    out = run(clip, tmp_path / "out", probabilities=True, overlay=True, cutouts=True)
    (out / "masks/notes.txt").touch()
    (out / "mine.png").touch()
    with pytest.raises(ZvosError, match="earlier run"):
        plan_outputs([clip], out, False)
    with pytest.raises(ZvosError, match="earlier run"):
        run(clip, out)
    run(FRAMES[:1], *plan_outputs([clip], out, True))
    assert files(out) == ["masks/00000.png", "masks/notes.txt", "mine.png"]
    assert not (out / "cutouts").exists()


@pytest.mark.parametrize("name", ["masks/drawn.png", "overlay.mp4"])
def test_the_users_own_files_are_never_replaced(tmp_path, clip, name):
    out = run(clip, tmp_path / "out")
    (out / name).touch()
    before = files(out)
    with pytest.raises(ZvosError, match="zvos did not write"):
        plan_outputs([clip], out, True)
    assert files(out) == before


def test_inputs_are_never_replaced(tmp_path, clip):
    out = run(clip, tmp_path / "out/clip", overlay=True, cutouts=True)
    links = tmp_path / "links"
    links.mkdir()
    (links / "0.png").symlink_to(out / "cutouts/00000.png")
    (tmp_path / "alias").symlink_to(out)
    before = files(out)
    for inputs, target in [
        ([out / "overlay.mp4"], out),
        ([out / "cutouts"], tmp_path / "alias"),
        ([out / "masks/00000.png"], out),
        ([out / "cutouts"], out / "cutouts"),
        ([clip, out / "overlay.mp4"], out.parent),
        ([links], out),
        ([clip], clip),
    ]:
        with pytest.raises(ZvosError, match="input"):
            plan_outputs(inputs, target, True)
    with pytest.raises(ZvosError, match="No such file"):
        plan_outputs([tmp_path / "typo.mp4"], out, True)
    assert files(out) == before


def test_a_place_that_cannot_be_written_is_one_line(tmp_path, clip):
    (tmp_path / "file").touch()
    with pytest.raises(ZvosError, match="is not a folder"):
        plan_outputs([clip], tmp_path / "file/out", False)
    with pytest.raises(ZvosError, match="Cannot write to"):
        run(clip, tmp_path / "file/out")
