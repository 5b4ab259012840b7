"""One map of logits from a tracker's and a network's."""

import cv2
import numpy as np

from zvos.refine.logits import dilate, parts_holding, resize
from zvos.structures import Logits

NETWORK_LIMIT = 6.0  # the most that the network's logits count for
THIN = 1 / 40  # the width of a thin part, as a share of the frame's longer side
BACKGROUND = -3.0  # ridges count only where they rise from tracker logits below this


def fuse(track: Logits, network: Logits, size: tuple[int, ...], weight: float, thin: float) -> Logits:
    """The track plus `weight` times the network, which so decides only where the tracker is unsure.

    Both models draw legs, wheels and lines as ridges that often stay below zero. Ridges are raised by `thin` times
    their height, and kept if they then join the mask.
    """
    track, network = resize(track, size), np.clip(resize(network, size), -NETWORK_LIMIT, NETWORK_LIMIT)
    fused = track + weight * network
    if not thin:
        return fused
    width = round(max(size) * THIN) | 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
    ground = cv2.morphologyEx(track, cv2.MORPH_OPEN, disc)
    ridges = track - ground + cv2.morphologyEx(network, cv2.MORPH_TOPHAT, disc)
    raised = fused + thin * ridges * (ground < BACKGROUND)
    joined = parts_holding(dilate(raised > 0, width // 8), fused > 0, 0)  # dilated, as a ridge fades at its root
    return np.where(joined, raised, fused)
