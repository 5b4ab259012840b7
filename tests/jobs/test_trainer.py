"""Hydra's groups, and the Trainer's arguments."""

import signal

import pytest
import torch
from runs import SCENES, logged, read, same_weights, train_mine
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from zvos.checkpoint import read_weights
from zvos.errors import ZvosError

JOB = [*SCENES, "name=job"]
INTERRUPT = ["+callbacks.interrupt._target_=mine.Interrupt", "train.epoch_steps=3", "train.epochs=3"]


@pytest.mark.parametrize(
    ("argument", "trained", "validated"),
    [
        ("+trainer.max_epochs=3", [2, 4, 6], [2, 4, 6]),
        ("+trainer.limit_val_batches=0", [2, 4], []),
        ("+trainer.limit_train_batches=1", [1, 2], [1, 2]),
        ("+trainer.val_check_interval=1", [2, 4], [1, 2, 3, 4]),
        ("trainer.max_steps=3", [2, 3], [2, 3]),
        ("trainer.accumulate_grad_batches=2", [2, 4], [2, 4]),
    ],
)
def test_the_trainers_arguments_are_honoured(project, argument, trained, validated):
    train_mine(project, *JOB, argument, "score_on=null")
    assert [list(logged(project / "runs/job", name)) for name in ("loss/total", "dev/JF")] == [trained, validated]


def test_clipping_by_value_is_not_clipping_by_norm(project):
    step = ["optimizer=sgd", "optimizer.schedule=constant", "optimizer.weight_decay=0", "trainer.max_steps=1", *SCENES]
    train_mine(project, *step, "optimizer.lr=1e-20", "name=start")
    train_mine(project, *step, "optimizer.lr=1", "trainer.gradient_clip_val=1e-4", "name=norm")
    by_value = ["trainer.gradient_clip_val=1e-4", "+trainer.gradient_clip_algorithm=value"]
    train_mine(project, *step, "optimizer.lr=1", *by_value, "name=value")
    start, norm, value = (
        torch.cat([x.flatten() for x in read_weights(project / f"runs/{name}/model.ckpt").values()])
        for name in ("start", "norm", "value")
    )
    assert float((norm - start).norm()) == pytest.approx(1e-4, rel=0.01)
    assert float((value - start).abs().max()) == pytest.approx(1e-4, rel=0.01)
    assert (value - start).norm() > 5e-4


def test_callbacks_and_several_loggers(project):
    chosen = ["callbacks=[early_stopping,lr_monitor]", "logger=[csv,tensorboard]", "train.epochs=9"]
    train_mine(project, *JOB, *chosen, "callbacks.early_stopping.patience=1", "callbacks.early_stopping.min_delta=100")
    assert list(logged(project / "runs/job", "dev/JF")) == [2, 4]
    assert read(project / "runs/job/job.json")["status"] == "finished"
    events = EventAccumulator(str(project / "runs/job/tracking/main/version_0")).Reload()
    assert {"loss/total", "dev/JF"} <= set(events.Tags()["scalars"])
    assert [image.step for image in events.Images("attention/dev-00, frame 2")] == [2, 4]
    with pytest.raises(ZvosError, match="no development videos"):
        train_mine(project, *SCENES, "callbacks=early_stopping", "train.use_dev=true")


def test_weight_averaging_gives_the_average(project):
    steady = [*SCENES, "optimizer.schedule=constant", "train.keep=last", "score_on=null"]
    for steps in (1, 2):
        train_mine(project, *steady, f"trainer.max_steps={steps}", f"name={steps}")
    averaging = ["callbacks=weight_averaging", "callbacks.weight_averaging.decay=0.75"]
    train_mine(project, *steady, "trainer.max_steps=2", *averaging, "name=mean")
    first, second, mean = (read_weights(project / f"runs/{name}/model.ckpt") for name in (1, 2, "mean"))
    torch.testing.assert_close(mean, {key: 0.75 * first[key] + 0.25 * second[key] for key in first})


@pytest.mark.parametrize("mode", ["fast_dev_run", "overfit", "anomaly", "profiler"])
def test_debugging_starts_anew_each_time(project, mode):
    for _ in range(2 if mode == "fast_dev_run" else 1):
        train_mine(project, *SCENES, f"debug={mode}", *(["train.epochs=5"] if mode == "overfit" else []))
    jobs = list(project.glob("runs/debug-*"))
    assert [(job / "model.ckpt").exists() for job in jobs] == [True] * (2 if mode == "fast_dev_run" else 1)
    assert any(jobs[0].rglob("fit-profile.txt")) == (mode == "profiler")


def test_a_search_finds_its_best_trial_and_does_not_repeat_it(project):
    search = ["-m", "search=optuna", "hydra.sweeper.n_trials=3", "model.width=2,8", *JOB]
    for _ in range(2):
        train_mine(project, *search)
    jobs = [project / "runs/job" / name for name in read(project / "runs/job/sweep.json")["jobs"]]
    assert [len(list(job.glob("logs/main/*"))) for job in jobs] == [1, 1, 1]
    best = max(max(logged(job, "dev/JF").values()) for job in jobs)
    found = (project / "runs/job/optimization_results.yaml").read_text().partition("best_value: ")[2]
    assert float(found) == pytest.approx(best, abs=1e-4)
    assert {read(job / "scores.json")["split"] for job in jobs} == {"dev"}


@pytest.mark.parametrize(("name", "step", "extra"), [("SIGTERM", 3, "train.workers=1"), ("SIGINT", 2, "seed=0")])
def test_a_signal_saves_that_step_and_ends_the_sweep(project, name, step, extra):
    """Within an epoch, and at its last step. The network has dropout."""
    sweep = ["-m", *SCENES, *INTERRUPT, "model.width=4,2", extra]
    (project / "signal").write_text(f"{name} {step}")
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit) as stop:
        train_mine(project, *sweep, "name=job")
    job = project / "runs/job/model.width=4,seed=0"
    assert (stop.value.code, read(job / "job.json")["status"]) == (128 + getattr(signal, name), "stopped")
    assert torch.load(job / "checkpoints/main/last.ckpt")["global_step"] == step + 1
    assert signal.getsignal(signal.SIGTERM) == handler
    train_mine(project, *sweep, "name=job")
    train_mine(project, *SCENES, *INTERRUPT, "name=whole")
    assert same_weights(job / "model.ckpt", project / "runs/whole/model.ckpt")
    assert logged(job, "dev/JF") == logged(project / "runs/whole", "dev/JF")


def test_under_submitit_the_step_is_saved_before_the_job_is_requeued(project, monkeypatch):
    last, requeued = project / "runs/job/checkpoints/main/last.ckpt", []
    monkeypatch.setenv("SUBMITIT_EXECUTOR", "slurm")
    previous = signal.signal(signal.SIGUSR2, lambda *_: requeued.append(torch.load(last)["global_step"]))
    (project / "signal").write_text("SIGUSR2 0")
    try:
        with pytest.raises(SystemExit):
            train_mine(project, *JOB, *INTERRUPT)
    finally:
        signal.signal(signal.SIGUSR2, previous)
    assert requeued == [1]


def test_a_slurm_allocation_without_srun_runs_and_too_many_tasks_are_refused(project, monkeypatch):
    for name, value in {"SLURM_NTASKS": "4", "SLURM_PROCID": "0", "SLURM_JOB_ID": "7"}.items():
        monkeypatch.setenv(name, value)
    train_mine(project, *JOB)
    assert read(project / "runs/job/job.json")["status"] == "finished"
    monkeypatch.setenv("SLURM_STEP_ID", "0")
    with pytest.raises(ZvosError, match="4 tasks were started, but the trainer has 1"):
        train_mine(project, *SCENES, "name=other")
