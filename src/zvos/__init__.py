"""Zero-shot video object segmentation."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path

    from zvos.inference.segmenter import Segmenter

# Imported on first use, since most of them bring torch.
_MODULES = {
    "data.module": "VideoData DAVIS16 DAVIS17 DUTS FBMS GeneratedScenes SegTrack VideoFolder VideoPack ViSal "
    "YouTubeObjects YouTubeVOS",
    "data.augment": "Augmentation",
    "flow.inputs": "Inputs",
    "networks.backbone": "Backbone",
    "networks.tap": "Tap",
    "structures": "Batch DataSet Label Prediction Video",
    "tasks.built_in": "MATNetTask RTNetTask ScoutTask",
    "tasks.optimization": "Optimization",
    "tasks.task": "Task",
    "tracking.panels": "Panels",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = ["load", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'zvos' has no attribute {name!r}")
    return getattr(import_module(f"zvos.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def load(model: str | Path = "balanced", **options: Any) -> Segmenter:
    """Load a shipped model (`fast`, `balanced`, `best`, `matnet`, `rtnet`) or a checkpoint, ready to segment videos.

    Options:
        refine: `none`, `crf` or `sam2`. By default `sam2` for `best`, and `none` for the rest.
        refine_settings: A dict of the refiner's settings.
        device: `auto` (the GPU when there is one), or a torch device such as `cpu` or `cuda:1`.
        precision: `auto` (bf16 and int8 where the hardware has them), `bf16` or `fp32`.
        runtime: `auto`, `torch` or `openvino`.
        flip: Average with the mirrored frames, at twice the network's cost.
        bars: `crop` hides black or blurred bars from the network, `keep` does not. `auto` crops for shipped models.
        captions: `ignore` hides the motion of captions and logos, `keep` does not. `auto` ignores for shipped models.
        whole: Add the object's still parts and companions. By default for `balanced` and `best`.
        trust_code: Let the checkpoint run the code from outside zvos that it names.
    """
    from zvos.inference.segmenter import Segmenter

    return Segmenter(model, **options)
