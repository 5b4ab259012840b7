"""Zero-shot video object segmentation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path

    from zvos.inference.segmenter import Segmenter


def load(model: str | Path = "balanced", **options: Any) -> Segmenter:
    """Load a shipped model (`fast`, `balanced`, `best`) or a checkpoint, ready to segment videos.

    Options:
        refine: `none`, `crf` or `sam2`. By default `sam2` for `best`, and `none` for the rest.
        refine_settings: A dict of the refiner's settings.
        device: `auto` (the GPU when there is one), or a torch device such as `cpu` or `cuda:1`.
        precision: `auto` (bf16 where the hardware has it), `bf16` or `fp32`.
        runtime: `auto`, `torch` or `openvino`.
        flip: Average with the mirrored frames, at twice the network's cost.
    """
    from zvos.inference.segmenter import Segmenter

    return Segmenter(model, **options)
