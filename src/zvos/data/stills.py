"""Makes a scene from a labelled still image: which objects are in it, and which of them are to move.

Those that move are labelled. Distractors look as salient, and are pasted alike, but stay with the background.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from zvos.data.textures import log_uniform
from zvos.flow.estimators import shrink
from zvos.structures import Frame

Still = tuple[np.ndarray, np.ndarray]  # an RGB image and its 0-255 mask
Box = tuple[slice, slice]


class Thing(NamedTuple):
    """One layer of a scene."""

    box: Box
    alpha: np.ndarray  # 0-255, within the box
    labelled: bool
    nearness: float = 0.0  # if it is not, by what share the camera moves it faster than the ground


@dataclass
class Scene:
    image: Frame
    ground: Frame  # what the things uncover as they move
    things: list[Thing] = field(default_factory=list)  # from back to front

    def mask(self) -> np.ndarray:
        mask = np.zeros(self.image.shape[:2], np.uint8)
        for box, alpha, labelled, _ in self.things:
            mask[box] = cv2.add(mask[box], alpha) if labelled else cv2.subtract(mask[box], alpha)
        return mask

    def add(self, mask: np.ndarray, labelled: bool, nearness: float = 0.0) -> None:
        """A thing that is already in the image."""
        x, y, w, h = cv2.boundingRect(mask)
        if w * h:
            box = np.s_[y : y + h, x : x + w]
            self.things.append(Thing(box, mask[box], labelled, nearness))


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


def without_object(still: Still) -> Still:
    """The largest strip beside the object, mirrored up to the picture's size. The same, if there is no such room."""
    (image, mask), (height, width) = still, still[1].shape
    x, y, w, h = cv2.boundingRect(mask)
    strip = max((image[:y], image[y + h :], image[:, :x], image[:, x + w :]), key=np.size)
    if strip.size < image.size / 5:
        return still
    room = height - strip.shape[0], width - strip.shape[1]
    return cv2.copyMakeBorder(strip, 0, room[0], 0, room[1], cv2.BORDER_REFLECT), np.zeros_like(mask)


def _separate(rng: np.random.Generator, scene: Scene, mask: np.ndarray) -> None:
    """The picture's own objects, each a thing of its own. Some beside the largest become distractors."""
    count, owners, statistics, _ = cv2.connectedComponentsWithStats(mask)
    areas = statistics[:, cv2.CC_STAT_AREA]
    rest = mask.copy()
    for index in sorted(range(1, count), key=lambda index: -areas[index])[1:5]:
        if areas[index] > 0.15 * areas[1:].max():
            own = mask * (owners == index)
            rest -= own
            scene.add(own, rng.random() < 0.7)
    scene.add(rest, True)


def _paste(rng: np.random.Generator, scene: Scene, other: Still, area: float, labelled: bool) -> None:
    """Add another picture's object, in a box of that share of the frame. A distractor goes behind what is labelled."""
    height, width = scene.image.shape[:2]
    x, y, w, h = cv2.boundingRect(other[1])
    if not w * h:
        return
    zoom = min((area * height * width / (w * h)) ** 0.5, 0.9 * height / h, 0.9 * width / w)
    size, side = (max(1, int(w * zoom)), max(1, int(h * zoom))), rng.choice([-1, 1])
    sprite, alpha = (shrink(layer[y : y + h, x : x + w], size)[:, ::side].copy() for layer in other)
    left, top = rng.integers(width - size[0] + 1), rng.integers(height - size[1] + 1)
    box = np.s_[top : top + size[1], left : left + size[0]]
    if rng.random() < 0.4:  # in the colours of its surroundings
        shift = rng.uniform(0.2, 0.8) * np.subtract(cv2.mean(scene.image[box]), cv2.mean(sprite, alpha))
        sprite = cv2.add(sprite, tuple(shift))  # type: ignore[call-overload]
    if not labelled:
        alpha = cv2.subtract(alpha, scene.mask()[box])
    weight = alpha / np.float32(255)
    scene.image[box] = cv2.blendLinear(sprite, scene.image[box], weight, 1 - weight)
    scene.things.insert(len(scene.things) * labelled, Thing(box, alpha, labelled, rng.uniform(0, 0.15)))


def _occlude(rng: np.random.Generator, scene: Scene, other: Frame) -> None:
    """Draw posts or branches in front of everything."""
    height, width = scene.image.shape[:2]
    bars, thickest = np.zeros((height, width), np.uint8), float(rng.choice([0.004, 0.05, 0.05, 0.12]))
    for x in rng.integers(width, size=rng.integers(1, 6)):
        thickness = max(1, round(width * log_uniform(rng, thickest / 10, thickest)))
        cv2.line(bars, (int(x), 0), (int(x + rng.normal(0, width / 12)), height), (255,), thickness)
    cv2.copyTo(cv2.resize(other[: max(1, len(other) // 5)], (width, height)), bars, scene.image)
    scene.add(bars, False, rng.uniform(0, 1.5))


def _with_strings(rng: np.random.Generator, still: Still) -> Still:
    """With a fan of thin lines from the object to one point, as part of the object."""
    (image, mask), size = still, np.array(still[1].shape[::-1])
    inside = cv2.findNonZero(mask)
    if inside is None:
        return still
    starts, drawn = rng.choice(inside.reshape(-1, 2), rng.integers(1, 9)), image.copy()
    end = (starts[0] + rng.uniform(-0.6, 0.6, 2) * size).astype(int).tolist()
    grey, wide = float(rng.choice([20, 235])), mask.copy()
    for start in starts.tolist():
        cv2.line(drawn, start, end, (grey,) * 3, 1, cv2.LINE_AA)
        cv2.line(wide, start, end, (255,), 2)
    strength = rng.uniform(0.25, 0.9)
    return cv2.copyTo(image, mask, cv2.addWeighted(drawn, strength, image, 1 - strength, 0)), wide


def compose(
    rng: np.random.Generator,
    still: Still,
    draw_other: Callable[[], Still],
    size: tuple[int, int],
    cluttered: bool = False,
    crowded: bool = False,
    strings: bool = False,
) -> Scene:
    """A scene of `(height, width)`. A crowd is up to eight objects of about one size, which may be tiny."""
    placed = _place(rng, still, size, cluttered)
    image, mask = _with_strings(rng, placed) if strings else placed
    scene = Scene(image.copy(), image.copy())
    rival = cluttered and not crowded and mask.any() and rng.random() < 0.6
    stays = rng.random() < (0.35 if rival else 0.65 if crowded else 0)  # the picture's own object is a distractor
    if not stays:
        cv2.copyTo(cv2.flip(image, -1), mask, scene.ground)
        _separate(rng, scene, mask)
    if rival:
        _paste(rng, scene, draw_other(), log_uniform(rng, 0.01, 0.25), stays)
    if crowded:
        others, area = [draw_other() for _ in range(rng.integers(1, 4))], log_uniform(rng, 0.002, 0.09)
        for number in range(int(log_uniform(rng, 1, 9))):
            labelled = not number or rng.random() < 0.7
            _paste(rng, scene, others[number % len(others)], area * log_uniform(rng, 0.4, 2.5), labelled)
    if cluttered and rng.random() < (0.15 if mask.any() else 0.5):
        _occlude(rng, scene, draw_other()[0])
    if rng.random() < 0.15:  # motion blur
        scene.image[:] = cv2.blur(scene.image, (1 + 2 * int(rng.integers(1, 2 + size[1] // 150)), 1))
    return scene
