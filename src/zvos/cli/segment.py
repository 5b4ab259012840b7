"""`zvos segment`."""

import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from zvos.errors import ZvosError

if TYPE_CHECKING:
    from zvos.batch.running import Outcome
    from zvos.inference.sources import Source


def segment(
    inputs: Annotated[list[Path], Argument(help="Videos, folders of frames, or folders of either.", readable=False)],
    out: Annotated[Path, Option("--out", "-o", help="Gets masks/, or a folder for each of several inputs.")],
    model: Annotated[str, Option(help="fast, balanced, best, matnet, rtnet, or a checkpoint.")] = "balanced",
    refine: Annotated[str | None, Option(help="none, crf or sam2. By default sam2 for best, else none.")] = None,
    overlay: Annotated[bool, Option("--overlay", help="Also write overlay.mp4.")] = False,
    transparent: Annotated[
        list[str] | None, Option(help="Also write the object alone as a video with alpha: webm or mov.")
    ] = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Also write 8-bit probabilities.")] = False,
    cutouts: Annotated[bool, Option("--cutouts", help="Also write RGBA cut-outs.")] = False,
    start: Annotated[str | None, Option(help="Begin at seconds (90.5), a time (1:30.5) or a frame (120f).")] = None,
    end: Annotated[str | None, Option(help="Stop before this place, given as for --start.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace results that were made otherwise.")] = False,
    flip: Annotated[bool, Option("--flip", help="Average with the mirrored frames.")] = False,
    bars: Annotated[str, Option(help="crop or keep black and blurred bars. auto crops for shipped models.")] = "auto",
    captions: Annotated[
        str, Option(help="ignore or keep the motion of captions and logos. auto ignores it for shipped models.")
    ] = "auto",
    whole: Annotated[
        bool | None,
        Option(help="Add still parts and companions. By default for balanced and best.", show_default=False),
    ] = None,
    device: Annotated[str, Option(help="auto, cpu, cuda, cuda:1...")] = "auto",
    precision: Annotated[str, Option(help="auto, bf16 or fp32.")] = "auto",
    runtime: Annotated[str, Option(help="auto, torch or openvino.")] = "auto",
    trust_code: Annotated[bool, Option("--trust-code", help="Let a checkpoint import the code that it names.")] = False,
) -> None:
    """Write a mask of the main object for every frame. Run again, it does only what is missing."""
    from zvos.batch.outputs import Outputs
    from zvos.batch.running import Batch
    from zvos.batch.units import plan_units
    from zvos.hardware import keep_freed_memory
    from zvos.inference.segmenter import Segmenter
    from zvos.video.part import Part
    from zvos.video.source_frame import list_some

    keep_freed_memory()
    outputs = Outputs(probabilities, cutouts, overlay, tuple(dict.fromkeys(transparent or ())))
    part, units, failed = Part.parse(start, end), plan_units(inputs, out), []
    with _stoppable():
        segmenter = Segmenter(
            model,
            refine=refine,
            device=device,
            precision=precision,
            runtime=runtime,
            flip=flip,
            bars=bars,
            captions=captions,
            whole=whole,
            trust_code=trust_code,
        )
        for outcome in Batch(segmenter, outputs, part, overwrite, _with_progress).run(units, out):
            _tell(outcome)
            if outcome.error:
                if len(units) == 1:
                    raise ZvosError(outcome.error)
                print(f"zvos: {outcome.error}", file=sys.stderr)
                failed.append(str(outcome.unit.input))
    if failed:
        raise ZvosError(f"{len(failed)} of {len(units)} inputs failed: {list_some(failed)}")


def _tell(outcome: "Outcome") -> None:
    if outcome.masks:
        already = "already " if outcome.done_before else ""
        print(f"{outcome.unit.input}: {already}{outcome.masks} masks in {outcome.unit.folder / 'masks'}", flush=True)
    if outcome.edits:
        print(f"zvos: The earlier results that you had edited are now in {outcome.edits}", file=sys.stderr)


def _with_progress(results: Iterable[Any], source: "Source") -> Iterator[Any]:
    if not sys.stderr.isatty():
        yield from results
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as bar:
        task = bar.add_task(source.name, total=source.count)
        for result in results:
            yield result
            bar.advance(task)


@contextmanager
def _stoppable() -> Iterator[None]:
    """SIGTERM unwinds as Ctrl-C does, and either ends with a line and the shell's status for it."""
    stopped_by = signal.SIGINT

    def interrupt(*_: object) -> None:
        nonlocal stopped_by
        stopped_by = signal.SIGTERM
        raise KeyboardInterrupt

    on_main_thread = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, interrupt) if on_main_thread else None
    try:
        yield
    except KeyboardInterrupt:
        print("zvos: Stopped. The same command does what is missing.", file=sys.stderr)
        raise Exit(128 + stopped_by) from None
    finally:
        if on_main_thread:
            signal.signal(signal.SIGTERM, before)
