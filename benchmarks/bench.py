"""`make bench DAVIS=DIR`: times zvos on real frames, and prints a Markdown table. Run it on an idle Linux machine."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import cv2

from zvos.data.sets import open_set
from zvos.hardware import cores, pick_device

SIZES = {"240p": (426, 240), "480p": (854, 480), "1080p": (1920, 1080)}
LENGTHS = {"fast": (40, 200, 1000, 10000), "balanced": (20, 100, 400), "best": (8, 20, 100, 400)}  # frames


def measure(function: str, *arguments: object) -> tuple[float, float]:
    """Seconds, and the peak resident memory in MB, of one of `rows.py`'s functions."""
    command = [sys.executable, str(Path(__file__).with_name("rows.py")), function, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{function} failed")
    return float(output.split()[-1]), usage.ru_maxrss / 1024


def rows(davis: Path, scratch: Path) -> Iterator[tuple[str, object]]:
    """Each row's name, and a function that prepares its input and gives the arguments of `measure`."""
    videos = open_set("davis16", davis).test
    frames = [frame for video in videos for frame in video.frames]
    on_cpu = pick_device() == "cpu"

    @cache
    def clip(size: str, count: int) -> Path:
        """Validation frames in order, cuts included, resized from 480p."""
        (folder := scratch / f"{size}-{count}").mkdir()
        for n in range(count):
            path, frame = folder / f"{n:05d}.jpg", frames[n % len(frames)]
            if size == "480p":
                path.symlink_to(frame)
            else:
                cv2.imwrite(str(path), cv2.resize(cv2.imread(frame), SIZES[size]))
        return folder

    @cache
    def weights(experiment: str) -> Path:
        measure("checkpoint", experiment, davis, scratch / f"{experiment}.ckpt")
        return scratch / f"{experiment}.ckpt"

    @cache
    def warmed(model: str) -> str:
        """The first run of a model downloads and converts it, which is timed apart."""
        measure("command", 1, 1, "segment", clip("240p", 2), "-o", "out", "--model", model)
        return model

    def segmenting(model: str, size: str, count: int, way: str) -> tuple:
        if way == "command":
            return "command", count, 1, "segment", clip(size, count), "-o", "out", "--model", warmed(model)
        return "python_api", warmed(model), clip(size, count), "fp32" if "fp32" in way else "auto"

    def masks() -> Path:
        folders = [Path(video.frames[0]).parent for video in videos]
        measure("command", 1, 1, "segment", *folders, "-o", scratch / "val", "--model", "fast")
        (scratch / "masks").mkdir()
        for video in videos:
            (scratch / "val" / (video.name if len(videos) > 1 else "") / "masks").rename(scratch / "masks" / video.name)
        return scratch / "masks"

    for experiment, batch in (("matnet", 2), ("rtnet", 1)):
        for precision in ("auto", "fp32"):
            for runtime in ("openvino", "torch") if on_cpu else ("torch",):
                yield (
                    f"{experiment}, a mask, {runtime}, {precision}",
                    lambda e=experiment, r=runtime, p=precision: ("network", weights(e), clip("480p", 40), r, p),
                )
        for precision, recompute in (("auto", False), ("auto", True), ("fp32", False)):
            step = (
                "training_step",
                experiment,
                davis,
                precision,
                f"train.batch_size={batch}",
                f"backbone.recompute={recompute}",
            )
            yield f"{experiment}, a training step, {precision}{', recompute' * recompute}", lambda step=step: step
    for extent in ("whole", "band"):
        yield f"crf, a frame, {extent}", lambda extent=extent: ("crf", clip("480p", 200), extent)
    yield "score, val, whole process", lambda: ("command", 1, 5, "score", masks(), davis)
    yield "loading, a sample", lambda: ("loading", davis)
    yield "help", lambda: ("command", 1, 9, "--help")
    for model, (short, usual, *long) in LENGTHS.items():
        cases = [(size, usual) for size in SIZES] + [("480p", short)]
        for way, size, count in [(w, *c) for c in cases for w in ("command", "python")] + [
            ("python, fp32", "480p", short),
            *(("command", "480p", count) for count in long),
        ]:
            yield f"segment, {model}, {size}, {count} frames, {way}", partial(segmenting, model, size, count, way)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("davis", type=Path, help="DAVIS-16, or a part of it with train and val sequences")
    parser.add_argument("--only", default="", help="a regular expression for the rows to run")
    args = parser.parse_args()
    unit = measure("yardstick")[0]
    print(f"{cores()} cores, device {pick_device()}; one yardstick is {1000 * unit:.0f} ms\n")
    print("| Work | ms | Yardsticks | Peak MB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, prepare in rows(args.davis.resolve(), Path(scratch)):
            if re.search(args.only, name):
                seconds, memory = measure(*prepare())
                print(f"| {name} | {1000 * seconds:.1f} | {seconds / unit:.3f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
