"""`zvos report` and `zvos dashboard`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from zvos.cli.output import write_utf8
from zvos.errors import ZvosError


def report(
    folder: Annotated[Path, Argument(help="A run's or a sweep's folder, or a folder of JSON scores.")],
    baseline: Annotated[
        str | None, Option(help="The row to compare with. By default the grid's, else the first.")
    ] = None,
    cost: Annotated[bool, Option(help="Measure each row's FLOPs and speed.")] = True,
    attention: Annotated[
        bool, Option("--attention", help="Also measure how much of each attention falls on the object.")
    ] = False,
) -> None:
    """Write report.md, .tex, .csv and .html into the folder."""
    from zvos.analysis.page import html
    from zvos.analysis.results import load_results
    from zvos.analysis.tables import attention_table, sweep_table
    from zvos.reports.cost import add_costs
    from zvos.reports.writing import write_report

    write_utf8()
    results = load_results(folder, baseline)
    if cost:
        models = {row: model for row in results.finished if (model := row.jobs[0].model())}
        try:
            add_costs(results, models, folder)
        except ZvosError as error:
            print(f"zvos: The cost was not measured. {error}", file=sys.stderr)
    tables = [sweep_table(results), *([attention_table(results)] if attention else [])]
    write_report(folder, results, tables, html(results, tables))


def dashboard(
    entity: Annotated[str, Option(help="Your W&B user or team.")],
    project: Annotated[str, Option(help="The W&B project that the runs log to.")] = "zvos",
) -> None:
    """Create the W&B dashboard. This talks to the W&B service."""
    from zvos.tracking.dashboard import create

    print(create(entity, project))
