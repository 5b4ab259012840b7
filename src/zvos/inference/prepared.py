"""A frame as the network takes it."""

from typing import NamedTuple

import numpy as np

from zvos.structures import Frame


class Prepared(NamedTuple):
    """One frame at the network's size."""

    image: Frame
    flow: np.ndarray  # (h, w, 2 * directions), not yet stabilised


def mirror(images: np.ndarray, flow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Frames and their flow, with any leading axes, turned left to right."""
    return images[..., ::-1, :].copy(), flow[..., ::-1, :] * np.resize(np.array([-1, 1], np.float32), flow.shape[-1])
