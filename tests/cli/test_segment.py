"""`zvos segment` and `zvos.load` with the shipped models. Each form of input is tested in tests/inference."""

import signal
import subprocess
import sys
from pathlib import Path

import clips
import cv2
import numpy as np
import pytest
from runs import offline, process, read, zvos

import zvos as package
from zvos.errors import ZvosError
from zvos.images import read_frame, read_mask, write_png
from zvos.inference.sources import open_source
from zvos.metrics.frame import region_j


def rolling_disc():
    """Nine frames of a textured disc that crosses a still, textured ground, and their masks."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:128, :224]
    ground, disc = (cv2.resize(rng.integers(0, 90, (32, 56, 3), np.uint8), (224, 128)) for _ in range(2))
    for t in range(9):
        inside = np.hypot(x - 80 - 4 * t, y - 64) < 28
        yield np.where(inside[..., None], np.roll(disc, 4 * t, 1) + np.uint8([160, 40, 0]), ground + 60), inside


FRAMES, TRUTH = zip(*rolling_disc(), strict=True)


def masks(folder):
    return [read_mask(path) for path in sorted((folder / "masks").glob("*.png"))]


@pytest.mark.parametrize(("model", "score"), [("fast", 97.5), ("balanced", 97.0)])
def test_shipped_models_keep_their_scores(tmp_path, samples, model, score):
    clip = samples / "davis16-mini/JPEGImages/480p/car-shadow"
    zvos(tmp_path, "segment", clip, "-o", "out", "--model", model)
    (tmp_path / "all").mkdir()
    (tmp_path / "out/masks").rename(tmp_path / "all/car-shadow")
    zvos(tmp_path, "score", "all", samples / "davis16-mini", "--json", "scores.json")
    assert read(tmp_path / "scores.json")["JF_mean"] == pytest.approx(score, abs=0.3)


def test_best_is_balanced_with_sam2(samples):
    root = samples / "davis16-mini"
    frames = [read_frame(root / f"JPEGImages/480p/car-shadow/{t:05d}.jpg") for t in range(3)]
    best = package.load("best", runtime="torch")
    assert best.refine == "sam2"
    for t, mask in enumerate(best.segment(frames)):
        assert region_j(mask, read_mask(root / f"Annotations/480p/car-shadow/{t:05d}.png")) > 0.9


def test_the_weights_fit_in_50_mb():
    sizes = [path.stat().st_size for path in (Path(package.__file__).parent / "weights").iterdir()]
    assert sum(sizes) < 50e6


def test_several_inputs_with_every_output(tmp_path):
    video = clips.write_video(tmp_path / "café, [1].mp4", FRAMES)
    for t, frame in enumerate(FRAMES):
        write_png(tmp_path / f"my frames/F{t + 5}.PNG", frame[:127, :223])
    extras = ["--overlay", "--probabilities", "--cutouts", "--transparent", "webm", "--start", "0f"]
    zvos(tmp_path, "segment", video, "my frames", "-o", "out", "--model", "fast", *extras)
    found = masks(tmp_path / "out/café, [1]")
    assert np.mean([region_j(a, b) for a, b in zip(found, TRUTH, strict=True)]) > 0.9
    np.testing.assert_array_equal(found, list(package.load("fast").segment(video)))
    for kind in ("masks", "probabilities", "cutouts"):
        assert {path.name for path in (tmp_path / "out/my frames" / kind).iterdir()} == {
            f"F{t + 5}.png" for t in range(9)
        }
    assert masks(tmp_path / "out/my frames")[0].shape == (127, 223)
    assert (tmp_path / "out/my frames/overlay.mp4").stat().st_size


def test_arrays_one_frame_portrait_and_nothing():
    fast = package.load("fast")
    np.testing.assert_array_equal(list(fast.segment(iter(FRAMES))), list(fast.segment(np.stack(FRAMES))))
    assert [mask.shape for mask in fast.segment([cv2.resize(FRAMES[0], (3840, 2160))])] == [(2160, 3840)]
    assert [mask.shape for mask in fast.segment(np.zeros((2, 1, 3, 3), np.uint8))] == [(1, 3)] * 2
    for level in (0, 128, 255):
        assert not np.any(list(fast.segment(np.full((3, 90, 160, 3), level, np.uint8))))
    upright = package.load("fast", runtime="torch").segment([frame.transpose(1, 0, 2) for frame in FRAMES])
    assert np.mean([region_j(a, b.T) for a, b in zip(upright, TRUTH, strict=True)]) > 0.9


def test_an_earlier_run_is_neither_mixed_nor_lost(tmp_path):
    long, short = (clips.write_video(tmp_path / f"{n}.mp4", FRAMES[:n]) for n in (9, 4))
    zvos(tmp_path, "segment", long, "-o", "out", "--model", "fast")
    with pytest.raises(ZvosError, match="--overwrite"):
        zvos(tmp_path, "segment", short, "-o", "out", "--model", "fast")
    failed = offline(tmp_path, "segment", short, "-o", "out", "--overwrite")
    assert (failed.returncode, len(failed.stderr.splitlines())) == (1, 1)
    assert "Cannot download facebook/dinov2-small" in failed.stderr
    assert len(masks(tmp_path / "out")) == 9
    zvos(tmp_path, "segment", short, "-o", "out", "--model", "fast", "--overwrite")
    assert len(masks(tmp_path / "out")) == 4


def test_each_bad_input_gets_one_line_and_the_rest_go_on(tmp_path):
    (tmp_path / "empty.mp4").touch()
    clips.cut_short(clips.write_video(tmp_path / "cut.mp4", FRAMES, options={"movflags": "faststart"}))
    clips.write_video(tmp_path / "good.mp4", FRAMES[:2])
    for t in range(3):
        write_png(tmp_path / f"mixed/{t}.png", FRAMES[t][: 100 + t // 2])
    bad = ["absent.mp4", "empty.mp4", "cut.mp4", "mixed"]
    result = process(tmp_path, "segment", *bad, "good.mp4", "-o", "out", "--model", "fast")
    *lines, last = result.stderr.splitlines()
    assert all(name in line for name, line in zip(bad, lines, strict=True))
    assert (result.returncode, last) == (1, f"zvos: 4 of 5 inputs failed: {', '.join(bad)}")
    assert len(masks(tmp_path / "out/good")) == 2


@pytest.mark.parametrize(("sign", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_stopped_batch_goes_on_where_it_was(tmp_path, sign, status):
    clips.write_video(tmp_path / "a.mp4", FRAMES[:2])
    clips.write_video(tmp_path / "b.mp4", FRAMES[:4])
    arguments = ["segment", "a.mp4", "b.mp4", "-o", "out", "--model", "fast", "--overlay"]
    script = f"""
import os, zvos.cli.main, zvos.batch.outputs as outputs
write = outputs.Writer.write
def write_then_stop(writer, frame, logits):
    write(writer, frame, logits)
    if frame.name == "00002":
        os.kill(os.getpid(), {sign.value})
outputs.Writer.write = write_then_stop
zvos.cli.main.main()
"""
    assert subprocess.run([sys.executable, "-c", script, *arguments], cwd=tmp_path).returncode == status
    assert not (tmp_path / "out/b/overlay.mp4").exists()
    written = (tmp_path / "out/a/overlay.mp4").stat().st_mtime_ns
    zvos(tmp_path, *arguments)
    assert (tmp_path / "out/a/overlay.mp4").stat().st_mtime_ns == written
    assert len(masks(tmp_path / "out/b")) == len(list(open_source(tmp_path / "out/b/overlay.mp4"))) == 4
    assert not list(tmp_path.rglob("*.partial"))


def test_a_first_run_imports_neither_torch_nor_telemetry(tmp_path, monkeypatch):
    monkeypatch.setenv("ZVOS_CACHE", str(tmp_path))
    script = """
import sys, numpy, zvos, zvos.cli.main, zvos.metrics.saved
list(zvos.load("balanced", device="cpu").segment(numpy.zeros((1, 64, 96, 3), "uint8")))
print([name for name in ("torch", "openvino_telemetry") if sys.modules.get(name)])
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
