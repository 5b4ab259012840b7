"""Gives an object back its still parts and companions, which a network that reads flow tends to cut off.

Without flow the network draws whole objects, but also whatever else stands out. So motion chooses and appearance
draws: of what is marked without flow, that is added which looks more like the moving object than like the background.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from zvos.refine.logits import dilate, resize

SEEN = 0.8  # the share of the moving object that must be marked without flow too, for that mask to be about it
ALIKE = 0.88  # the IoU from which the two masks leave nothing to add
OBJECT, RIDGE = 0.3, 1e-3  # in the fit: the object's share of the weight, and the penalty on the coefficients
STEEPNESS = 10  # logits for a unit of likeness
THINNEST = 3  # half the width, in pixels, below which an addition would only thicken the outline
CHANNELS = 384  # the last of the features, which are the encoder's last layer


@dataclass(frozen=True)
class Likeness:
    """A linear function of a patch's features that is above 0 on what looks like the object."""

    coefficients: np.ndarray

    @classmethod
    def fit(cls, moving: np.ndarray, still: np.ndarray, features: np.ndarray) -> "Likeness | None":
        """From `(T, H, W)` logits with and without flow, and `(T, h, w, C)` features. None if nothing is to be added.

        What is marked only without flow is the question, so it counts neither as object nor as background.
        """
        found, either = moving > 0, (moving > 0) | (still > 0)
        shared = np.count_nonzero(found & (still > 0))
        if not SEEN * found.sum() < shared < ALIKE * either.sum() or either.all():
            return None
        inside, outside = (_shares(masks, features.shape[1:3]) for masks in (found, ~either))
        inside, outside = inside * (OBJECT / inside.sum()), outside * ((1 - OBJECT) / outside.sum())
        x = _described(features).reshape(len(inside), -1)
        penalty = RIDGE * np.eye(x.shape[1], dtype=np.float32)
        return cls(np.linalg.solve((x.T * (inside + outside)) @ x + penalty, x.T @ (inside - outside)))

    def complete(self, moving: np.ndarray, still: np.ndarray, features: np.ndarray) -> np.ndarray:
        """One frame's logits with the additions."""
        offered = np.minimum(still, STEEPNESS * resize(_described(features) @ self.coefficients, still.shape))
        square = np.ones((2 * THINNEST + 1,) * 2, np.uint8)
        thick = cv2.erode(((offered > 0) & (moving <= 0)).view(np.uint8), square) > 0
        return np.where(dilate(thick, 3 * THINNEST), np.maximum(moving, offered), moving)


def _shares(masks: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """How much of each patch the masks cover, in one row."""
    return np.ravel([cv2.resize(x.astype(np.float32), grid[::-1], interpolation=cv2.INTER_AREA) for x in masks])


def _described(features: np.ndarray) -> np.ndarray:
    """Directions, and a constant."""
    x = features[..., -CHANNELS:]
    return np.concatenate([x / np.linalg.norm(x, axis=-1, keepdims=True), np.ones_like(x[..., :1])], axis=-1)
