"""Turns a labelled still image into video-like training data.

The object and the background are moved by different smooth maps, and DIS is run on the result, so the flow has a
real estimator's faults. Clutter adds objects that look as salient as the target but stay with the background.
"""

from collections.abc import Callable

import cv2
import numpy as np

from zvos.data.textures import log_uniform, smooth_noise
from zvos.flow.estimators import DIS, shrink
from zvos.structures import Flow, Frame

Still = tuple[np.ndarray, np.ndarray]  # an RGB image and its 0-255 mask


def _place(rng: np.random.Generator, still: Still, size: tuple[int, int], cluttered: bool) -> Still:
    """Fill the canvas by mirroring. In a cluttered scene the mirror images are look-alikes that are not labelled."""
    image, mask = still
    scale = size[0] / image.shape[0] * rng.uniform(0.42 if cluttered else 1, 1.1)
    matrix = np.zeros((2, 3))
    for axis, (canvas, zoom) in enumerate([(size[1], scale * rng.uniform(0.95, 1.4)), (size[0], scale)]):
        length = image.shape[1 - axis]
        starts, ends = (mask.take(edge, axis=1 - axis).any() for edge in (1, -2))
        if starts and ends:  # a cut object must stay at the edge, or it would merge with its mirror image
            zoom = max(zoom, canvas / length)
        share = float(ends) if starts != ends else rng.uniform(0.15, 0.85)
        matrix[axis, axis], matrix[axis, 2] = zoom, share * (canvas - zoom * length) + (zoom - 1) / 2
    border = cv2.BORDER_CONSTANT if cluttered else cv2.BORDER_REFLECT
    placed = cv2.warpAffine(image, matrix, size[::-1], borderMode=cv2.BORDER_REFLECT)
    return placed, cv2.warpAffine(mask, matrix, size[::-1], borderMode=border)


def _paste(rng: np.random.Generator, scene: Still, other: Still) -> Still:
    """Add another picture's object: behind the target as a distractor, or in front as the new target."""
    (image, mask), (height, width) = scene, scene[1].shape
    x, y, w, h = cv2.boundingRect(other[1])
    if not w * h:
        return scene
    zoom = min((log_uniform(rng, 0.01, 0.25) * height * width / (w * h)) ** 0.5, 0.9 * height / h, 0.9 * width / w)
    size = max(1, int(w * zoom)), max(1, int(h * zoom))
    sprite, alpha = (shrink(layer[y : y + h, x : x + w], size) for layer in other)
    left, top = rng.integers(width - size[0] + 1), rng.integers(height - size[1] + 1)
    box = np.s_[top : top + size[1], left : left + size[0]]
    weight = alpha / np.float32(255)
    if rng.random() < 0.35:
        mask = np.zeros_like(mask)
        mask[box] = alpha
    else:
        weight *= 1 - mask[box] / np.float32(255)
    image[box] = cv2.blendLinear(sprite, image[box], weight, 1 - weight)
    return image, mask


def _occlude(rng: np.random.Generator, scene: Still, other: Frame) -> Still:
    """Draw posts or branches in front of everything."""
    (image, mask), (height, width) = scene, scene[1].shape
    bars = np.zeros_like(mask)
    for x in rng.integers(width, size=rng.integers(1, 6)):
        thickness = max(1, round(width * log_uniform(rng, 0.005, 0.05)))
        cv2.line(bars, (int(x), 0), (int(x + rng.normal(0, width / 12)), height), (255,), thickness)
    image = cv2.copyTo(cv2.resize(other[: max(1, len(other) // 5)], (width, height)), bars, image)
    return image, cv2.subtract(mask, bars)


def compose(
    rng: np.random.Generator, still: Still, draw_other: Callable[[], Still], size: tuple[int, int], cluttered: bool
) -> Still:
    """A scene of `(height, width)`."""
    scene = _place(rng, still, size, cluttered)
    if cluttered and rng.random() < 0.6:
        scene = _paste(rng, scene, draw_other())
    if cluttered and rng.random() < 0.15:
        scene = _occlude(rng, scene, draw_other()[0])
    if rng.random() < 0.15:  # motion blur
        scene = cv2.blur(scene[0], (1 + 2 * int(rng.integers(1, 2 + size[1] // 150)), 1)), scene[1]
    return scene


def made_up_flow(rng: np.random.Generator, scene: Still, dis: DIS, directions: int, moving: bool) -> list[Flow]:
    """Estimated flow to invented next and previous frames. Unless `moving`, the object goes with the background."""
    grey = dis.prepare(scene[0])
    shape, unit = grey.shape, len(grey) / 160
    alpha = shrink(scene[1], shape[::-1]) / np.float32(255)
    ground = cv2.copyTo(cv2.flip(grey, -1), (alpha > 0.5).astype(np.uint8), grey.copy())  # what the object uncovers
    pixels = np.dstack(np.meshgrid(*(np.arange(n, dtype=np.float32) for n in shape[::-1])))

    def field(speed: float, cells: int, bend: float) -> np.ndarray:
        angle = rng.uniform(0, 2 * np.pi)
        shift = np.array([np.cos(angle), 0.6 * np.sin(angle)], np.float32)
        return np.float32(speed * unit) * (shift + np.float32(bend) * smooth_noise(rng, shape, cells, 2))

    speed = log_uniform(rng, 0.3, 6)
    camera = field(log_uniform(rng, 0.05, 6), int(rng.integers(1, 3)), rng.uniform(0, 0.3))
    own = camera + field(speed, int(rng.integers(2, 9)), rng.uniform(0, 0.9)) if moving else camera
    if moving and rng.random() < 0.3:  # water, smoke or leaves
        camera = camera + field(speed * rng.uniform(0.2, 1), 16, 1) * (smooth_noise(rng, shape, 2, 1) - 0.4).clip(0, 1)
    if moving and rng.random() < 0.4:  # the camera follows the object
        follow = own[shape[0] // 2, shape[1] // 2].copy()
        camera, own = camera - follow, own - follow
    flows = []
    for sign in (1, -1)[:directions]:
        step = np.float32(sign * rng.uniform(0.8, 1.2))
        front, cover = (
            cv2.remap(x, pixels - step * own, None, 1, borderMode=cv2.BORDER_REFLECT) for x in (grey, alpha)
        )
        back = cv2.remap(ground, pixels - step * camera, None, 1, borderMode=cv2.BORDER_REFLECT)
        neighbour = cv2.blendLinear(front, back, cover, 1 - cover)
        flows.append(dis(grey, cv2.add(neighbour, rng.integers(-2, 3, shape, np.int16), dtype=cv2.CV_8U)))
    return flows
