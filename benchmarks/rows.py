"""The work that is timed. Each function runs in a process of its own, and returns seconds for one unit of work."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from zvos.hardware import keep_freed_memory, pick_device
from zvos.images import read_frame


def median_time(work: Callable[[], object], repeats: int = 3) -> float:
    work()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def yardstick() -> float:
    """One fp32 forward pass of ResNet-101 at 473x473 on the CPU, as torch runs it by default."""
    import torch
    import torchvision

    model, x = torchvision.models.resnet101().eval(), torch.randn(1, 3, 473, 473)
    with torch.no_grad():
        return median_time(lambda: model(x), 9)


def _recipe(experiment: str, davis: str, *overrides: str):
    """A paper's full-size task and data, with random weights, which time the same as trained ones."""
    from zvos.cli.hydra_app import Command, quoted
    from zvos.cli.resolve import resolve
    from zvos.jobs.job import Job, Sets
    from zvos.networks import build_network

    keep_freed_memory()
    given = [
        f"experiment={experiment}",
        f"data.root={quoted(davis)}",
        "backbone.pretrained=false",
        "flow=dis",
        *overrides,
    ]
    command = Command("train", [])
    job = Job(resolve(command, command.compose(given), given), Sets())
    stage = job.stages[-1]
    task, data = stage.task(build_network(**stage.network_spec), []), stage.data(job.data, {}, None)
    return task, data.samples(task.feed), data.batch_size


def checkpoint(experiment: str, davis: str, path: str) -> float:
    import torch

    task = _recipe(experiment, davis)[0]
    torch.save({"state_dict": task.state_dict(), "zvos": task.blueprint().plain()}, path)
    return 0


def network(path: str, clip: str, runtime: str, precision: str) -> float:
    """A mask from prepared frames and flow: the network alone, as the authors' code was timed."""
    import zvos
    from zvos.inference.predictor import from_stream

    keep_freed_memory()
    model = zvos.load(path, runtime=runtime, precision=precision)
    frames = map(read_frame, sorted(Path(clip).iterdir())[: 4 if model.device == "cpu" else 40])
    ready = [p() for p in from_stream(frames, model.blueprint.inputs, model.estimator, model.blueprint.directions)]
    predictor = model.predictor(len(ready))
    return median_time(lambda: list(predictor([lambda p=p: p for p in ready])), 2) / len(ready)


def training_step(experiment: str, davis: str, precision: str, *overrides: str) -> float:
    """Forward, loss, backward and optimiser."""
    import torch
    from torch.utils.data import default_collate

    from zvos.hardware import has_bf16

    (task, samples, size), device = _recipe(experiment, davis, "augment.sizes=[]", *overrides), pick_device()
    sample = default_collate([samples[n] for n in range(size)])
    batch = samples.augmentation.apply(type(sample)(*(x.to(device) for x in sample)))
    optimizer = task.optimization.optimizer(task.to(device).network)

    def step() -> None:
        with torch.autocast(device, torch.bfloat16, enabled=precision == "auto" and has_bf16(device)):
            prediction = task.network(batch.frames, batch.flow)
        loss = sum(task.loss(prediction, batch).values())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()

    return median_time(step, 3 if device == "cpu" else 10)


def loading(davis: str) -> float:
    """One of MATNet's samples, loaded and augmented on one core, with the flow cache warm."""
    import cv2
    import torch
    from torch.utils.data import default_collate

    samples = _recipe("matnet", davis, "backbone=tiny")[1]
    torch.set_num_threads(1)
    cv2.setNumThreads(0)

    def epoch() -> None:
        for n in range(0, 100, 2):
            samples.augmentation.apply(default_collate([samples[n], samples[n + 1]]))

    return median_time(epoch) / 100


def crf(clip: str, whole: str) -> float:
    """One frame, on the logits of `fast`."""
    import zvos
    from zvos.inference.sources import open_source
    from zvos.refine import make_refiner

    pairs = [(frame.image, logits) for frame, logits in zvos.load("fast").run(open_source(clip), pixels=True)][::12]
    refiner = make_refiner("crf", **({"band": None} if whole == "whole" else {}))
    return median_time(lambda: list(refiner(pairs)), 1) / len(pairs)


def python_api(model: str, clip: str, precision: str = "auto") -> float:
    """One mask of `segmenter.segment`, once the model is loaded."""
    import zvos

    segmenter = zvos.load(model, precision=precision)
    list(segmenter.segment(np.zeros((2, 64, 128, 3), np.uint8)))
    started = time.perf_counter()
    count = sum(1 for _ in segmenter.segment(clip))
    return (time.perf_counter() - started) / count


def command(units: str, repeats: str, *arguments: str) -> float:
    """A whole `zvos` process, start-up included, over the number of `units` in it."""
    times = []
    for _ in range(int(repeats)):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "zvos", *arguments], check=True, stdout=subprocess.DEVNULL, cwd=folder
            )
            times.append(time.perf_counter() - started)
    return statistics.median(times) / int(units)


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
