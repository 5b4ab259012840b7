"""The tasks and data modules under a plain Trainer."""

import layouts
import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from torch import nn

import zvos
from zvos.data.generated import generate, render
from zvos.errors import ZvosError
from zvos.tasks.batch_norm import TimmSync

FRAMES = [frame for frame, _ in render((3,), 3, 64, 96)]
pytestmark = pytest.mark.filterwarnings("ignore")


class Pointwise(nn.Module):
    directions = 1

    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, width, 1), nn.BatchNorm2d(width), nn.Conv2d(width, 1, 1))

    def forward(self, frames, flow):
        return self.layers(frames.view(-1, *frames.shape[2:])).unflatten(0, frames.shape[:2])


class Seen(lightning.Callback):
    def __init__(self):
        self.batches = []

    def on_train_batch_start(self, trainer, task, batch, index):
        self.batches.append(float(batch.frames.sum()))


def scenes(**options):
    data = generate(train=3, dev=1, test=3, frames=4, height=64, width=96)
    return zvos.VideoData(data, 2, size=(64, 96), **{"epoch_steps": 2} | options)


def trainer(folder, **options):
    return lightning.Trainer(default_root_dir=folder, accelerator="cpu", enable_progress_bar=False, **options)


def test_the_documented_script(tmp_path):
    layouts.davis16(tmp_path / "DAVIS")
    data = zvos.DAVIS16(tmp_path / "DAVIS", batch_size=8)
    task, fitter = zvos.MATNetTask(backbone="tiny", mat_layers=3), trainer(tmp_path, max_epochs=2)
    fitter.fit(task, data)
    assert fitter.global_step == 4  # twelve labelled frames
    loaded = zvos.MATNetTask.load_from_checkpoint(fitter.checkpoint_callback.best_model_path)
    assert (loaded.hparams.mat_layers, loaded.network.mat["3"].depth) == (3, 3)
    assert fitter.test(loaded, data, verbose=False) == fitter.test(task, data, verbose=False)
    assert {"test/J", "test/F", "test/JF"} <= fitter.callback_metrics.keys()
    segmenter = zvos.load(fitter.checkpoint_callback.best_model_path)
    assert [mask.shape for mask in segmenter.segment(FRAMES)] == [(64, 96)] * 3
    with pytest.raises(ZvosError, match="cannot train MATNet"):
        zvos.RTNetTask.load_from_checkpoint(fitter.checkpoint_callback.best_model_path)


def test_batches_without_a_trainer_are_new_in_every_epoch():
    data = scenes()
    data.setup("fit")
    loader = data.train_dataloader()
    first, second = list(loader), list(loader)
    assert [tuple(x.shape) for x in first[0][:3]] == [(2, 1, 3, 64, 96), (2, 1, 4, 32, 48), (2, 1, 1, 64, 96)]
    assert len({float(batch.frames.sum()) for batch in first + second}) == 4
    assert [len(data.val_dataloader()), len(data.test_dataloader())] == [1, 3]


@pytest.mark.parametrize("workers", [0, 1])
def test_max_steps_and_resuming_never_replay_an_epoch(tmp_path, workers):
    whole, resumed = Seen(), Seen()
    trainer(tmp_path, max_steps=6, callbacks=whole).fit(zvos.Task(Pointwise(2)), scenes())
    assert len(set(whole.batches)) == 6
    (first := trainer(tmp_path, max_epochs=1)).fit(zvos.Task(Pointwise(2)), scenes())
    again = trainer(tmp_path, max_epochs=3, callbacks=resumed)
    again.fit(zvos.Task(Pointwise(2)), scenes(num_workers=workers), ckpt_path=first.checkpoint_callback.best_model_path)
    assert resumed.batches == whole.batches[2:]


def test_a_module_built_by_hand_learns_is_monitored_and_loads_only_when_trusted(tmp_path):
    torch.manual_seed(0)
    best = ModelCheckpoint(monitor="dev/JF", mode="max")
    task = zvos.Task(Pointwise(5), nn.BCEWithLogitsLoss(), lr=0.05)
    fitter = trainer(tmp_path, max_epochs=2, callbacks=[best, EarlyStopping("loss/total")])
    fitter.fit(task, scenes(epoch_steps=15))
    assert fitter.callback_metrics["loss/own"] < 0.3
    with pytest.raises(ZvosError, match=r"a pickled .*Pointwise.*--trust-code"):
        zvos.load(best.best_model_path)
    path = tmp_path / "last.ckpt"
    fitter.save_checkpoint(path)
    expected = task.eval()(torch.from_numpy(FRAMES[0]).permute(2, 0, 1)[None, None] / 255, torch.zeros(1, 1, 2, 1, 1))
    found = next(zvos.load(path, trust_code=True, precision="fp32").probabilities(FRAMES))
    np.testing.assert_allclose(found, expected.mask.sigmoid().detach()[0, 0, 0], atol=1e-4)
    with pytest.raises(ZvosError, match="give it again"):
        trainer(tmp_path, max_steps=1).fit(zvos.Task.load_from_checkpoint(path, trust_code=True), scenes())


def test_a_shipped_model_loads_as_a_task_and_keeps_its_output_when_synchronised(tmp_path):
    task = zvos.ScoutTask.load_from_checkpoint("fast").eval()
    frames, flow = torch.rand(1, 2, 3, 64, 96), torch.randn(1, 2, 4, 16, 24)
    before = task(frames, flow).mask
    task.trainer = trainer(tmp_path, strategy="ddp", sync_batchnorm=True)
    task.setup("fit")
    plugin = task.trainer.strategy._layer_sync
    assert isinstance(plugin, TimmSync)
    converted = plugin.apply(task).eval()
    assert not any(isinstance(module, nn.BatchNorm2d) for module in converted.modules())
    torch.testing.assert_close(converted(frames, flow).mask, before)
    torch.testing.assert_close(plugin.revert(converted)(frames, flow).mask, before)


def test_half_precision_with_a_loss_scale_and_clipping(tmp_path):
    """The CPU stands in for a GPU without bf16."""
    scaler = torch.amp.GradScaler("cpu", init_scale=64)
    plugin = lightning.pytorch.plugins.MixedPrecision("16-mixed", "cpu", scaler)
    task, norms = zvos.MATNetTask("tiny", width=8), []
    step = task.optimizer_step

    def watched(*arguments):
        step(*arguments)
        norms.append(float(nn.utils.get_total_norm([p.grad for p in task.parameters()])))

    task.optimizer_step = watched
    fitter = trainer(tmp_path, max_steps=1, plugins=plugin, gradient_clip_val=0.01, limit_val_batches=0)
    fitter.fit(task, scenes())
    assert norms == [pytest.approx(0.01, rel=1e-3)]
    assert scaler.get_scale() == 64  # no gradient overflowed
