"""What a model loses when only the presentation of the development split changes.

    python benchmarks/presentation.py DAVIS fast [balanced ...]

It prints a Markdown table of J on the clips as they are, and of the J lost by each change.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

import zvos
from zvos.data.catalog import open_data
from zvos.images import read_frame
from zvos.metrics.frame import region_j
from zvos.structures import Frame, Mask, Video

FRAMES = 24  # from the middle of each sequence
Clip = list[tuple[Frame, Mask]]


def portrait(clip: Clip) -> Clip:
    """Cut to 9:16 about the object's mean place."""
    height, width = clip[0][1].shape
    narrow, columns = height * 9 // 16, sum(mask.sum(axis=0) for _, mask in clip)
    left = int(np.clip(np.average(np.arange(width), weights=columns + 1e-9) - narrow / 2, 0, width - narrow))
    return [(frame[:, left : left + narrow], mask[:, left : left + narrow]) for frame, mask in clip]


def between_bars(clip: Clip, blurred: bool) -> Clip:
    """In the middle of a frame that is turned the other way: 16:9 or 9:16."""
    height, width = clip[0][1].shape
    size = (height, height * 16 // 9) if height > width else (width * 16 // 9, width)
    top, left = (size[0] - height) // 2, (size[1] - width) // 2
    place, framed = np.s_[top : top + height, left : left + width], []
    for frame, mask in clip:
        ground = cv2.GaussianBlur(cv2.resize(frame, (64, 64), interpolation=cv2.INTER_AREA), (0, 0), 2)
        canvas, truth = cv2.resize(ground * blurred, size[::-1]), np.zeros(size, bool)
        canvas[place], truth[place] = frame, mask
        framed.append((compressed(canvas, 85), truth))
    return framed


def compressed(frame: Frame, quality: int) -> Frame:
    return cv2.imdecode(cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


def captioned(clip: Clip) -> Clip:
    changed = [(frame.copy(), mask) for frame, mask in clip]
    for frame, _ in changed:
        height, width = frame.shape[:2]
        cv2.circle(frame, (width - 70, 60), 38, (220, 30, 30), -1)
        cv2.putText(frame, "TV", (width - 98, 75), cv2.FONT_HERSHEY_DUPLEX, 1.4, (255, 255, 255), 3)
        for colour, thickness in (((0, 0, 0), 7), ((255, 255, 255), 2)):
            words = "And here it comes round again"
            cv2.putText(frame, words, (width // 6, height - 36), cv2.FONT_HERSHEY_SIMPLEX, 1.15, colour, thickness)
    return changed


def dim(clip: Clip) -> Clip:
    rng = np.random.default_rng(0)
    return [((x / 4 + rng.normal(0, 3, x.shape)).clip(0, 255).astype(np.uint8), mask) for x, mask in clip]


def coarse(clip: Clip) -> Clip:
    small = [compressed(cv2.resize(frame, (426, 240), interpolation=cv2.INTER_AREA), 20) for frame, _ in clip]
    return [(cv2.resize(frame, mask.shape[::-1]), mask) for frame, (_, mask) in zip(small, clip, strict=True)]


# Each change, and the clip without it that it is measured against.
CHANGES: dict[str, tuple[Callable[[Clip], Clip], Callable[[Clip], Clip]]] = {
    "Portrait between black bars": (lambda clip: between_bars(clip, False), portrait),
    "Portrait between blurred bars": (lambda clip: between_bars(clip, True), portrait),
    "Landscape in a black 9:16 frame": (lambda clip: between_bars(clip, False), list),
    "Landscape in a blurred 9:16 frame": (lambda clip: between_bars(clip, True), list),
    "A logo and a subtitle": (captioned, list),
    "A quarter of the light, with noise": (dim, list),
    "240p JPEG at quality 20": (coarse, list),
}


def clips(videos: Sequence[Video]) -> Iterator[Clip]:
    for video in videos:
        first = max(0, (len(video.frames) - FRAMES) // 2)
        yield [(read_frame(video.frames[t]), video.labels[t].read()) for t in sorted(video.labels)[first:][:FRAMES]]


def losses(model: str, videos: Sequence[Video], **options: str) -> dict[str, float]:
    segmenter = zvos.load(model, **options)

    def mean_j(change: Callable[[Clip], Clip], cut: Callable[[Clip], Clip]) -> float:
        scores = []
        for clip in (change(cut(clip)) for clip in clips(videos)):
            masks = segmenter.segment([frame for frame, _ in clip])
            scores.append(np.mean([region_j(mask, truth) for mask, (_, truth) in zip(masks, clip, strict=True)]))
        return 100 * float(np.mean(scores))

    plain = {cut: mean_j(list, cut) for cut in (list, portrait)}
    return {"J as they are": plain[list]} | {
        name: plain[c] - mean_j(change, c) for name, (change, c) in CHANGES.items()
    }


def print_table(data: str | Path, models: Sequence[str], **options: str) -> None:
    columns = [losses(model, open_data("auto", str(data)).dev, **options) for model in models]
    print(f"| | {' | '.join(models)} |\n|---|{'--:|' * len(columns)}")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name]:.1f}' for column in columns)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--bars", default="auto", help="as in zvos segment")
    given = parser.parse_args()
    print_table(given.data, given.models, bars=given.bars)
