"""Zero-shot video object segmentation."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from zvos.inference.segmenter import Segmenter


def load(model: str | Path = "balanced", *, refine: str | None = None, device: str = "auto") -> Segmenter:
    """Load a shipped model (`fast`, `balanced`, `best`) or a checkpoint, ready to segment videos.

    Args:
        model: A shipped model's name, or a checkpoint's path.
        refine: `none`, `crf` or `sam2`. By default `sam2` for `best` and `none` for the rest.
        device: `auto` (the GPU when there is one), or a torch device such as `cpu` or `cuda:1`.
    """
    from zvos.inference.segmenter import Segmenter

    return Segmenter.load(model, refine=refine, device=device)
