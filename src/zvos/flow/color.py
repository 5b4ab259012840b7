"""The Middlebury colour code (Baker et al., IJCV 2011), in both directions.

The wheel has 55 colours and is linear between red, yellow, green, cyan, blue and magenta. It is therefore HSV with
a warped hue, and needs no look-up table either way.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import cv2
import numpy as np

from zvos.structures import Flow, Frame

if TYPE_CHECKING:
    from torch import Tensor

KNOTS = (0, 15, 21, 25, 36, 49, 55)  # wheel positions of red, yellow, green, cyan, blue, magenta and red again
TURN = 54  # a full turn of the angle spans positions 0 to 54


def to_color(flow: Tensor) -> Tensor:
    """`(..., 2, H, W)` vectors to `(..., 3, H, W)` RGB in [0, 1], each field scaled by its largest magnitude."""
    import torch

    u, v = flow.float().split(1, dim=-3)
    radius = (u * u + v * v).sqrt()
    radius = radius / (radius.amax(dim=(-2, -1), keepdim=True) + 1e-5)
    # The offset keeps 0/0 out of runtimes that compute atan2 from a quotient.
    position = (torch.atan2(-v, -u - 1e-12) / math.pi + 1) * (TURN / 2)
    ramp = [((position - KNOTS[i]) / (KNOTS[i + 1] - KNOTS[i])).clamp(0, 1) for i in range(6)]
    hue = torch.cat([1 - ramp[1] + ramp[4], ramp[0] - ramp[3], ramp[2] - ramp[5]], dim=-3)
    return 1 - radius * (1 - hue)


def from_color(image: Frame) -> Flow:
    """Vectors from their colour image, up to scale: full saturation is length 1."""
    hue, saturation, _ = cv2.split(cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2HSV))
    angle = np.interp(hue, np.linspace(0, 360, 7), KNOTS) * (2 * math.pi / TURN)
    return np.dstack([saturation * np.cos(angle), saturation * np.sin(angle)]).astype(np.float32)
