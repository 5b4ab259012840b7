"""The one way in which frames and flow are prepared for a network, in training and in use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from zvos.flow.estimators import shrink
from zvos.flow.fields import remove_camera_motion, resample
from zvos.structures import Flow


@dataclass(frozen=True)
class Inputs:
    """What a network is fed. Checkpoints store it."""

    height: int
    width: int
    flow_stride: int = 2  # flow is given on a grid this many times coarser than the frames
    stabilize: bool = False  # subtract the camera's motion from the flow
    group: int = 1  # frames of one video that the network sees together in use
    span: int = 10  # how far apart those frames are; in training, the most that they are apart
    smoothing: float = 0.0  # in use, the weight of each neighbouring frame's logits; needs flow in both directions

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def flow_size(self) -> tuple[int, int]:
        return -(-self.height // self.flow_stride), -(-self.width // self.flow_stride)

    def oriented(self, shape: tuple[int, ...]) -> "Inputs":
        """With height and width swapped for a portrait video, which would otherwise be squashed."""
        turned = shape[0] > shape[1] and self.height < self.width
        return replace(self, height=self.width, width=self.height) if turned else self

    def image(self, image: np.ndarray) -> np.ndarray:
        """A frame, mask or edge map at the network's size."""
        return shrink(image, (self.width, self.height))

    def flow(self, fields: Sequence[Flow]) -> np.ndarray:
        """`(h, w, 2 * len(fields))` vectors, in pixels of the network's frames."""
        fields = [resample(field, self.flow_size, self.size) for field in fields]
        return np.dstack(fields) if fields else np.zeros((*self.flow_size, 0), np.float32)

    def stabilized(self, flow: np.ndarray) -> np.ndarray:
        """The result of `flow` as the network takes it."""
        if not self.stabilize or not flow.shape[2]:
            return flow
        return np.dstack([remove_camera_motion(flow[..., i : i + 2]) for i in range(0, flow.shape[2], 2)])
