"""Damaged files, parts of files and unusual colours. Healthy files of each format are in inference/test_sources.py."""

from fractions import Fraction

import av
import numpy as np
import pytest
from clips import counting_frames, cut_short, read_number, write_video, zero_packet

from zvos.errors import ZvosError
from zvos.video import decoding
from zvos.video.part import WHOLE, Part
from zvos.video.reader import VideoFile
from zvos.video.source_frame import DamagedInput

FRAMES = counting_frames(100)
SHORT_GROUPS = {"g": "10"}


def read(path, part=WHOLE):
    """The frames by number, and what was said to be wrong."""
    frames = {}
    try:
        for frame in VideoFile(path, part).frames():
            frames[int(frame.name)] = frame
    except DamagedInput as error:
        return frames, str(error)
    return frames, None


@pytest.mark.parametrize(
    ("name", "lost", "words"),
    [
        ("damaged.mkv", {28, 30, *range(32, 40)}, "cannot decode frames 28, 30, 32-39; only a part of frame 29"),
        ("damaged.mp4", {28}, "cannot decode frame 28"),
        ("damaged.ts", set(), "only a part of frame 28"),
    ],
)
def test_a_zeroed_sector(samples, name, lost, words):
    frames, damage = read(samples / "faults/videos" / name)
    assert set(frames) == set(range(100)) - lost
    assert all(frame.time == Fraction(number, 25) for number, frame in frames.items())
    assert words in damage
    late, damage = read(samples / "faults/videos" / name, Part.parse("70f", "72f"))
    assert (list(late), damage) == ([70, 71], None)
    assert np.array_equal(late[70].image, frames[70].image)


@pytest.mark.parametrize("packet", [0, 10, 33, 99])
@pytest.mark.parametrize("name", ["a.mp4", "paused.mp4", "a.avi"])
def test_frames_around_a_lost_packet_keep_their_numbers(tmp_path, name, packet):
    times = [40 * t + 500 * (t // 7) for t in range(100)] if name == "paused.mp4" else None
    intra = {"codec": "mjpeg", "pixels": "yuvj420p"} if name == "a.avi" else {"encoding": {"g": "1"}}
    frames, damage = read(zero_packet(write_video(tmp_path / name, FRAMES, times=times, **intra), packet))
    assert [read_number(frame.image) for frame in frames.values()] == list(frames) == sorted({*range(100)} - {packet})
    assert damage.endswith(f"cannot decode frame {packet}")


def test_a_lost_stretch_of_matroska_is_told_from_a_pause(tmp_path):
    times = [40 * t + 500 * (t > 70) for t in range(100)]
    settings = {"times": times, "encoding": SHORT_GROUPS | {"bf": "0"}, "options": {"cluster_time_limit": "350"}}
    frames, damage = read(zero_packet(write_video(tmp_path / "a.mkv", FRAMES, **settings), 33))
    assert all(read_number(frames[number].image) == number for number in (*range(33), *range(40, 100)))
    assert (max(frames), "cannot decode frames 33-3" in damage) == (99, True)


def test_a_cut_file_gives_every_frame_before_the_cut(tmp_path):
    path = write_video(tmp_path / "a.mp4", FRAMES, options={"movflags": "faststart"}, encoding={"bf": "0"})
    with av.open(str(cut_short(path))) as file:
        whole = sum(packet.size > 0 and not packet.is_corrupt for packet in file.demux())
    frames, damage = read(path)
    assert (list(frames), "truncated" in damage) == (list(range(whole)), True)


@pytest.mark.parametrize(
    ("name", "settings", "skips"),
    [
        ("a.mp4", {"encoding": SHORT_GROUPS}, True),
        ("open-groups.mp4", {"encoding": {"x264-params": "keyint=10:open-gop=1:b-adapt=0:scenecut=0"}}, True),
        ("edit-list.mp4", {"encoding": SHORT_GROUPS, "times": [40 * t - 120 for t in range(100)]}, True),
        ("paused.mkv", {"encoding": SHORT_GROUPS, "times": [40 * t + 100 * (t // 7) for t in range(100)]}, True),
        ("a.ts", {"encoding": SHORT_GROUPS}, True),
        ("a.mpg", {"codec": "mpeg2video", "encoding": SHORT_GROUPS | {"bf": "2"}}, False),
        ("reordered.avi", {"encoding": SHORT_GROUPS}, False),
        ("no-timestamps.h264", {"encoding": SHORT_GROUPS}, False),
    ],
)
def test_a_part_has_the_frames_of_the_whole_without_decoding_it(tmp_path, monkeypatch, name, settings, skips):
    path = write_video(tmp_path / name, FRAMES, **settings)
    whole, decoded, decode = read(path)[0], [], decoding.Decoder._decode
    monkeypatch.setattr(decoding.Decoder, "_decode", lambda *given: decoded.append(1) or decode(*given))
    for first, part in [(79, Part.parse("79f", "83f")), (80, Part.parse(*(float(whole[n].time) for n in (80, 84))))]:
        decoded.clear()
        frames, damage = read(path, part)
        assert (list(frames), damage) == (list(range(first, first + 4)), None)
        assert all(np.array_equal(f.image, whole[n].image) and f.time == whole[n].time for n, f in frames.items())
        assert len(decoded) < 50 or not skips


def test_places_in_a_video():
    assert [Part.parse(text, None).start for text in ("1:02:03.5", 0.1, "12f")] == [
        (Fraction(7447, 2), False),
        (Fraction(1, 10), False),
        (12, True),
    ]
    for start, end in [("-1", None), ("1.5f", None), (None, "soon"), (2, "0:02")]:
        with pytest.raises(ZvosError, match=r"no place|must come after"):
            Part.parse(start, end)


def test_theoras_empty_packets_repeat_a_frame(samples):
    frames, damage = read(samples / "faults/videos/pause.ogv")
    assert (list(frames), damage) == (list(range(20)), None)
    assert np.array_equal(frames[19].image, frames[13].image)
    assert not np.array_equal(frames[0].image, frames[5].image)


@pytest.mark.parametrize("name", ["hlg.mp4", "pq.mp4"])
def test_hdr_looks_like_its_sdr_original(samples, name):
    hdr, sdr = (np.int16([f.image for f in read(samples / "faults/videos" / n)[0].values()]) for n in (name, "sdr.mp4"))
    assert np.abs(hdr - sdr).mean() < 4


def test_a_phones_bright_sky_is_not_clipped(samples):
    sky = read(samples / "faults/videos/iphone.mov")[0][0].image[:600]
    assert sky.mean() > 190
    assert (sky.min(axis=2) >= 250).mean() < 0.01


def test_ycgco(tmp_path):
    red, green, blue = 200, 60, 30
    luma, cg, co = (red + 2 * green + blue) / 4, (2 * green - red - blue) / 4, (red - blue) / 2
    levels = np.uint8(np.rint([16 + luma * 219 / 255, 128 + cg * 224 / 255, 128 + co * 224 / 255]))
    with av.open(str(tmp_path / "a.mp4"), "w") as file:
        stream = file.add_stream("libx264", rate=25, width=32, height=32, pix_fmt="yuv444p")
        stream.codec_context.colorspace = 8
        picture = av.VideoFrame.from_ndarray(np.tile(levels[:, None, None], (1, 32, 32)), "yuv444p")
        file.mux(stream.encode(picture) + stream.encode())
    np.testing.assert_allclose(read(tmp_path / "a.mp4")[0][0].image[8, 8], [red, green, blue], atol=3)
