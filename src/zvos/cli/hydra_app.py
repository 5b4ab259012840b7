"""What `zvos train` and `zvos evaluate` share: finding the configs, reading the command line, and running Hydra.

Hydra has no public way to compose a command line before running it, so this uses its internals, under a version cap.
"""

import argparse
import itertools
import logging
import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import hydra
import yaml
from hydra._internal import utils as hydra_utils
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigSource
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from zvos.errors import ZvosError, nearest
from zvos.files import CONF
from zvos.records import flatten

log = logging.getLogger(__name__)
MAX_JOBS = 2000

# Behind a byte-order mark, a `---` or a comment, Hydra misses `# @package` and so ignores the file's settings.
_read_header = ConfigSource._get_header_dict
ConfigSource._get_header_dict = staticmethod(  # type: ignore[method-assign, assignment]
    lambda text: _read_header("\n".join(re.findall(r"^\ufeff?(\s*#\s*@package .*)$", text, re.MULTILINE)))
)


class _Parser(argparse.ArgumentParser):
    def _check_help(self, action: argparse.Action) -> None:
        """From Python 3.14, argparse refuses the object that Hydra gives in place of one help text."""


hydra_utils.argparse = SimpleNamespace(**vars(argparse) | {"ArgumentParser": _Parser})  # type: ignore[assignment]


@contextmanager
def config_errors() -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        cause = "indent with spaces, not tabs" if "'\\t'" in str(error.problem) else error.problem
        raise ZvosError(f"{mark.name}, line {mark.line + 1}: {cause}" if mark else str(cause)) from error
    except (UnicodeDecodeError, yaml.reader.ReaderError) as error:
        raise ZvosError("A config file is not UTF-8 text. Save it again as UTF-8.") from error
    except (HydraException, OmegaConfBaseException) as error:
        lines = [line for line in str(error).split("Config search path:")[0].splitlines() if line.strip()]
        cause = error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else ""
        raise ZvosError("\n".join([*lines, *str(cause).splitlines()[:1]])) from error


def quoted(value: object) -> str:
    """A value that Hydra's override grammar reads as plain text."""
    return "'" + str(value).replace("'", r"\'") + "'"


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _with_paths_quoted(override: str) -> str:
    """A path that exists is meant as it is, though it hold `=`, a comma or brackets, as a job's folder does."""
    key, _, value = override.partition("=")
    paths, pending = list[str](), ""
    for piece in [value] if os.path.exists(value) else value.split(","):
        pending += f",{piece}" if pending else piece
        if os.path.exists(pending):
            paths, pending = [*paths, pending], ""
    if pending or all(re.fullmatch(r"[\w./~+-]+", path, re.ASCII) for path in paths):
        return override
    return f"{key}={','.join(map(quoted, paths))}"


def plain(config: DictConfig) -> dict[str, Any]:
    """A composed config as resolved data, without Hydra's own."""

    def data(value: Any) -> Any:
        is_tree = OmegaConf.is_config(value)
        return OmegaConf.to_container(value, resolve=True, throw_on_missing=True) if is_tree else value

    return {str(key): data(config[key]) for key in config if key != "hydra"}


class Command:
    """A parsed Hydra command line, whose configs can be composed before anything runs."""

    def __init__(self, name: str, arguments: Sequence[str]) -> None:
        parser = get_args_parser()
        parser.prog = f"zvos {name}"
        args = parser.parse_intermixed_args(arguments)
        self.name, self.config_name = name, args.config_name or name
        self.overrides = [_with_paths_quoted(override) for override in args.overrides]
        self.flags = [argument for argument in arguments if argument not in args.overrides]
        self.multirun = bool(args.multirun) or "hydra.mode=MULTIRUN" in self.overrides
        self.only_prints = bool(args.help or args.hydra_help or args.cfg or args.info or args.shell_completion)
        search = create_config_search_path(os.path.abspath(args.config_path or CONF))
        if args.config_dir:
            search.prepend("command-line", f"file://{os.path.abspath(args.config_dir)}", anchor="schema")
        setup_globals()
        self.loader = ConfigLoaderImpl(search)
        self._compose = lru_cache(4)(self._load)  # each takes a quarter of a second

    def is_group(self, key: str) -> bool:
        return "." not in key and bool(self.loader.get_group_options(key))

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        """Copy it before changing it."""
        return self._compose(tuple(overrides))

    def _load(self, overrides: Sequence[str]) -> DictConfig:
        try:
            config = self.loader.load_configuration(self.config_name, list(overrides), RunMode.RUN)
        except HydraException as error:
            if not (found := re.match(r"Could not override '([^']+)'", str(error))) or self.is_group(found[1]):
                raise
            groups = self.compose([override for override in overrides if self.is_group(key_of(override))])
            known = [*flatten(OmegaConf.to_container(groups)), *self.loader.list_groups("")]  # type: ignore[arg-type]
            hint = nearest(found[1], known)
            raise ZvosError(f"There is no setting {found[1]}.{hint} To add one, write +{found[1]}=.") from error
        if config.get("experiment") is not None or "ablation" in (config.get("ablation") or {}):
            group = "experiment" if "experiment" in config else "ablation"
            chosen = config.hydra.runtime.choices.get(group)
            raise ZvosError(f"{group}/{chosen}.yaml must start with the line: # @package _global_")
        return config

    def split(self, overrides: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
        """The overrides with one value, and each swept key with its overrides. An interval gives its ends."""
        fixed, swept = [], {}
        for override in OverridesParser.create(self.loader).parse_overrides(list(overrides)):
            if override.is_sweep_override():
                ends: Any = override.value()
                each = (ends.start, ends.end) if override.is_interval_sweep() else override.sweep_string_iterator()
                values = itertools.islice(each, MAX_JOBS + 1)
                swept[override.key_or_group] = [f"{override.get_key_element()}={value}" for value in values]
            else:
                fixed.append(str(override.input_line))
        if swept and not self.multirun:
            raise ZvosError(f"{next(iter(swept))} has several values: add -m to sweep them, or put the value in quotes")
        return fixed, swept

    def first(self, overrides: Sequence[str]) -> DictConfig:
        """The config of the first job. Hydra's launchers and sweepers are refused where they would be ignored."""
        fixed, swept = self.split(overrides)
        config = self.compose([*fixed, *(values[0] for values in swept.values())])
        for kind in ("launcher", "sweeper"):
            if not self.multirun and not is_basic(config, kind):
                raise ZvosError(f"Hydra uses its {kind} only for a sweep: add -m, even for one job")
        if is_basic(config, "sweeper") and math.prod(map(len, swept.values())) > MAX_JOBS:
            raise ZvosError(f"A sweep may have at most {MAX_JOBS} jobs")
        return config

    def run(self, job: Callable[[DictConfig], Any], overrides: Sequence[str]) -> None:
        """Hand over to Hydra. In a sweep it runs every job, then raises the first failure."""
        multirun = self.multirun

        def guarded(config: DictConfig) -> Any:
            try:
                return job(config)
            except Exception as error:
                if multirun:
                    log.error("This job failed: %s", error, exc_info=not isinstance(error, ZvosError | OSError))
                raise

        guarded.__module__ = f"zvos.cli.{self.name}"
        sys.argv = [f"zvos {self.name}", *self.flags, *overrides]
        os.environ["HYDRA_FULL_ERROR"] = "1"  # let errors through, to be printed as one line
        hydra.main(str(CONF), self.name, version_base="1.3")(guarded)()


def is_basic(config: DictConfig, kind: str) -> bool:
    """Whether the `launcher` or the `sweeper` is Hydra's own."""
    return config.hydra[kind]._target_.startswith("hydra._internal.")
