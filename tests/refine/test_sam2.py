import os
import socket
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch

from zvos import hub
from zvos.errors import ZvosError
from zvos.refine import make_refiner, sam2, to_mask
from zvos.refine.evidence import iou

SIZE = 256


@pytest.fixture(scope="module")
def folder():
    try:
        return hub.fetch(sam2.MODEL)
    except ZvosError as error:
        pytest.skip(str(error))


def scene(t):
    """Two red discs that cross a textured ground, and their mask."""
    ground = cv2.resize(np.random.default_rng(0).integers(60, 140, (12, 16, 3), np.uint8), (SIZE, SIZE))
    y, x = np.mgrid[:SIZE, :SIZE]
    mask = (np.hypot(x - 70 - 6 * t, y - 70) < 36) | (np.hypot(x - 190 + 6 * t, y - 180) < 30)
    return np.where(mask[..., None], np.uint8([230, 40, 30]), ground), mask


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_it_mends_the_networks_mistakes(folder, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    frames, masks = zip(*map(scene, range(5)), strict=True)
    network = [np.where(mask[2::4, 2::4], 5, -5).astype(np.float32) for mask in masks]
    network[0][48:, :16] = 5
    network[4][:] = -2
    refined = make_refiner("sam2", device, size=SIZE)(zip(frames, network, strict=True))
    assert min(iou(to_mask(logits, mask.shape), mask) for logits, mask in zip(refined, masks, strict=True)) > 0.9


def test_with_whole_memories_it_matches_transformers_own_tracking(folder, monkeypatch):
    from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel

    monkeypatch.setattr(sam2, "HINT", 0.0)
    config = Sam2VideoConfig.from_pretrained(folder)
    config.image_size = config.prompt_encoder_config.image_size = SIZE
    config.memory_attention_rope_feat_sizes = [SIZE // 16] * 2
    config.vision_config.backbone_feature_sizes = [[SIZE // stride] * 2 for stride in (4, 8, 16)]
    reference = Sam2VideoModel.from_pretrained(folder, config=config, dtype=torch.float32).eval()
    frames, masks = zip(*map(scene, range(3)), strict=True)
    video = torch.from_numpy((np.stack(frames) / 255 - sam2.MEAN) / sam2.STD).float().permute(0, 3, 1, 2)
    session = Sam2VideoInferenceSession(video, SIZE, SIZE, dtype=torch.float32)
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, torch.from_numpy(masks[0]).float()[None, None])
    session.obj_with_new_inputs = [1]
    reference.config.max_object_pointers_in_encoder = 3  # the reference shortens it to the clip's length anyway
    expected = [reference(session, frame_idx=t).pred_masks[0, 0].numpy() for t in range(3)]

    tracker = sam2.Sam2Tracker(size=SIZE, precision="fp32", stride=1)
    tracker.model.config.max_object_pointers_in_encoder = 3
    network = np.where(masks[0], 1, -1).astype(np.float32)
    anchor, recent = tracker.prompt(tracker.encode(frames[0]), network), []
    for t in (1, 2):
        logits, memory = tracker.follow(tracker.encode(frames[t]), [(t, anchor)], recent, network)
        recent.insert(0, memory)
        np.testing.assert_allclose(logits, expected[t], atol=0.1)


def test_a_hub_out_of_reach_is_one_line(tmp_path):
    code = "from zvos.refine import make_refiner; make_refiner('sam2')"
    with socket.socket() as deaf:  # bound but not listening, so it refuses connections
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        env = os.environ | hub | {"no_proxy": "127.0.0.1"}
        run = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, timeout=60)
    assert run.stderr.splitlines()[-1].startswith(f"zvos.errors.ZvosError: Cannot download {sam2.MODEL}")
    assert "Retrying" not in run.stderr
