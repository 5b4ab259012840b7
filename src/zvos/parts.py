"""Parts that a config names by `_target_`: a user's own network, loss, reader or any other."""

import inspect
import os
import pkgutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from zvos.errors import ZvosError, nearest

TARGET = "_target_"
Spec = dict[str, Any]  # a part as plain data: its arguments, and either a `_target_` or a built-in part's name


def is_target(value: object) -> bool:
    return isinstance(value, Mapping) and bool(value.get(TARGET))


def targets(value: object) -> Iterator[str]:
    """Every name that building `value` would import, at any depth."""
    if isinstance(value, Mapping):
        if is_target(value):
            yield str(value[TARGET])
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from targets(item)


def without_nulls(spec: Mapping[str, Any]) -> Spec:
    """In zvos's own settings, null leaves the choice to the part."""
    return {key: value for key, value in spec.items() if value is not None}


def refuse_unknown(section: str, given: Iterable[str], known: Collection[str]) -> None:
    if unknown := [key for key in given if key not in known]:
        raise ZvosError(f"There is no setting {section}.{unknown[0]}.{nearest(unknown[0], known)}")


def listed(section: str, config: Mapping[str, Any], others: Collection[str] = ()) -> list[Spec]:
    """The parts of a section that holds one, or several by name. `others` are keys of it that are no part."""
    if is_target(config):
        return [dict(config)]
    named = {name: dict(spec) for name, spec in config.items() if is_target(spec)}
    refuse_unknown(section, without_nulls(config), [*named, *others])
    return list(named.values())


def import_target(name: str) -> Any:
    """The object of a dotted name, from an installed package or from the working directory."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ZvosError(
            f"Cannot import {name} ({error}). Its file must be in the working directory, or on PYTHONPATH."
        ) from error


def factory(spec: Mapping[str, Any], **offered: Any) -> Callable[..., Any]:
    """The target with its arguments bound. Those of `offered` that it names, and `spec` does not, are added."""
    target = import_target(spec[TARGET])
    given = {key: build_nested(value) for key, value in spec.items() if key not in (TARGET, "_partial_")}
    parameters = inspect.signature(target).parameters
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        for key in sorted(given.keys() - parameters.keys()):
            raise ZvosError(
                f"{spec[TARGET]} takes no {key}.{nearest(key, parameters)} To leave out the settings of the part "
                "that it replaces, give it a file in the config group."
            )
    return partial(target, **{key: value for key, value in offered.items() if key in parameters} | given)


def build(spec: Mapping[str, Any], *arguments: Any, **offered: Any) -> Any:
    """Call the target."""
    bound = factory(spec, **offered)
    try:
        inspect.signature(bound).bind(*arguments)
    except TypeError as error:
        raise ZvosError(f"Cannot call {spec[TARGET]}: {error}") from error
    return bound(*arguments)


def build_nested(value: Any) -> Any:
    """`value` with each `_target_` in it called, or only bound if it has `_partial_`, as Hydra does."""
    if is_target(value):
        return factory(value) if value.get("_partial_") else build(value)
    if isinstance(value, Mapping):
        return {key: build_nested(item) for key, item in value.items()}
    return [build_nested(item) for item in value] if isinstance(value, list) else value
