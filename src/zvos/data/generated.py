"""Generated scenes: the data set that needs no download.

The object is a vivid textured shape that moves across a dull background, under a moving camera. Shapes of the same
kind that stand still, and patches of background that move, make sure that neither looks nor motion is enough alone.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from filelock import FileLock

from zvos.data.textures import smooth_noise
from zvos.files import cache_dir, fingerprint
from zvos.images import write_png
from zvos.structures import DataSet, Frame, Label, Mask, Video

VERSION = 1  # part of the folder's name: raise it when the pictures change


def _texture(rng: np.random.Generator, shape: tuple[int, int], vivid: bool) -> np.ndarray:
    hsv = [rng.uniform(0, 360), *(rng.uniform(0.75, 1, 2) if vivid else rng.uniform((0.05, 0.3), (0.3, 0.6)))]
    base = 255 * cv2.cvtColor(np.array([[hsv]], np.float32), cv2.COLOR_HSV2RGB)
    grain = sum(smooth_noise(rng, shape, max(2, shape[0] // cell), 1) for cell in (4, 9, 24))
    return base + 13 * grain + 9 * smooth_noise(rng, shape, max(2, shape[0] // 30), 3)


def _shape(rng: np.random.Generator, radius: float, vivid: bool) -> np.ndarray:
    """A premultiplied RGBA sprite."""
    side = 2 * int(1.7 * radius)
    angle = np.linspace(0, 2 * np.pi, 90)
    reach = radius * (1 + sum(rng.uniform(0, 0.2) * np.sin(k * angle + rng.uniform(0, 7)) for k in (2, 3, 5)))
    outline = side / 2 + np.reshape(reach, (-1, 1)) * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    alpha = cv2.fillPoly(np.zeros((side, side), np.uint8), [outline.astype(np.int32)], (1,))[..., None]
    return np.dstack([_texture(rng, (side, side), vivid) * alpha, alpha]).astype(np.float32)


def render(seed: tuple[int, ...], frames: int, height: int, width: int) -> Iterator[tuple[Frame, Mask]]:
    """One scene's frames and masks."""
    rng, size, unit = np.random.default_rng(seed), np.array([width, height]), height / 128
    ground = _texture(rng, (height, width), vivid=False).astype(np.float32)
    pan, zoom = rng.uniform(-1.5, 1.5, 2) * unit, rng.uniform(-0.005, 0.005)
    layers = []
    for vivid, moves in [(False, True)] + [(True, False)] * rng.integers(1, 3) + [(True, True)]:
        sprite = _shape(rng, rng.uniform(0.13, 0.22) * height, vivid)
        orbit, phase = moves * rng.uniform(0.17, 0.25) * height, rng.uniform(0, 7)
        centre = size * (rng.uniform(0.35, 0.65, 2) if vivid and moves else rng.uniform(0.1, 0.9, 2))
        layers.append(
            (sprite, centre, orbit, phase, moves * rng.uniform(-2, 2), rng.choice([-1, 1]) * rng.uniform(0.1, 0.16))
        )
    for t in range(frames):
        sway = 12 * np.sin(t / 12)  # the camera swings back, so that a scene of any length keeps its object
        camera = np.vstack([cv2.getRotationMatrix2D((width / 2, height / 2), 0, 1 + zoom * sway), [0, 0, 1]])
        camera[:2, 2] += pan * sway
        image = cv2.warpAffine(ground, camera[:2], (width, height), borderMode=cv2.BORDER_REFLECT)
        for sprite, centre, orbit, phase, spin, pace in layers:
            half = len(sprite) / 2
            place = np.vstack([cv2.getRotationMatrix2D((half, half), spin * t, 1), [0, 0, 1]])
            place[:2, 2] += centre - half + orbit * np.array([np.cos(phase + pace * t), np.sin(phase + pace * t)])
            layer = cv2.warpAffine(sprite, (camera @ place)[:2], (width, height))
            image = image * (1 - layer[..., 3:]) + layer[..., :3]
        yield image.clip(0, 255).astype(np.uint8), layer[..., 3] > 0.5


def generate(
    train: int = 96, dev: int = 4, test: int = 8, frames: int = 8, height: int = 128, width: int = 224
) -> DataSet:
    """Render the scenes into the cache, once, and index them."""
    root = cache_dir("scenes") / fingerprint([VERSION, frames, height, width])
    root.mkdir(parents=True, exist_ok=True)

    def scene(split: int, name: str, number: int) -> Video:
        images, masks = ([root / kind / name / f"{t:05d}.png" for t in range(frames)] for kind in ("frames", "masks"))
        if not all(map(Path.exists, images + masks)):
            for t, (image, mask) in enumerate(render((split, number), frames, height, width)):
                write_png(images[t], image)
                write_png(masks[t], mask * np.uint8(255))
        return Video(name, tuple(map(str, images)), {t: Label((str(path),)) for t, path in enumerate(masks)})

    with FileLock(root / ".lock"):
        splits = [
            tuple(scene(split, f"{name}-{number:02d}", number) for number in range(count))
            for split, (name, count) in enumerate({"train": train, "dev": dev, "test": test}.items())
        ]
    return DataSet("generated", "generated scenes", splits[0], splits[1], splits[2])
