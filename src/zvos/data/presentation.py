"""Changes of a training frame that leave its object as it is: captions and logos, dim light, and compression."""

import string

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from zvos.data.textures import log_uniform
from zvos.flow.estimators import shrink
from zvos.structures import Flow, Frame


def draw_overlay(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    """`(H, W, 4)` RGBA with a caption, a logo or both."""
    height, width = size
    canvas = Image.new("RGBA", (width, height))
    draw, kind = ImageDraw.Draw(canvas), rng.integers(4)

    def colour(grey: int) -> tuple[int, ...]:
        return (grey,) * 3 if rng.random() < 0.6 else tuple(rng.integers(256, size=3).tolist())

    def write(place: tuple[float, float], letters: int, points: float, band: bool) -> None:
        alphabet = [*(string.ascii_lowercase if rng.random() < 0.6 else string.ascii_uppercase + "0123"), *" " * 6]
        words, font = "".join(rng.choice(alphabet, letters)), ImageFont.load_default(max(4, round(points)))
        if band:
            box = np.add(draw.textbbox(place, words, font, "mm"), np.array([-1, -1, 1, 1]) * points / 3)
            draw.rectangle(box.tolist(), (*colour(0), int(rng.integers(120, 256))))
        ink, outline = colour(255), round(points * rng.uniform(0, 0.1))
        draw.text(place, words, ink, font, "mm", stroke_width=outline, stroke_fill=colour(0) if kind % 2 else ink)

    if kind:
        points, band = height * log_uniform(rng, 0.035, 0.11), rng.random() < 0.3
        y = height * (rng.uniform(0.8, 0.95) if rng.random() < 0.7 else rng.uniform(0.05, 0.8))
        for line in range(rng.integers(1, 3)):
            write((width * rng.uniform(0.35, 0.65), y - 1.3 * line * points), int(rng.integers(6, 40)), points, band)
    if kind < 3:
        radius = height * log_uniform(rng, 0.035, 0.11)
        x, y = (abs(side * rng.integers(2) - radius * rng.uniform(1.1, 2.5)) for side in (width, height))
        if rng.random() < 0.75:
            draw.regular_polygon((x, y, radius), int(rng.choice([3, 4, 5, 40, 40])), fill=colour(128))
        write((x, y), int(rng.integers(1, 6)), radius * rng.uniform(0.6, 1.1), False)
    return np.array(canvas)


def overlaid(overlay: np.ndarray, frame: Frame, fields: list[Flow]) -> tuple[Frame, list[Flow]]:
    """An overlay stands still in the frame. Its edges are so strong that estimated flow stops well around it too."""
    alpha = overlay[..., 3] / np.float32(255)

    def held(field: Flow) -> Flow:
        reach = cv2.GaussianBlur(shrink(alpha, field.shape[1::-1]), (0, 0), len(field) / 50)
        return field * (1 - 4 * reach).clip(0)[..., None]

    blended = np.asarray(cv2.blendLinear(overlay[..., :3].copy(), frame, alpha, 1 - alpha), np.uint8)
    return blended, [held(field) for field in fields]


def degraded(rng: np.random.Generator, frame: Frame) -> Frame:
    """Darker and noisy, or small and compressed, or both."""
    size, kind = frame.shape[1::-1], rng.integers(4)
    if kind < 2:
        noise = rng.standard_normal(frame.shape[:2], np.float32)[..., None] * np.float32(rng.uniform(1, 5))
        frame = np.asarray(cv2.convertScaleAbs(frame * np.float32(log_uniform(rng, 0.15, 0.7)) + noise))
    if kind > 0:
        zoom, quality = rng.uniform(0.35, 0.8), round(log_uniform(rng, 12, 70))
        small = shrink(frame, (max(1, round(size[0] * zoom)), max(1, round(size[1] * zoom))))
        file = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        frame = np.asarray(cv2.resize(np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR)), size))
    return frame
