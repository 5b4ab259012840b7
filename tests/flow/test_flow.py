import shutil
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch
from torchvision.utils import flow_to_image

from zvos.data.textures import smooth_noise
from zvos.errors import ZvosError
from zvos.flow import FlowCache, FlowFiles
from zvos.flow.color import from_color, to_color
from zvos.flow.estimators import DIS, RAFT
from zvos.flow.fields import remove_camera_motion, resample
from zvos.flow.precomputed import read_flo
from zvos.images import read_frame, write_png
from zvos.structures import Video


@pytest.fixture
def video(tmp_path, monkeypatch):
    """Three frames whose content moves 2 px right and 1 px up."""
    monkeypatch.setenv("ZVOS_CACHE", str(tmp_path / "cache"))
    texture = (128 + 40 * smooth_noise(np.random.default_rng(0), (64, 96), 16, 3)).clip(0, 255).astype(np.uint8)
    frames = [tmp_path / f"data/JPEGImages/clip/{t}.png" for t in (8, 9, 10)]
    for t, path in enumerate(frames):
        write_png(path, np.roll(texture, (-t, 2 * t), (0, 1)))
    return Video("clip", tuple(map(str, frames)), {})


@pytest.mark.parametrize(("size", "limit"), [(160, 0.4), (388, 0.25)])
def test_dis_on_rubberwhale(samples, size, limit):
    dis, path = DIS(size), samples / "rubberwhale"
    truth = cv2.readOpticalFlow(str(path / "flow10.flo"))
    known = (abs(truth) < 1e9).all(axis=2)
    np.testing.assert_array_equal(read_flo(path / "flow10.flo")[known], truth[known])
    first, second = (dis.prepare(read_frame(path / f"frame{n}.png")) for n in (10, 11))
    forward, backward = (resample(dis(*pair), known.shape, known.shape) for pair in ((first, second), (second, first)))
    assert np.linalg.norm((forward - truth)[known], axis=1).mean() < limit
    assert np.linalg.norm((backward - truth)[known], axis=1).mean() > 2


def test_colours_are_torchvisions_and_decode_back():
    flow = torch.from_numpy(np.random.default_rng(0).normal(size=(2, 40, 50)).astype(np.float32))
    theirs = flow_to_image(flow)
    assert (255 * to_color(flow) - theirs).abs().max() < 2
    vectors = (flow / flow.norm(dim=0).max()).permute(1, 2, 0).numpy()
    assert abs(from_color(theirs.permute(1, 2, 0).numpy()) - vectors).max() < 0.02
    assert (to_color(torch.zeros(2, 4, 4)) == 1).all()


def test_camera_motion_is_removed_and_the_objects_kept():
    x, y = np.meshgrid(np.arange(96.0), np.arange(54.0))
    own = np.zeros((54, 96, 2))
    own[10:45, 25:65] = (3, -2)
    flow = np.dstack([5 + 0.03 * x - 0.02 * y, -1 + 0.02 * x + 0.03 * y]) + own
    assert abs(remove_camera_motion(flow.astype(np.float32)) - own).max() < 0.05


def test_directions_also_at_the_ends(video):
    for index in range(3):
        forward, backward = (np.median(field, axis=(0, 1)) for field in FlowCache(DIS()).around(video, index, 2))
        np.testing.assert_allclose([forward, backward], [(2, -1), (-2, 1)], atol=0.1)


def test_cache_is_keyed_by_content_and_settings(video, tmp_path):
    def entries():
        return [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: FlowCache(DIS()).between(*video.frames[:2]), range(4)))
    assert all(np.array_equal(result, results[0]) for result in results)
    FlowCache(DIS()).between(*(shutil.copy(frame, tmp_path) for frame in video.frames[:2]))
    (entry,) = entries()
    entry.write_bytes(entry.read_bytes()[:200])
    np.testing.assert_array_equal(FlowCache(DIS()).between(*video.frames[:2]), results[0])
    FlowCache(DIS(iterations=5)).between(*video.frames[:2])
    assert len(entries()) == 2
    shutil.copy(video.frames[0], video.frames[1])
    assert abs(FlowCache(DIS()).between(*video.frames[:2])).max() < 0.01
    assert len(list((tmp_path / "data").rglob("*.*"))) == 3


def test_raft_runs_with_random_weights(video):
    flow = FlowCache(RAFT(iterations=1, pretrained=False)).between(*video.frames[:2])
    assert flow.shape == (128, 128, 2)
    assert np.isfinite(flow).all()


def test_flo_files_pair_by_name_and_the_last_repeats(video, tmp_path):
    (folder := tmp_path / "flow/clip").mkdir(parents=True)
    for name in (7, 8, 9):
        cv2.writeOpticalFlow(str(folder / f"{name}.flo"), np.full((6, 9, 2), name, np.float32))
    files = FlowFiles(str(folder.parent))
    assert [files.around(video, t, 1)[0][0, 0, 0] for t in range(3)] == [8, 9, 9]
    with pytest.raises(ZvosError, match=r"flow\.backward=DIR"):
        files.around(video, 1, 2)
    (folder / "8.flo").write_bytes((folder / "8.flo").read_bytes()[:-4])
    with pytest.raises(ZvosError, match=r"8\.flo"):
        files.around(video, 0, 1)
    (folder / "9.flo").unlink()
    with pytest.raises(ZvosError, match=r"No flow for .*9\.png"):
        files.around(video, 1, 1)


def test_a_packs_colour_images_are_decoded(video, tmp_path):
    picture = flow_to_image(torch.tensor([3.0, -4.0])[:, None, None].expand(2, 32, 48)).permute(1, 2, 0).numpy()
    (tmp_path / "data/JPEGFlows/clip").mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "data/JPEGFlows/clip/8.jpg"), picture[..., ::-1])
    vector = FlowFiles().around(video, 0, 1)[0][16, 24]
    np.testing.assert_allclose(vector / np.linalg.norm(vector), (0.6, -0.8), atol=0.03)
