"""Optical flow: estimators, files, colour coding and the cache."""

from dataclasses import dataclass, field
from typing import Any

from zvos.flow.cache import FlowCache
from zvos.flow.estimators import make_estimator
from zvos.flow.inputs import Inputs
from zvos.flow.precomputed import FlowFiles
from zvos.parts import refuse_unknown

FlowSource = FlowCache | FlowFiles


def open_flow(kind: str | None = None, device: str = "auto", **settings: Any) -> FlowSource:
    """The source that a `flow` config describes."""
    if kind == "files":
        refuse_unknown("flow", settings, ("forward", "backward", "method"))
        return FlowFiles(**settings)
    return FlowCache(make_estimator(kind, device, **settings))


@dataclass(frozen=True)
class Feed:
    """What a task asks of its data."""

    inputs: Inputs = field(default_factory=lambda: Inputs(128, 224, stabilize=True))
    flow: dict[str, Any] = field(default_factory=lambda: {"kind": "dis"})  # the arguments of `open_flow`
    directions: int = 2
    frames: int = 1  # of one video in a training sample
