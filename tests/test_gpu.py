"""What differs on a GPU. Everything here skips without one."""

import numpy as np
import pytest
import torch
from runs import SCENES, SMALL, needs_gpu, read, zvos
from torch.utils.data import default_collate

from zvos import load
from zvos.data.augment import Augmentation, Sample
from zvos.data.generated import render
from zvos.flow.estimators import RAFT

pytestmark = needs_gpu


@pytest.mark.parametrize("model", ["matnet", "rtnet", "scout"])
@pytest.mark.parametrize("precision", ["auto", "16-mixed"])
def test_trains_on_the_gpu_and_predicts_as_on_the_cpu(tmp_path, model, precision):
    trainer = ["trainer=gpu", "trainer.max_steps=8", f"trainer.precision={precision}"]
    zvos(tmp_path, "train", *SCENES, *SMALL, f"model={model}", *trainer, "name=job")
    assert read(tmp_path / "runs/job/scores.json")["device"] == torch.cuda.get_device_name()
    frames = [frame for frame, _ in render((9,), 5, 64, 96)]
    gpu, cpu = load(tmp_path / "runs/job"), load(tmp_path / "runs/job", device="cpu", precision="fp32")
    assert gpu.device == "cuda"
    assert np.abs(np.stack(list(gpu.probabilities(frames))) - np.stack(list(cpu.probabilities(frames)))).mean() < 0.01


def test_augmentation_is_the_same_on_the_device():
    augmentation, rng = Augmentation(rotate=10, scale=(0.8, 1.3), color=0.4), np.random.default_rng(0)
    pictures = torch.from_numpy(rng.integers(256, size=(2, 4, 40, 60), dtype=np.uint8))
    sample = default_collate([Sample(pictures, torch.randn(2, 4, 20, 30), *augmentation.draw(rng, 2, 1.5))])
    moved = augmentation.apply(Sample(*(x.cuda() for x in sample)))
    for expected, actual in zip(augmentation.apply(sample)[:3], moved[:3], strict=True):
        torch.testing.assert_close(actual.cpu(), expected, atol=1e-3, rtol=1e-3)


def test_raft_runs_on_the_gpu():
    torch.cuda.reset_peak_memory_stats()
    raft, before = RAFT(iterations=2, pretrained=False), torch.cuda.memory_allocated()
    flow = raft(*(raft.prepare(frame) for frame, _ in render((9,), 2, 128, 224)))
    assert flow.shape == (128, 224, 2)
    assert np.isfinite(flow).all()
    assert torch.cuda.max_memory_allocated() > before
