"""`zvos report` and `zvos dashboard`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def report(
    folder: Annotated[Path, Argument(help="A run's or a sweep's folder.")],
    baseline: Annotated[
        str | None, Option(help="The row to compare with. By default the grid's, else the first.")
    ] = None,
) -> None:
    """Write report.md, .tex, .csv and .html into the folder."""
    from zvos.analysis import tables
    from zvos.analysis.page import html
    from zvos.analysis.results import load_results
    from zvos.files import atomic

    results = load_results(folder, baseline)
    for suffix, write in {"md": tables.markdown, "tex": tables.latex, "csv": tables.csv, "html": html}.items():
        with atomic(folder / f"report.{suffix}") as partial:
            partial.write_text(write(results), encoding="utf-8")
    print(tables.markdown(results))
    print(f"Page: {(folder / 'report.html').resolve().as_uri()}")


def dashboard(
    entity: Annotated[str, Option(help="Your W&B user or team.")],
    project: Annotated[str, Option(help="The W&B project that the runs log to.")] = "zvos",
) -> None:
    """Create the W&B dashboard. This talks to the W&B service."""
    from zvos.analysis.dashboard import create

    print(create(entity, project))
