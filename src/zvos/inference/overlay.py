"""A mask drawn over its frame."""

import cv2
import numpy as np

from zvos.structures import Frame, Mask

COLOUR = (255, 45, 110)
OPACITY = 0.4


def draw(frame: Frame, mask: Mask, colour: tuple[int, int, int] = COLOUR) -> Frame:
    """A copy of the frame with the object tinted, and outlined just inside its edge."""
    drawn, width = frame.copy(), max(round(max(mask.shape) / 500), 1)
    x, y, across, down = cv2.boundingRect(mask.astype(np.uint8))
    if not across:
        return drawn
    box = np.s_[max(y - 1, 0) : y + down + 1, max(x - 1, 0) : x + across + 1]
    near, inside = drawn[box], mask[box].astype(np.uint8)
    tint = np.column_stack([(1 - OPACITY) * np.eye(3), OPACITY * np.array(colour)])
    cv2.copyTo(cv2.transform(near, tint), inside, near)
    near[inside > cv2.erode(inside, np.ones((2 * width + 1,) * 2, np.uint8))] = colour
    return drawn
