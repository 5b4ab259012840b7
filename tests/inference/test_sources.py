import subprocess
import sys
import wave
import weakref
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import cv2
import numpy as np
import pytest
from clips import cut_short, marked_frames, write_video
from PIL import Image

from zvos.errors import ZvosError
from zvos.images import write_png
from zvos.inference.sources import open_source
from zvos.video.part import Part

FRAMES = marked_frames()
NOISE = np.random.default_rng(0).integers(0, 256, (30, 48, 64, 3), np.uint8)


def images(source):
    return np.stack([frame.image for frame in open_source(source)])


def assert_shows(source, expected):
    """The same frames, but for what a codec does to the edges."""
    found = images(source)
    assert found.shape == expected.shape
    assert np.percentile(np.abs(found.astype(np.int16) - expected), 90, axis=(1, 2)).max() <= 5


def refused(source, message):
    with pytest.raises(ZvosError, match=message) as caught:
        images(source)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("vidéo, [1] 100%d: a.MP4", {}),
        ("ten-bit.mkv", {"pixels": "yuv420p10le"}),
        ("full-range.mov", {"pixels": "yuvj420p"}),
        ("hd-colours.mp4", {"bt709": True}),
        ("a.webm", {"codec": "libvpx-vp9"}),
        ("a.avi", {"codec": "ffv1"}),
        ("reordered.avi", {}),
        ("a.ts", {}),
        ("no-timestamps.h264", {}),
        ("longer-audio.mp4", {"audio": 3}),
        ("longer-audio.mkv", {"audio": 3}),
        ("cover-art.mp4", {"cover": True}),
        ("live.mkv", {"options": {"live": "1"}}),
        ("fragments.mp4", {"options": {"movflags": "frag_keyframe+empty_moov"}}),
    ],
)
def test_video_files(tmp_path, name, settings):
    path = write_video(tmp_path / name, FRAMES, **settings)
    assert_shows(path, FRAMES)
    source = open_source(str(path))
    assert source.name == path.stem
    assert [(frame.name, frame.time) for frame in source] == [(f"0000{t}", Fraction(t, 25)) for t in range(6)]


@pytest.mark.parametrize("shape", [(3, 75, 101), (3, 96, 48), (1, 48, 64)], ids=["odd", "portrait", "one frame"])
def test_video_shapes(tmp_path, shape):
    path = write_video(tmp_path / "a.mp4", marked_frames(*shape), pixels="yuv444p")
    assert_shows(path, marked_frames(*shape))
    assert open_source(path).count == shape[0]


def test_4k(tmp_path):
    (frame,) = open_source(write_video(tmp_path / "a.mp4", marked_frames(1, 2160, 3840)))
    assert frame.size == (2160, 3840)
    np.testing.assert_allclose(frame.image[[0, -1], [0, -1]], [[220, 30, 30], [40, 40, 40]], atol=4)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_phone_rotation(tmp_path, degrees, mirrored):
    expected = np.rot90(FRAMES, degrees // 90, (1, 2))
    path = write_video(tmp_path / "a.mp4", FRAMES, turn=(degrees, mirrored))
    assert_shows(path, expected[:, :, ::-1] if mirrored else expected)


def test_variable_frame_rate(tmp_path):
    times = [0, 40, 50, 300, 340, 1000]
    path = write_video(tmp_path / "a.mkv", FRAMES, times=[time + 500 for time in times])
    assert [frame.time * 1000 for frame in open_source(path)] == times


def test_an_edit_list_hides_frames_and_is_no_truncation(tmp_path):
    assert_shows(write_video(tmp_path / "a.mp4", FRAMES, times=[-80, -40, 0, 40, 80, 120]), FRAMES[2:])


def test_data_after_the_video_is_no_truncation(tmp_path):
    path = write_video(tmp_path / "a.mp4", FRAMES)
    path.write_bytes(path.read_bytes() + b"a phone's own trailer")
    assert_shows(path, FRAMES)


def test_joined_recordings_keep_time_moving(tmp_path):
    path = write_video(tmp_path / "a.ts", FRAMES)
    path.write_bytes(path.read_bytes() * 2)
    assert [frame.time * 25 for frame in open_source(path)] == list(range(12))


@pytest.mark.parametrize("share", [0.5, 0.8])
@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {}), ("a.flv", {})],
)
def test_truncated_video(tmp_path, name, options, share):
    refused(cut_short(write_video(tmp_path / name, NOISE, options=options), share), "truncated")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.ts", {}),
        ("a.m2ts", {}),
        ("a.mpg", {"codec": "mpeg2video"}),
        ("a.wmv", {"codec": "wmv2"}),
    ],
)
def test_a_stream_is_read_whole_and_reported_once_cut(tmp_path, name, settings):
    path = write_video(tmp_path / name, NOISE, **settings)
    assert len(images(path)) == len(NOISE)
    refused(cut_short(path, 0.6), "is damaged")


@pytest.mark.parametrize(("name", "codec"), [("a.ogv", "libvpx"), ("a.y4m", "rawvideo")])
def test_a_stream_that_states_no_length_is_read_up_to_its_cut(tmp_path, name, codec):
    whole = images(write_video(tmp_path / name, NOISE, codec=codec))
    part = images(cut_short(tmp_path / name))
    assert len(part) < len(whole) == len(NOISE)
    assert np.array_equal(part, whole[: len(part)])


def test_a_broadcast_that_starts_inside_a_packet_or_is_padded_is_no_truncation(tmp_path):
    path = write_video(tmp_path / "a.ts", FRAMES)
    whole = path.read_bytes()
    for data in (whole[-50:] + whole, whole + bytes(100), whole + bytes(5000)):
        path.write_bytes(data)
        assert_shows(path, FRAMES)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_tags_that_are_not_utf_8(tmp_path, name):
    path = write_video(tmp_path / name, FRAMES)
    data = path.read_bytes()
    assert b"Lavf" in data
    path.write_bytes(data.replace(b"Lavf", "café".encode("latin-1")))
    assert_shows(path, FRAMES)


def test_video_that_changes_size(tmp_path):
    parts = [write_video(tmp_path / f"{side}.ts", marked_frames(3, side, side)).read_bytes() for side in (32, 48)]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    refused(tmp_path / "a.ts", "mixed size: 00000 is 32x32, but 00003 is 48x48")


def test_files_that_are_no_video(tmp_path):
    refused(tmp_path / "missing.mp4", "No such file")
    refused("", "No such file")
    refused(tmp_path, "has no frames")
    for name, data, message in [
        ("empty.mp4", b"", "is empty"),
        ("words.mp4", b"words", "not a video"),
        ("words.txt", b"words\n" * 500, "no video|not a video"),
        ("words.png", b"words", "not an image"),
    ]:
        (tmp_path / name).write_bytes(data)
        refused(tmp_path / name, message)
    with wave.open(str(tmp_path / "a.wav"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    refused(tmp_path / "a.wav", "holds no video")


def test_frames_beyond_the_limit_are_refused_on_opening(tmp_path):
    wide = marked_frames(1, 16, 8200)
    write_png(tmp_path / "a/a.png", wide[0])
    for source in (wide, tmp_path / "a", tmp_path / "a/a.png", write_video(tmp_path / "a.mkv", wide)):
        with pytest.raises(ZvosError, match="8200x16, and the limit is 8192"):
            open_source(source)


def test_a_folder_in_natural_order_with_every_kind_of_image(tmp_path):
    folder = tmp_path / "clip.v2 [é]"
    folder.mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(FRAMES[0]).save(folder / "f1.BMP")
    Image.fromarray(FRAMES[1]).convert("RGBA").save(folder / "F2.png")
    Image.fromarray(np.rot90(FRAMES[2])).save(folder / "f3.JPG", exif=exif, quality=98)
    Image.new("L", (64, 48), 70).save(folder / "f10.png")
    Image.fromarray(np.full((48, 64), 80 * 257, np.uint16)).save(folder / "f11.png")
    for stray in (".DS_Store", "._f1.png", "Thumbs.db"):
        (folder / stray).write_text("stray")
    source = open_source(folder)
    assert (source.name, source.count) == (folder.name, 5)
    assert [frame.name for frame in source] == ["f1", "F2", "f3", "f10", "f11"]
    assert_shows(folder, np.stack([*FRAMES[:3], np.full_like(FRAMES[0], 70), np.full_like(FRAMES[0], 80)]))
    assert_shows(folder / "F2.png", FRAMES[1:2])


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.avif", "a.webp"])
def test_animations(tmp_path, name):
    first, *rest = map(Image.fromarray, FRAMES)
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=100, quality=98)
    assert_shows(tmp_path / name, FRAMES)


@pytest.mark.parametrize("kind", ["8-bit", "16-bit", "float"])
def test_a_tiff_stack_is_a_video(tmp_path, kind):
    pages = {"8-bit": FRAMES, "16-bit": FRAMES[..., 0] * np.uint16(257), "float": np.float32(FRAMES / 255)}[kind]
    cv2.imwritemulti(str(tmp_path / "a.tif"), list(pages[..., ::-1] if pages.ndim == 4 else pages))
    assert_shows(tmp_path / "a.tif", FRAMES if pages.ndim == 4 else FRAMES[..., :1].repeat(3, 3))
    assert [frame.name for frame in open_source(tmp_path / "a.tif", Part.parse("4f", None))] == ["00004", "00005"]


def test_avif_frames_with_a_thumbnail_and_a_preview(tmp_path):
    for t in range(2):
        Image.fromarray(FRAMES[t]).save(tmp_path / f"{t}.avif", quality=95)
    Image.new("RGB", (8, 6)).save(tmp_path / "thumb.jpg")
    write_video(tmp_path / "clip.mp4", FRAMES)
    assert_shows(tmp_path, FRAMES[:2])


def test_a_part_of_arrays_is_given_in_frames():
    assert [frame.name for frame in open_source(iter(FRAMES), Part.parse("2f", "4f"))] == ["00002", "00003"]
    with pytest.raises(ZvosError, match="has no frame rate"):
        open_source(FRAMES, Part.parse(1.5, None))


def test_bad_folders(tmp_path):
    Image.new("RGB", (8, 6)).save(tmp_path / "a.png")
    Image.new("RGB", (6, 8)).save(tmp_path / "b.png")
    refused(tmp_path, "mixed size: a is 8x6, but b is 6x8")
    cut_short(tmp_path / "b.png")
    refused(tmp_path, "b.png: it is damaged")
    Image.new("RGB", (8, 6)).save(tmp_path / "A.jpg")
    refused(tmp_path, "would get the same mask")


def test_arrays():
    grey = FRAMES[..., :1].repeat(3, 3)
    for given, expected in [
        (FRAMES, FRAMES),
        (list(FRAMES), FRAMES),
        (iter(FRAMES), FRAMES),
        (FRAMES[0], FRAMES[:1]),
        (np.concatenate([FRAMES, FRAMES[..., :1]], 3), FRAMES),
        (FRAMES[..., 0], grey),
        (FRAMES[..., :1], grey),
        (FRAMES[0, ..., 0], grey[:1]),
    ]:
        assert np.array_equal(images(given), expected)


def test_bad_arrays():
    refused(FRAMES / 255, "must be uint8 arrays, not float64")
    refused(FRAMES.astype(np.uint16), "must be uint8")
    refused(FRAMES.transpose(0, 3, 1, 2), "channels last")
    refused(FRAMES[:, :0], "channels last")
    refused(FRAMES[:0], "no frames")
    refused(iter([]), "no frames")
    refused([FRAMES[0], FRAMES[1, :20]], "mixed size")
    refused(None, "Expected a path")


def test_two_passes_see_the_same_frames(tmp_path):
    def camera():
        buffer = FRAMES[0].copy()
        for frame in FRAMES:
            buffer[:] = frame
            yield buffer

    for given in (camera(), FRAMES, write_video(tmp_path / "a.mkv", FRAMES, codec="ffv1", pixels="yuv444p")):
        with ThreadPoolExecutor(2) as pool:
            for frames in pool.map(list, open_source(given).passes(2)):
                np.testing.assert_allclose([frame.image for frame in frames], FRAMES, atol=2)


@pytest.mark.parametrize("count", [1, 2])
def test_frames_that_every_pass_has_seen_are_freed(count):
    seen = []
    for frames in zip(*open_source(iter(NOISE)).passes(count), strict=True):
        seen.append(weakref.ref(frames[0].image))
        assert sum(image() is not None for image in seen) <= 3


def test_importing_is_light():
    code = "import sys, zvos.batch.running; print({'torch', 'av'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
