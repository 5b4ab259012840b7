"""From a `data` config to an indexed set: generated, on disk, or from a user's own reader."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zvos.data.generated import generate
from zvos.data.sets import open_set
from zvos.data.sets.labels import blank_splits, decide_labels
from zvos.errors import ZvosError
from zvos.parts import TARGET, build, refuse_unknown, without_nulls
from zvos.structures import DataSet


def open_data(
    dataset: str = "auto",
    root: str | None = None,
    options: Mapping[str, Any] | None = None,
    trust_code: bool = False,
    section: str = "data",
    **rest: Any,
) -> DataSet:
    """The set that a `data` config describes. With no root, `auto` means generated scenes.

    `section` is the config's key, for messages.
    """
    options, option = without_nulls(options or {}), f"{section}.options.encoding={{}}"
    if rest.get(TARGET):
        if not trust_code:
            raise ZvosError(f"This data is read by {rest[TARGET]}, which runs only with trust_code=True")
        own = {key: value for key, value in rest.items() if key not in ("edges", "weight")}
        encoding = options.pop("encoding", None)
        data = build(without_nulls({"root": root}) | options | own)
        if not isinstance(data, DataSet):
            raise ZvosError(f"{rest[TARGET]} must return a zvos.DataSet, not {type(data).__name__}")
        data = decide_labels(data, Path(root or rest[TARGET]), encoding, option)
        for fault in blank_splits(data, Path(root or rest[TARGET]), option):
            raise ZvosError(fault)
        return data
    refuse_unknown(section, without_nulls(rest), ("dataset", "root", "options", "edges", "weight"))
    if dataset == "generated" and root:
        raise ZvosError("data=generated takes no data.root. Name the data set, as in data=davis16.")
    if root:
        return open_set(dataset, str(root), option=option, **options)
    if dataset not in ("auto", "generated"):
        raise ZvosError(f"Say where {dataset} is with data.root=DIR, or use data=generated")
    refuse_unknown("data.options", options, inspect.signature(generate).parameters)
    return generate(**options)
