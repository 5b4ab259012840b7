"""`make bench DAVIS=DIR`: times zvos on real frames, and prints a Markdown table. Run it on an idle Linux machine."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from pathlib import Path

import cv2
import presentation

from zvos.data.sets import open_set
from zvos.hardware import cores, pick_device
from zvos.images import read_frame
from zvos.video.source_frame import SourceFrame
from zvos.video.writer import video_writer

SIZES = {"240p": (426, 240), "480p": (854, 480), "1080p": (1920, 1080), "4K": (3840, 2160)}
LENGTHS = {"fast": (20, 200, 1000, 10000), "balanced": (20, 100, 400), "best": (8, 20, 100, 400)}  # frames
OUTPUTS = {
    "masks": (),
    "probabilities": ("--probabilities",),
    "cutouts": ("--cutouts",),
    "overlay": ("--overlay",),
    "webm": ("--transparent", "webm"),
    "mov": ("--transparent", "mov"),
}
Result = tuple[float, float]  # seconds, and the peak resident memory in MB


@dataclass(frozen=True)
class Checkout:
    """A tree of zvos, run by this interpreter with its own `rows.py`, cache and scratch folder."""

    root: Path
    scratch: Path

    def start(self, *arguments: object, cache: Path | None = None) -> subprocess.Popen:
        environment = {"PYTHONPATH": str(self.root / "src"), "ZVOS_CACHE": str(cache or self.scratch / "cache")}
        command = [sys.executable, *map(str, arguments)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment)

    def measure(self, function: str, *arguments: object) -> Result:
        """One of `rows.py`'s functions."""
        output, memory = finish(self.start(self.root / "benchmarks/rows.py", function, *arguments))
        return float(output.split()[-1]), memory

    def first_mask(self, model: str, clip: Path) -> Result:
        """From the start of the command, with nothing cached but the hub's downloads."""
        with tempfile.TemporaryDirectory() as folder:
            out, started = Path(folder, "out"), time.perf_counter()
            process = self.start("-m", "zvos", "segment", clip, "-o", out, "--model", model, cache=Path(folder, "new"))
            while not any(out.glob("masks/[!.]*.png")):
                if os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                    break
                time.sleep(0.02)
            return time.perf_counter() - started, finish(process)[1]


def finish(process: subprocess.Popen) -> tuple[str, float]:
    """A process's output and peak memory."""
    with process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return output, usage.ru_maxrss / 1024


def rows(davis: Path, scratch: Path) -> Iterator[tuple[str, Callable[[Checkout], Result]]]:
    """Each row's name, and the function that times it."""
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
    def film(size: str, count: int) -> Path:
        """The same as an H.264 file."""
        path = scratch / f"{size}-{count}.mp4"
        images = [SourceFrame(file.stem, read_frame(file)) for file in sorted(clip("480p", count).iterdir())]
        enlarged = (SourceFrame(frame.name, cv2.resize(frame.image, SIZES[size])) for frame in images)
        with video_writer(path, first := next(enlarged)) as add:
            for frame in chain([first], enlarged):
                add(frame)
        return path

    @cache
    def weights(tree: Checkout, experiment: str) -> Path:
        tree.measure("checkpoint", experiment, davis, tree.scratch / f"{experiment}.ckpt")
        return tree.scratch / f"{experiment}.ckpt"

    @cache
    def warmed(tree: Checkout, model: str) -> str:
        """A model's first run may download and convert it."""
        tree.measure("command", 1, 1, "segment", clip("240p", 2), "-o", "out", "--model", model)
        return model

    def segmenting(model: str, size: str, count: int, way: str, tree: Checkout) -> Result:
        if way.startswith("python"):
            return tree.measure(
                "python_api", warmed(tree, model), clip(size, count), "fp32" if "fp32" in way else "auto"
            )
        given = [clip(size, count)] if way == "command" else [film(size, count), *OUTPUTS[way]]
        return tree.measure("command", count, 1, "segment", *given, "-o", "out", "--model", warmed(tree, model))

    def scoring(tree: Checkout) -> Result:
        folders, out, masks = [Path(v.frames[0]).parent for v in videos], tree.scratch / "val", tree.scratch / "masks"
        tree.measure("command", 1, 1, "segment", *folders, "-o", out, "--model", "fast")
        masks.mkdir()
        for video in videos:
            (out / (video.name if len(videos) > 1 else "") / "masks").rename(masks / video.name)
        return tree.measure("command", 1, 5, "score", masks, davis)

    def network(experiment: str, runtime: str, precision: str, tree: Checkout) -> Result:
        return tree.measure("network", weights(tree, experiment), clip("480p", 40), runtime, precision)

    for experiment, batch in (("matnet", 2), ("rtnet", 1)):
        for precision in ("auto", "fp32"):
            for runtime in ("openvino", "torch") if on_cpu else ("torch",):
                yield f"{experiment}, a mask, {runtime}, {precision}", partial(network, experiment, runtime, precision)
        for precision, recompute in (("auto", False), ("auto", True), ("fp32", False)):
            step = experiment, davis, precision, f"train.batch_size={batch}", f"backbone.recompute={recompute}"
            name = f"{experiment}, a training step, {precision}{', recompute' if recompute else ''}"
            yield name, lambda tree, step=step: tree.measure("training_step", *step)
    for extent in ("whole", "band"):
        yield f"crf, a frame, {extent}", lambda tree, extent=extent: tree.measure("crf", clip("480p", 200), extent)
    yield "score, val, whole process", scoring
    yield "loading, a sample", lambda tree: tree.measure("loading", davis)
    yield "help", lambda tree: tree.measure("command", 1, 9, "--help")
    for model, (short, usual, *long) in LENGTHS.items():
        yield f"first mask, {model}", lambda tree, m=model, n=short: tree.first_mask(warmed(tree, m), clip("480p", n))
        cases = [(size, usual) for size in SIZES] + [("480p", short)]
        for way, size, count in [(w, *c) for c in cases for w in ("command", "python")] + [
            ("python, fp32", "480p", short),
            *(("command", "480p", count) for count in long),
        ]:
            yield f"segment, {model}, {size}, {count} frames, {way}", partial(segmenting, model, size, count, way)
    for model in ("matnet", "rtnet"):
        yield f"segment, {model}, 480p, 100 frames, command", partial(segmenting, model, "480p", 100, "command")
    for size in ("1080p", "4K"):
        for output in OUTPUTS:
            yield f"video, fast, {size}, 48 frames, {output}", partial(segmenting, "fast", size, 48, output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("davis", type=Path, help="DAVIS-16, or a part of it with train and val sequences")
    parser.add_argument("--only", default="", help="a regular expression for the rows to run")
    parser.add_argument("--beside", default="", help="another checkout, which runs each row right after this one")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ours = Checkout(Path(__file__).resolve().parents[1], Path(tempfile.mkdtemp(dir=scratch)))
        theirs = Checkout(Path(args.beside).resolve(), Path(tempfile.mkdtemp(dir=scratch))) if args.beside else None
        if theirs and not (theirs.root / "src/zvos").is_dir():
            parser.error(f"{args.beside} is not a checkout of zvos")
        unit = ours.measure("yardstick")[0]
        print(f"{cores()} cores, device {pick_device()}; one yardstick is {1000 * unit:.0f} ms\n")
        columns = ["ms", "Yardsticks", "Peak MB", *(["Beside, ms", "Beside, MB"] if theirs else [])]
        print(f"| Work | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
        for name, row in rows(args.davis.resolve(), Path(scratch)):
            if re.search(args.only, name):
                seconds, memory = row(ours)
                cells = [f"{1000 * seconds:.1f}", f"{seconds / unit:.3f}", f"{memory:.0f}"]
                if theirs:
                    try:
                        seconds, memory = row(theirs)
                        cells += [f"{1000 * seconds:.1f}", f"{memory:.0f}"]
                    except subprocess.CalledProcessError:  # it may lack an option
                        cells += ["failed", ""]
                print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if models := [model for model in LENGTHS if re.search(args.only, f"presentation, {model}")]:
        print()
        presentation.print_table(args.davis, models)


if __name__ == "__main__":
    main()
