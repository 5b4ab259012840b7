"""J and F as a torchmetrics metric."""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from zvos.metrics.frame import contour_f, region_j
from zvos.structures import Mask


class JF(Metric):
    """J and F by sequence and frame, gathered from all ranks. A frame that is scored twice counts once."""

    is_differentiable = False
    higher_is_better = True
    full_state_update = False
    rows: list[Tensor]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(compute_with_cache=False, **kwargs)  # a rank answering from its cache would stall the rest
        # Flat, and in the default dtype, like the empty tensor that torchmetrics sends for a rank without frames.
        self.add_state("rows", default=[], dist_reduce_fx="cat")

    def update(self, sequence: int, frame: int, pred: Mask, truth: Mask) -> None:
        row = [sequence, frame, region_j(pred, truth), contour_f(pred, truth)]
        self.rows.append(torch.tensor(row, dtype=torch.float32, device=self.device))

    def compute(self) -> dict[int, dict[int, tuple[float, float]]]:
        rows = dim_zero_cat(self.rows).view(-1, 4).tolist() if len(self.rows) else []
        scores: dict[int, dict[int, tuple[float, float]]] = {}
        for sequence, frame, j, f in sorted(rows):
            scores.setdefault(int(sequence), {})[int(frame)] = (j, f)
        return scores
