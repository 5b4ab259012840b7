"""`zvos segment`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def segment(
    inputs: Annotated[list[Path], Argument(help="Video files or folders of frames.", readable=False)],
    out: Annotated[Path, Option("--out", "-o", help="Gets masks/, or a folder for each of several inputs.")],
    model: Annotated[str, Option(help="fast, balanced, best, or a checkpoint.")] = "balanced",
    refine: Annotated[str | None, Option(help="none, crf or sam2. By default sam2 for best, else none.")] = None,
    overlay: Annotated[bool, Option("--overlay", help="Also write overlay.mp4.")] = False,
    probabilities: Annotated[bool, Option("--probabilities", help="Also write 8-bit probabilities.")] = False,
    cutouts: Annotated[bool, Option("--cutouts", help="Also write RGBA cut-outs.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier run's results.")] = False,
    flip: Annotated[bool, Option("--flip", help="Average with the mirrored frames.")] = False,
    device: Annotated[str, Option(help="auto, cpu, cuda, cuda:1...")] = "auto",
    precision: Annotated[str, Option(help="auto, bf16 or fp32.")] = "auto",
    runtime: Annotated[str, Option(help="auto, torch or openvino.")] = "auto",
) -> None:
    """Write a mask of the main object for every frame."""
    from tempfile import TemporaryDirectory

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    from zvos.hardware import keep_freed_memory
    from zvos.inference.outputs import Writer, plan_outputs, replace_results
    from zvos.inference.segmenter import Segmenter
    from zvos.inference.sources import open_source

    keep_freed_memory()
    sources = [open_source(path) for path in inputs]
    folders = plan_outputs(inputs, out, overwrite, remove=False)
    segmenter = Segmenter(model, refine=refine, device=device, precision=precision, runtime=runtime, flip=flip)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    console = Console(stderr=True)
    for number, source in enumerate(sources):
        with Progress(
            *columns, console=console, transient=True, refresh_per_second=2, disable=not console.is_terminal
        ) as bar:
            task, count = bar.add_task(source.name, total=source.count), 0
            results = segmenter.run(source, pixels=overlay or cutouts)
            folders[number].mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(prefix=".", dir=folders[number]) as staging:
                with Writer(Path(staging), probabilities, overlay, cutouts) as writer:
                    for count, (frame, logits) in enumerate(results, start=1):
                        writer.write(frame, logits)
                        bar.update(task, completed=count)
                replace_results(inputs[number], Path(staging), folders[number], overwrite)
        print(f"{source.name}: {count} masks in {folders[number] / 'masks'}")
