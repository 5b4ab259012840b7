"""Which frames each benchmark scores, and how their scores are averaged."""

from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any

import cv2
import numpy as np

from zvos.errors import ZvosError
from zvos.structures import Mask, Video

PROTOCOLS = ("davis16", "fbms", "youtube-objects")
MEASURES = ("J_mean", "J_recall", "J_decay", "F_mean", "F_recall", "F_decay", "JF_mean")

Scores = Mapping[str, Mapping[int, tuple[float, float]]]  # sequence -> frame index -> (J, F), from 0 to 1
Summary = dict[str, Any]


def scored(protocol: str, video: Video) -> list[int]:
    """Indices of the frames that count: the labelled ones, less the video's first and last under `davis16`."""
    _require_known(protocol)
    skipped = (0, len(video.frames) - 1) if protocol == "davis16" else ()
    return [index for index in sorted(video.labels) if index not in skipped]


def fit(pred: Mask, truth: Mask, protocol: str, name: str) -> Mask:
    """`pred` at the annotation's size. Only YouTube-Objects, whose annotations are reduced, allows another size."""
    if pred.shape == truth.shape:
        return pred
    (height, width), (true_height, true_width) = pred.shape, truth.shape
    if protocol != "youtube-objects" or height < true_height or width < true_width:
        raise ZvosError(
            f"{name} is {width}x{height}, but its annotation is {true_width}x{true_height}. "
            "Masks must have the size of the annotated frames."
        )
    return cv2.resize(pred * np.uint8(255), (true_width, true_height), interpolation=cv2.INTER_AREA) > 127


def summarize(scores: Scores, protocol: str, groups: Mapping[str, str] | None = None) -> Summary:
    """Mean, recall and decay in percent: over frames, then over sequences, or classes for `youtube-objects`."""
    _require_known(protocol)
    if unscored := [name for name, frames in scores.items() if not frames]:
        raise ZvosError(
            f"No frame to score in {', '.join(unscored)}. The davis16 protocol leaves out each sequence's "
            "first and last frame; the fbms protocol scores every labelled frame."
        )
    if not scores:
        raise ZvosError("There is no sequence to score")
    sequences = {name: _sequence(frames) for name, frames in scores.items()}
    summary: Summary = {"protocol": protocol, **_mean(sequences.values())}
    if protocol == "youtube-objects":
        members: dict[str, list[dict[str, float]]] = {}
        for name, row in sequences.items():
            if not (group := (groups or {}).get(name)):
                raise ZvosError(
                    f"The youtube-objects protocol averages over classes, and {name} has none. "
                    "Name each sequence after its class, as in cat_0001, or use the fbms protocol."
                )
            members.setdefault(group, []).append(row)
        classes = {group: _mean(members[group]) for group in sorted(members)}
        summary |= {**_mean(classes.values()), "classes": classes, "over_sequences": _mean(sequences.values())}
    return summary | {"frames": sum(map(len, scores.values())), "sequences": sequences}


def _require_known(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise ZvosError(f"Unknown protocol {protocol!r}. Choose one of: {', '.join(PROTOCOLS)}")


def _sequence(frames: Mapping[int, tuple[float, float]]) -> dict[str, float]:
    table = np.array([frames[index] for index in sorted(frames)], np.float64)
    edges = np.round(np.linspace(1, len(table), 5) + 1e-10).astype(np.int64) - 1
    row = {}
    for measure, values in zip("JF", table.T, strict=True):
        decay = values[edges[0] : edges[1] + 1].mean() - values[edges[3] : edges[4] + 1].mean()
        row[f"{measure}_mean"] = 100 * float(values.mean())
        row[f"{measure}_recall"] = 100 * float((values > 0.5).mean())
        row[f"{measure}_decay"] = 100 * float(decay)
    return row | {"JF_mean": (row["J_mean"] + row["F_mean"]) / 2}


def _mean(rows: Iterable[Mapping[str, float]]) -> dict[str, float]:
    rows = list(rows)
    return {measure: fmean(row[measure] for row in rows) for measure in MEASURES}
