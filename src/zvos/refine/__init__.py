"""Refiners that improve any network's masks. Importing this package imports neither torch nor pydensecrf."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from zvos.errors import ZvosError
from zvos.parts import refuse_unknown
from zvos.refine.crf import CrfRefiner
from zvos.refine.logits import to_mask
from zvos.refine.tracking import TrackingRefiner
from zvos.structures import Frame, Logits

__all__ = ["REFINERS", "Refiner", "make_refiner", "to_mask"]

REFINERS = ("none", "crf", "sam2")

# One video's frames with the network's logits in; one map of logits a frame out, in order.
Refiner = Callable[[Iterable[tuple[Frame, Logits]]], Iterator[Logits]]


def make_refiner(name: str, device: str = "cpu", **settings: Any) -> Refiner:
    """Build a refiner, loading all that it needs now. It keeps no state between videos."""
    if name == "none":
        return _unchanged
    if name == "crf":
        refuse_unknown("refine", settings, inspect.signature(CrfRefiner).parameters)
        return CrfRefiner(**settings)
    if name == "sam2":
        from zvos.refine.sam2 import Sam2Tracker

        of_model = {key: settings.pop(key) for key in ("model", "size", "precision", "stride") if key in settings}
        refuse_unknown("refine", settings, inspect.signature(TrackingRefiner).parameters)
        return TrackingRefiner(Sam2Tracker(device, **of_model), **settings)
    raise ZvosError(f"Unknown refiner {name!r}: choose from {', '.join(REFINERS)}")


def _unchanged(pairs: Iterable[tuple[Frame, Logits]]) -> Iterator[Logits]:
    return (logits for _, logits in pairs)
