"""From a `data` config to an indexed set, generated or on disk."""

from collections.abc import Mapping
from typing import Any

from zvos.data.generated import generate
from zvos.data.sets import open_set
from zvos.errors import ZvosError
from zvos.structures import DataSet


def open_data(dataset: str, root: str | None = None, options: Mapping[str, Any] | None = None, **_: Any) -> DataSet:
    """The set that a `data` config describes. With no root, `auto` means generated scenes."""
    if dataset == "generated" and root:
        raise ZvosError("data=generated takes no data.root. Name the data set, as in data=davis16.")
    if root:
        return open_set(dataset, str(root), **(options or {}))
    if dataset not in ("auto", "generated"):
        raise ZvosError(f"Say where {dataset} is with data.root=DIR, or use data=generated")
    return generate(**(options or {}))
