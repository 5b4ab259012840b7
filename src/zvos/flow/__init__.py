"""Optical flow: estimators, files, colour coding and the cache."""

from typing import Any

from zvos.flow.cache import FlowCache
from zvos.flow.estimators import make_estimator
from zvos.flow.precomputed import FlowFiles

FlowSource = FlowCache | FlowFiles


def open_flow(kind: str, **settings: Any) -> FlowSource:
    """The source that a `flow` config describes."""
    return FlowFiles(**settings) if kind == "files" else FlowCache(make_estimator(kind, **settings))
