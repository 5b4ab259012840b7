"""The entry point. Commands import what they need when they run, so that `zvos --help` is instant."""

import sys

import typer

from zvos.errors import ZvosError

app = typer.Typer(help="Find the main object in a video, with no prompt.", no_args_is_help=True, add_completion=False)


def main() -> None:
    try:
        app()
    except (ZvosError, OSError) as error:
        sys.exit(f"zvos: {error}")
