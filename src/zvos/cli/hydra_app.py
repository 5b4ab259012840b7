"""What `zvos train` and `zvos evaluate` share: finding the configs, reading the command line, and running Hydra."""

import itertools
import logging
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigSource
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from zvos.errors import ZvosError

log = logging.getLogger(__name__)
_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
MAX_JOBS = 2000

# Behind a byte-order mark, as Windows editors write one, Hydra misses `# @package` and so ignores the file's settings.
_read_header = ConfigSource._get_header_dict
ConfigSource._get_header_dict = staticmethod(lambda text: _read_header(text.removeprefix("\ufeff")))  # type: ignore


@contextmanager
def config_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        lines = [line for line in str(error).split("Config search path:")[0].splitlines() if line.strip()]
        cause = error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else ""
        raise ZvosError("\n".join([*lines, *str(cause).splitlines()[:1]])) from error


def quoted(value: object) -> str:
    """A value that Hydra's override grammar reads as plain text."""
    return "'" + str(value).replace("'", r"\'") + "'"


class Command:
    """A parsed Hydra command line, whose configs can be composed before anything runs."""

    def __init__(self, name: str, arguments: Sequence[str]) -> None:
        parser = get_args_parser()
        parser.prog = f"zvos {name}"
        args = parser.parse_intermixed_args(arguments)
        self.name, self.config_name = name, args.config_name or name
        self.overrides: list[str] = list(args.overrides)
        self.flags = [argument for argument in arguments if argument not in self.overrides]
        self.multirun = bool(args.multirun) or "hydra.mode=MULTIRUN" in self.overrides
        self.only_prints = bool(args.help or args.hydra_help or args.cfg or args.info or args.shell_completion)
        search = create_config_search_path(os.path.abspath(args.config_path or CONF))
        if args.config_dir:
            search.prepend("command-line", f"file://{os.path.abspath(args.config_dir)}", anchor="schema")
        setup_globals()
        self.loader = ConfigLoaderImpl(search)

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        return self.loader.load_configuration(self.config_name, list(overrides), RunMode.RUN)

    def split(self, overrides: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
        """The overrides with one value, and each swept key with its overrides."""
        fixed, swept = [], {}
        for override in OverridesParser.create(self.loader).parse_overrides(list(overrides)):
            if override.is_sweep_override():
                values = list(itertools.islice(override.sweep_string_iterator(), MAX_JOBS + 1))
                swept[override.key_or_group] = [f"{override.get_key_element()}={value}" for value in values]
            else:
                fixed.append(str(override.input_line))
        if swept and not self.multirun:
            raise ZvosError(f"{next(iter(swept))} has several values: add -m to sweep them, or put the value in quotes")
        if math.prod(map(len, swept.values())) > MAX_JOBS:
            raise ZvosError(f"A sweep may have at most {MAX_JOBS} jobs")
        return fixed, swept

    def run(self, job: Callable[[DictConfig], None], overrides: Sequence[str]) -> None:
        """Hand over to Hydra. In a sweep it runs every job, then raises the first failure."""

        def guarded(config: DictConfig) -> None:
            try:
                job(config)
            except Exception as error:
                if self.multirun:
                    log.error("This job failed: %s", error, exc_info=not isinstance(error, ZvosError | OSError))
                raise

        guarded.__module__ = job.__module__
        sys.argv = [f"zvos {self.name}", *self.flags, *overrides]
        os.environ["HYDRA_FULL_ERROR"] = "1"  # let errors through, to be printed as one line
        hydra.main(str(CONF), self.name, version_base="1.3")(guarded)()
