"""Errors that a user can act on. The command line prints them without a traceback."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class ZvosError(Exception):
    """Bad input or a missing resource. The message names the cause and, where there is one, the remedy."""


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests what a mistyped word was meant to be, or nothing."""
    return "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(word, list(known), 1))


def import_extra(module: str, extra: str, then: str = "") -> ModuleType:
    """Import a module that one of the package's extras provides. `then` is a further command that it needs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        command = f'pip install ".[{extra}]"' + (f" && {then}" if then else "")
        raise ZvosError(f"{module} is not installed. In the zvos checkout, run: {command}") from error
