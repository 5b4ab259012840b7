import base64
import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
from clips import marked_frames, write_video
from PIL import Image

from zvos.batch.ledger import Ledger
from zvos.batch.outputs import Outputs, Writer
from zvos.errors import ZvosError
from zvos.inference.output_names import VIDEOS
from zvos.inference.overlay import draw
from zvos.inference.sources import FrameInfo, open_source
from zvos.video.part import WHOLE, Part

FRAMES = marked_frames()
LOGITS = np.float32([[3, -3], [3, -3]])  # the left half
LEFT = np.tile(np.arange(64) < 32, (48, 1))


def run(source, folder, part=WHOLE, **wanted):
    with Writer(Ledger.begin(folder, "", {}), Outputs(**wanted)) as writer:
        for frame in open_source(source, part):
            writer.write(frame, LOGITS)
    return folder


def read(path):
    with Image.open(path) as image:
        return np.asarray(image)


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())


def test_masks_and_cutouts(tmp_path):
    run(FRAMES[:2], tmp_path, cutouts=True)
    assert files(tmp_path) == ["cutouts/00000.png", "cutouts/00001.png", "masks/00000.png", "masks/00001.png"]
    assert np.array_equal(read(tmp_path / "masks/00001.png"), 255 * LEFT)
    assert np.array_equal(read(tmp_path / "cutouts/00001.png"), np.dstack([FRAMES[1], 255 * LEFT]) * LEFT[..., None])


def test_probabilities_agree_with_masks_and_need_no_pixels(tmp_path):
    with Writer(Ledger.begin(tmp_path, "", {}), Outputs(probabilities=True)) as writer:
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


def test_masks_stay_valid_if_the_input_fails_and_no_video_passes_for_whole(tmp_path):
    with pytest.raises(ZvosError, match="mixed size"):
        run([*FRAMES[:2], FRAMES[2, :10]], tmp_path, overlay=True, transparent=("webm",))
    assert files(tmp_path) == ["masks/00000.png", "masks/00001.png"]


def decode_rgba(path):
    """FFmpeg's own VP9 decoder ignores the alpha, and libvpx reads it."""
    with av.open(str(path)) as file:
        stream = file.streams.video[0]
        decoder = av.CodecContext.create("libvpx-vp9", "r") if path.suffix == ".webm" else stream.codec_context
        frames = [frame for packet in file.demux(stream) for frame in decoder.decode(packet)]
        times = [1000 * frame.pts * stream.time_base.num / stream.time_base.den for frame in frames]
        return np.stack([frame.to_ndarray(format="rgba") for frame in frames]), times


@pytest.mark.parametrize("kind", ["webm", "mov"])
def test_a_transparent_video_is_upright_soft_and_timed_as_its_source(tmp_path, kind):
    times, frames = [0, 40, 50, 300, 340, 1000], marked_frames(6, 65, 47)
    source = write_video(tmp_path / "a.mp4", frames, pixels="yuv444p", times=times, turn=(90, False))
    shown, stamps = decode_rgba(run(source, tmp_path / "out", transparent=(kind,)) / f"transparent.{kind}")
    assert (shown.shape, stamps) == ((6, 47, 65, 4) if kind == "webm" else (6, 48, 66, 4), times)
    assert shown[:, :, :28, 3].min() >= 250
    assert shown[:, :, 37:, 3].max() <= 5
    assert 140 < shown[0, 20, 31, 3] < 230
    assert 25 < shown[0, 20, 32, 3] < 115
    places = np.s_[:, [10, 36], [16, 16], :3]
    np.testing.assert_allclose(shown[places], np.rot90(frames, 1, (1, 2))[places], atol=6)


def test_a_browser_shows_the_webm_with_its_alpha(tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("needs chromium on the PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    source = write_video(tmp_path / "a.mp4", FRAMES, audio=1)
    video = run(source, tmp_path / "out", transparent=("webm",)) / "transparent.webm"
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=browser).new_page(viewport={"width": 64, "height": 48})
        data = base64.b64encode(video.read_bytes()).decode()
        page.set_content(f'<body style="margin:0;background:#00f"><video src="data:video/webm;base64,{data}"></video>')
        page.wait_for_function("document.querySelector('video').readyState >= 2")
        for _ in range(300):  # a decoded frame is painted some time later
            page.screenshot(path=tmp_path / "page.png")
            seen = read(tmp_path / "page.png")[[12, 36, 12], [16, 16, 48], :3]
            if seen[0].tolist() != [0, 0, 255]:
                break
            page.wait_for_timeout(100)
    np.testing.assert_allclose(seen, [[220, 30, 30], [40, 40, 40], [0, 0, 255]], atol=10)


def hear(path):
    """The seconds at which the tone begins and the sound ends, counted from the first picture."""
    with av.open(str(path)) as file:
        origin = next(file.decode(video=0)).time
    with av.open(str(path)) as file:
        mono = av.AudioResampler("fltp", "mono")
        frames = [piece for frame in file.decode(audio=0) for piece in mono.resample(frame)]
    times = np.concatenate([f.time + np.arange(f.samples) / f.sample_rate for f in frames]) - origin
    levels = np.abs(np.concatenate([frame.to_ndarray()[0] for frame in frames]))
    return times[np.argmax(levels > levels.max() / 2)], times[-1]


@pytest.mark.parametrize(("name", "delay", "start"), [("a.mp4", 0, 0), ("a.mkv", 200, 0), ("a.ts", 0, 1.2)])
def test_videos_keep_the_sound_in_step(tmp_path, name, delay, start):
    times = [delay + 200 * t for t in range(10)]
    source = write_video(tmp_path / name, marked_frames(10), times=times, audio=3, beep=1.5, encoding={"g": "2"})
    out = run(source, tmp_path / "out", Part.parse(start, None), overlay=True, transparent=("webm", "mov"))
    for video in VIDEOS:
        tone, end = hear(out / video)
        assert tone == pytest.approx(1.5 - delay / 1000 - start, abs=0.005)
        assert 1.8 < start + end < 2.05
