"""The stored graphs, their cache and the way into OpenVINO. test_checkpoints.py converts each kind of network."""

import errno
import shutil
import threading
import time
import zipfile
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import zvos
from zvos.checkpoint import locate
from zvos.errors import ZvosError
from zvos.inference import conversion, openvino_runtime
from zvos.inference.graphs import read_graphs, shipped_graphs
from zvos.inference.sources import open_source
from zvos.metrics.frame import region_j

CLIP = Path(__file__).parents[2] / "docs/media/bunny.mp4"
NOISE = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8), (160, 96))
FRAMES = [NOISE, NOISE.copy()]
FRAMES[1][30:60, 50:100] = NOISE[30:60, 46:96]


def logits(segmenter, frames=FRAMES):
    return np.stack([logits for _, logits in segmenter.run(open_source(frames))])


@pytest.mark.parametrize("model", ["fast", "balanced", "matnet", "rtnet"])
def test_the_shipped_graphs_are_the_networks(monkeypatch, model):
    """If this fails after a change to a shipped design, run `python -m zvos.inference.conversion`."""
    monkeypatch.delattr(conversion, "convert_checkpoint")
    both = [zvos.load(model, device="cpu", precision="fp32", runtime=name) for name in ("openvino", "torch")]
    for frames in (FRAMES, [frame.transpose(1, 0, 2) for frame in FRAMES]):
        np.testing.assert_allclose(*(logits(segmenter, frames) for segmenter in both), atol=0.02)


def test_int8_keeps_dinov2s_features_and_the_masks(monkeypatch):
    monkeypatch.setattr("zvos.inference.segmenter.has_int8", lambda: True)
    frames = [frame.image for frame in islice(open_source(CLIP), 20, 22)]
    both = [zvos.load("balanced", device="cpu", precision=precision) for precision in ("auto", "fp32")]
    inputs = both[0].blueprint.inputs
    rounded, exact = (segmenter.predictor(1).prepare(inputs)(inputs.image(frames[0])) for segmenter in both)
    assert 0.03 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.15
    assert min(map(region_j, *(segmenter.segment(frames) for segmenter in both))) > 0.97


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """A user's checkpoint, and a list of its conversions, which take the shipped graphs to save time."""
    monkeypatch.setenv("ZVOS_CACHE", str(tmp_path / "cache"))
    conversions = []

    def convert(path, inputs, trust_code):
        conversions.append(path)
        return read_graphs(shipped_graphs(locate("fast"), inputs))

    monkeypatch.setattr(conversion, "convert_checkpoint", convert)
    monkeypatch.setattr(openvino_runtime.OpenVinoRuntime, "_compile", lambda *_: None)
    path = shutil.copy(locate("fast"), tmp_path / "mine.safetensors")

    def start(**options):
        predictor = zvos.load(path, device="cpu", **{"runtime": "openvino"} | options).predictor(10**6)
        predictor.prepare(predictor.inputs)
        return predictor

    return start, conversions


def test_a_damaged_cache_is_rebuilt(tmp_path, mine):
    start, conversions = mine
    start(), start()
    assert len(conversions) == 1
    (cached,) = (tmp_path / "cache/graphs").iterdir()
    whole = cached.read_bytes()
    for number, damaged in enumerate([whole[:1000], whole[:5000] + bytes(512) + whole[5512:]], start=2):
        cached.write_bytes(damaged)
        start(), start()
        assert len(conversions) == number


@pytest.mark.parametrize("fault", ["full", "not a folder"])
def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch, mine, fault):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    start, conversions = mine
    if fault == "full":
        monkeypatch.setattr(zipfile.ZipFile, "write", fail)
    else:
        (tmp_path / "cache").touch()
    start(), start()
    assert len(conversions) == 2
    assert not list(tmp_path.rglob("*.partial"))


def test_a_network_that_cannot_be_converted_runs_in_torch(monkeypatch, mine):
    start, _ = mine
    monkeypatch.setattr(conversion, "convert_checkpoint", lambda *_: 1 / 0)
    frames, flow = np.zeros((1, 1, 64, 64, 3), np.uint8), np.zeros((1, 1, 16, 16, 4), np.float32)
    assert start(runtime="auto").runtime(frames, flow).shape == (1, 1, 64, 64)
    with pytest.raises(ZvosError, match=r"cannot be converted for OpenVINO .* use the runtime torch"):
        start()


def test_threads_enter_openvino_one_at_a_time_and_wait_together():
    """Two threads in its first `start_async` deadlock, but too rarely for a test to wait for that."""
    inside, together = threading.Lock(), threading.Barrier(4, timeout=30)

    def start_async(*_, **__):
        assert inside.acquire(blocking=False)
        time.sleep(0.02)
        inside.release()

    result = SimpleNamespace(data=np.ones(1))
    request = SimpleNamespace(start_async=start_async, wait=together.wait, get_output_tensor=lambda: result)
    compiled = Future()
    compiled.set_result(SimpleNamespace(create_infer_request=lambda: request))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(openvino_runtime._infer, [compiled] * 4)) == [1] * 4


@pytest.mark.parametrize(("options", "encoded"), [({}, 3), ({"carry": False}, 5), ({"carry": True}, 3)])
def test_steady_frames_skip_the_encoder_unless_a_tracker_wants_them_all(monkeypatch, options, encoded):
    segmenter, seen = zvos.load("fast", device="cpu"), []

    def encoder(frame):
        seen.append(frame)
        return np.zeros((4, 6, 2), np.float32)

    segmenter.refiner = SimpleNamespace(**options)
    runtime = openvino_runtime.OpenVinoRuntime
    monkeypatch.setattr(runtime, "prepare", lambda *_: encoder)
    monkeypatch.setattr(runtime, "__call__", lambda _, frames, *rest: np.zeros(frames.shape[:4], np.float32))
    assert len(logits(segmenter, [NOISE] * 5)) == 5
    assert len(seen) == encoded
