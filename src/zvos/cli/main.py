"""The entry point. Commands import what they need when they run, so that `zvos --help` is instant."""

import sys

import typer

from zvos.cli import data
from zvos.cli.compare import compare
from zvos.cli.export import export
from zvos.cli.flow import flow
from zvos.cli.output import write_utf8
from zvos.cli.report import dashboard, report
from zvos.cli.score import score
from zvos.cli.segment import segment
from zvos.errors import ZvosError

app = typer.Typer(
    description="Find the main object in a video, with no prompt.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
HYDRA = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}

app.command()(segment)


@app.command(context_settings=HYDRA)
def train(context: typer.Context) -> None:
    """Train a network, or with -m a grid of them. Takes Hydra's overrides and flags."""
    from zvos.cli.train import main

    main(context.args)


@app.command(context_settings=HYDRA)
def evaluate(context: typer.Context) -> None:
    """Score a checkpoint on a data set. Takes Hydra's overrides and flags."""
    from zvos.cli.evaluate import main

    main(context.args)


for command in (score, compare, report, dashboard, export):
    app.command()(command)
data.app.command()(flow)
app.add_typer(data.app, name="data")


def main() -> None:
    write_utf8()
    try:
        app()
    except (ZvosError, OSError) as error:
        sys.exit(f"zvos: {error}")
