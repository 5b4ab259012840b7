"""A report as one HTML page that needs no server or network."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any

from jinja2 import Environment, FileSystemLoader

from zvos.hardware import cores
from zvos.reports import pictures
from zvos.reports.charts import differences
from zvos.reports.comparison import Benchmark, Comparison
from zvos.reports.pictures import Place, as_jpeg, as_png, look
from zvos.reports.table import Table

SIDE = 400  # pixels of a picture's longer side
CLIPS, CLIP_FRAMES = 3, 100  # in the player, unless the user names sequences; a longer clip is thinned
STRIP_BYTES, PLAYER_BYTES = 6_000_000, 11_000_000  # the most that the still pictures and the player may take


def html(
    comparison: Comparison,
    tables: Sequence[Table],
    places: Sequence[Place],
    *,
    heading: str,
    charts: Mapping[str, str | None] | None = None,
    played: Sequence[tuple[Benchmark, str]] = (),
) -> str:
    """`places` are shown under `heading`. `played` are the player's sequences, by default the most disputed."""
    drawn = dict(charts or {})
    for benchmark in comparison.benchmarks:
        drawn[f"{benchmark.name}: change from {comparison.baseline.label}"] = differences(comparison, benchmark)
    template = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True).get_template("page.html")
    return template.render(
        comparison=comparison,
        tables=tables,
        charts={title: chart for title, chart in drawn.items() if chart},
        heading=heading,
        strips=_strips(comparison, places),
        clips=_clips(comparison, played or _disputed(comparison)),
        marks=comparison.labels(comparison.benchmarks)[1],
    )


def _name(comparison: Comparison, benchmark: Benchmark, sequence: str) -> str:
    return f"{benchmark.name}: {sequence}" if len(comparison.benchmarks) > 1 else sequence


def _strips(comparison: Comparison, places: Sequence[Place]) -> list[dict[str, Any]]:
    labels, strips, size = comparison.labels(comparison.benchmarks)[0], list[dict[str, Any]](), 0
    for place in places:
        view = look(comparison, place, SIDE)
        tiles = [] if view.image is None else [("Frame", as_jpeg(view.image))]
        if view.truth is not None:
            tiles.append(("Truth", as_jpeg(view.overlay(view.truth, colour=pictures.TRUTH_COLOUR))))
        for method, mask in view.masks.items():
            if mask is not None:
                j = method.scored[place.benchmark.name].runs[0]["per_frame"][place.sequence][place.frame][0]
                tiles.append((f"{labels[method]}: J {j:.1f}", as_jpeg(view.overlay(mask))))
        if (size := size + sum(len(picture) for _, picture in tiles)) > STRIP_BYTES and strips:
            break
        title = f"{_name(comparison, place.benchmark, place.sequence)}, frame {place.frame}"
        strips.append({"title": title, "tiles": tiles})
    return strips


def _disputed(comparison: Comparison) -> list[tuple[Benchmark, str]]:
    ranked = [
        (fmean(map(pictures.disagreement, frames.values())), benchmark, name)
        for benchmark in comparison.benchmarks
        for name, frames in pictures.j_by_frame(comparison, benchmark).items()
        if frames
    ]
    return [(benchmark, name) for _, benchmark, name in sorted(ranked, key=lambda entry: -entry[0])[:CLIPS]]


def _clips(comparison: Comparison, played: Sequence[tuple[Benchmark, str]]) -> list[dict[str, Any]]:
    """Each clip has an equal share of the bytes, and keeps as many evenly spaced frames as fit in it."""
    labels, clips = comparison.labels(comparison.benchmarks)[0], []
    for benchmark, sequence in played:
        scores = pictures.j_by_frame(comparison, benchmark)[sequence]

        def encode(frame: str, benchmark: Benchmark = benchmark, sequence: str = sequence) -> dict[str, Any]:
            view = look(comparison, Place(benchmark, sequence, frame), SIDE)
            truth, *masks = (None if mask is None else as_png(mask) for mask in (view.truth, *view.masks.values()))
            return {"name": frame, "image": as_jpeg(view.overlay(None), 70), "truth": truth, "masks": masks}

        with ThreadPoolExecutor(min(cores(), 8)) as pool:
            frames = list(pool.map(encode, list(scores)[:: -(-len(scores) // CLIP_FRAMES)]))
        frames = [frame | {"j": scores[frame["name"]]} for frame in frames]
        methods = [method for method, _ in pictures.pictured(comparison, benchmark)]
        clip = {
            "name": _name(comparison, benchmark, sequence),
            "methods": [labels[method] for method in methods],
            "baseline": methods.index(comparison.baseline) if comparison.baseline in methods else 0,
            "frames": frames[:: -(-len(json.dumps(frames)) * len(played) // PLAYER_BYTES)],
        }
        clips.append(clip)
    return clips
