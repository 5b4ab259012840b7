"""Looks inside any network while it segments a frame. docs/attention.md lists the names."""

from zvos.analysis.attention.inspection import inspect, inspect_frames, inspect_network
from zvos.analysis.attention.recording import capture
from zvos.analysis.attention.shares import attention_on_object, object_shares
from zvos.analysis.attention.view import View

__all__ = ["View", "attention_on_object", "capture", "inspect", "inspect_frames", "inspect_network", "object_shares"]
