"""The small YAML files that users give: published figures, and the attributes of sequences."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from zvos.errors import ZvosError
from zvos.reports.comparison import Method
from zvos.reports.tables import HEADINGS

_KEYS = {
    name.casefold(): key for key, heading in HEADINGS.items() for name in (key, key.removesuffix("_mean"), heading)
}
_HIGH = ("J_mean", "F_mean", "JF_mean", "J_recall", "F_recall", "maxF", "S", "E")  # never as low as 1%


def read_published(path: Path, benchmarks: Collection[str]) -> list[Method]:
    """From `METHOD: {SET: {J: 85.6, F: 84.7}}`. Sets that are not compared are left out."""
    names, methods = {name.casefold(): name for name in benchmarks}, []
    shape = "METHOD: {SET: {J: 85.6, F: 84.7}}"
    for label, sets in _mapping(_read(path), path, shape).items():
        figures = {
            name: _figures(_mapping(own, path, shape), f"{path}, {label}")
            for name, own in _mapping(sets, path, shape).items()
        }
        published = {names[name.casefold()]: own for name, own in figures.items() if name.casefold() in names}
        if not published:
            raise ZvosError(f"{path} gives {label} on {', '.join(figures)}, but the sets are {', '.join(benchmarks)}")
        methods.append(Method(label, published=published))
    return methods


def _figures(texts: dict[str, Any], where: str) -> dict[str, float]:
    figures = {}
    for name, text in texts.items():
        if not (key := _KEYS.get(name.casefold())):
            known = ", ".join(key.removesuffix("_mean") for key in HEADINGS)
            raise ZvosError(f"{where}: there is no measure {name!r}. The measures are {known}, with a decimal point")
        if text in ("", "-", "null"):
            continue
        try:
            figures[key] = float(str(text).removesuffix("%"))
        except ValueError:
            raise ZvosError(f"{where}: {name} is {text!r}, which is not a number such as 85.6") from None
        fraction = (key in _HIGH and figures[key] <= 1) or (key == "MAE" and figures[key] < 0.2)
        if fraction or not math.isfinite(figures[key]) or abs(figures[key]) > 100:
            raise ZvosError(f"{where}: {name} is {text}, but figures are in percent")
    if {"J_mean", "F_mean"} <= figures.keys():
        figures.setdefault("JF_mean", round((figures["J_mean"] + figures["F_mean"]) / 2 + 1e-9, 1))
    return figures


def read_attributes(path: Path, scored: Collection[str]) -> dict[str, list[str]]:
    """The scored sequences that have each attribute, from DAVIS's `db_info.yml` or from `SEQUENCE: [FM, OCC]`."""
    shape = "SEQUENCE: [FM, OCC]"
    listed = _mapping(_read(path), path, shape)
    entries = listed.get("sequences")
    if isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries):
        listed = {entry.get("name", ""): entry.get("attributes", []) for entry in entries}
    if missing := [name for name in scored if name not in listed]:
        raise ZvosError(f"{path} does not list the sequence {missing[0]}. For one without attributes, write NAME: []")
    members: dict[str, list[str]] = {}
    for name in scored:
        own = listed[name].split(",") if isinstance(listed[name], str) else listed[name]
        if not isinstance(own, list) or not all(isinstance(attribute, str) for attribute in own):
            raise ZvosError(f"{path} must have the form {shape}, and {name} does not")
        for attribute in {attribute.strip() for attribute in own} - {""}:
            members.setdefault(attribute, []).append(name)
    return dict(sorted(members.items()))


def _mapping(value: Any, path: Path, shape: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ZvosError(f"{path} must be YAML of the form {shape}")
    return value


class _Loader(yaml.BaseLoader):
    """Every value stays text, so that a sequence may be called `001` or `no`, and no key may come twice."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} comes twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping


def _read(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise ZvosError(f"Cannot read {path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ZvosError(f"{path}{line}: {error.problem}") from error
    except yaml.YAMLError as error:
        raise ZvosError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
