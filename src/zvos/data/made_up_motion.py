"""Flow for a scene that was made from a still image.

The ground and each thing are moved by different smooth maps, and DIS is run on the result, so the flow has a real
estimator's faults. All is drawn in grey, at DIS's working size.
"""

from collections.abc import Collection
from typing import NamedTuple

import cv2
import numpy as np

from zvos.data.stills import Box, Scene, Thing
from zvos.data.textures import log_uniform, smooth_noise
from zvos.flow.estimators import DIS, shrink
from zvos.structures import Flow


class _Layer(NamedTuple):
    box: Box  # with room to move in
    cover: np.ndarray  # from 0 to 1
    motion: Flow


def _field(rng: np.random.Generator, shape: tuple[int, ...], speed: float, cells: int, bend: float) -> Flow:
    angle = rng.uniform(0, 2 * np.pi)
    shift = np.array([np.cos(angle), 0.6 * np.sin(angle)], np.float32)
    return np.float32(speed) * (shift + np.float32(bend) * smooth_noise(rng, shape, cells, 2))


def _camera(rng: np.random.Generator, shape: tuple[int, ...], unit: float) -> Flow:
    """Fixed, or moving. If it travels, the ground passes faster below the horizon and where it is nearer."""
    if rng.random() < 0.25:
        return np.zeros((*shape, 2), np.float32)
    motion = _field(rng, shape, unit * log_uniform(rng, 0.1, 6), int(rng.integers(1, 3)), rng.uniform(0, 0.3))
    if rng.random() < 0.35:
        below = (np.linspace(0, 1, shape[0], dtype=np.float32) - rng.uniform(0.2, 0.7)).clip(0)[:, None, None]
        near = (smooth_noise(rng, shape, 2, 1) - 0.6).clip(0, 0.3)
        motion *= 0.6 + rng.uniform(0, 2) * below + rng.uniform(0, 2) * near
    return motion


def _limb(rng: np.random.Generator, cover: np.ndarray) -> np.ndarray:
    """Weights that are 1 on a sixth to two thirds of a thing, and at or near 0 on the rest."""
    noise = smooth_noise(rng, cover.shape, int(rng.integers(1, 4)), 1)
    inside = noise[cover >= cover.max() / 2]
    weight = 0.5 + 3 * (noise - np.quantile(inside, rng.uniform(0.33, 0.83))) / (inside.std() + 1e-3)
    return weight.clip(max(0, rng.uniform(-0.2, 0.2)), 1).astype(np.float32)


def _cover(thing: Thing, scale: np.ndarray, shape: tuple[int, ...], room: int) -> tuple[Box, np.ndarray]:
    """The thing's box at the working size, with `room` around it, and its alpha there."""
    starts = np.minimum(np.round(scale * [side.start for side in thing.box]).astype(int), np.subtract(shape, 1))
    stops = np.round(scale * [side.stop for side in thing.box]).astype(int).clip(starts + 1, shape)
    whole = np.zeros(shape, np.float32)
    whole[starts[0] : stops[0], starts[1] : stops[1]] = (
        shrink(thing.alpha, tuple((stops - starts).tolist()[::-1])) / 255
    )
    rows, columns = (slice(max(0, start - room), stop + room) for start, stop in zip(starts, stops, strict=True))
    return (rows, columns), whole[rows, columns]


def made_up_flow(
    rng: np.random.Generator, scene: Scene, dis: DIS, directions: int, resting: Collection[int] = (), limbs: float = 0
) -> list[Flow]:
    """Estimated flow to invented next and previous frames.

    Labelled things move, but for those whose index is in `resting`. `limbs` is the chance that only a part of one does.
    """
    grey, ground = dis.prepare(scene.image), dis.prepare(scene.ground)
    shape, unit = grey.shape, len(grey) / 160
    camera = _camera(rng, shape, unit)
    fastest = float(np.abs(camera).max())
    speed = log_uniform(
        rng, min(0.25 * unit + 0.12 * fastest, 3 * unit), 6 * unit
    )  # slower would drown in the camera's
    movers = [index for index, thing in enumerate(scene.things) if thing.labelled and index not in resting]
    layers = []
    for index, thing in enumerate(scene.things):
        room = round(3 * speed + 2 * fastest) + 2
        box, cover = _cover(thing, np.divide(shape, scene.image.shape[:2]), shape, room)
        motion = camera[box] * np.float32(1 if thing.labelled else 1 + thing.nearness)
        if index in movers:
            own = speed * (1 if index == movers[-1] else log_uniform(rng, 0.3, 1.5))
            field = _field(rng, cover.shape, own, int(rng.integers(1, 7)), rng.uniform(0, 0.9))
            motion += 1.5 * field * _limb(rng, cover) if rng.random() < limbs else field
        elif movers and rng.random() < 0.25:  # a bystander is seldom quite still
            motion += _field(rng, cover.shape, speed * rng.uniform(0, 0.08), 3, 1)
        layers.append(_Layer(box, cover, motion))
    if rng.random() < 0.3:  # water, smoke or leaves
        patches = (smooth_noise(rng, shape, 2, 1) - 0.4).clip(0, 1)
        camera = camera + _field(rng, shape, speed * rng.uniform(0.2, 1), 16, 1) * patches
    follow = np.zeros(2, np.float32)
    if movers and fastest and rng.random() < 0.45:  # the camera follows an object
        followed = layers[movers[-1]].motion
        follow = followed[followed.shape[0] // 2, followed.shape[1] // 2]
    shadow = np.float32(rng.uniform(0.3, 0.7)) if rng.random() < 0.25 else None
    light = unit * rng.uniform((-14, 0), (14, 7)).astype(np.float32)
    pixels = np.dstack(np.meshgrid(*(np.arange(n, dtype=np.float32) for n in shape[::-1])))
    noise = int(rng.choice([0, 1, 1, 1, 1, 2, 2, 4]))

    def frame(step: float) -> np.ndarray:
        def places(motion: Flow) -> np.ndarray:
            return pixels[: motion.shape[0], : motion.shape[1]] - np.float32(step) * (motion - follow)

        result = cv2.remap(ground, places(camera), None, 1, borderMode=cv2.BORDER_REFLECT)
        for box, cover, motion in layers:
            there = places(motion)
            if shadow:
                result[box] = result[box] * (1 - shadow * cv2.remap(cover, there - light, None, 1))
            front, weight = (cv2.remap(x, there, None, 1, borderMode=cv2.BORDER_REPLICATE) for x in (grey[box], cover))
            result[box] = cv2.blendLinear(front, result[box], weight, 1 - weight)
        return cv2.add(result, rng.integers(-noise, noise + 1, shape, np.int16), dtype=cv2.CV_8U)

    now = frame(0)
    return [dis(now, frame(sign * rng.uniform(0.8, 1.2))) for sign in (1, -1)[:directions]]
