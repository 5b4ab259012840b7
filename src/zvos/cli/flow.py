"""`zvos data flow`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def flow(
    root: Annotated[Path, Argument(help="The data set's folder, or its parent.")],
    dataset: Annotated[str, Option(help="The reader's name.")] = "auto",
    estimator: Annotated[str, Option("--flow", help="dis, on all cores, or raft, on the GPU if there is one.")] = "dis",
    size: Annotated[int | None, Option(min=48, help="flow.size, if not the estimator's default.")] = None,
) -> None:
    """Fill the flow cache for every labelled frame, in both directions."""
    from zvos.data.sets import index_set
    from zvos.flow.cache import FlowCache
    from zvos.flow.estimators import make_estimator

    cache = FlowCache(make_estimator(estimator, "auto", **({"size": size} if size else {})))
    data, index = index_set(dataset, root)
    index.raise_faults(data.name)
    frames = [(video, t) for video in data.train + data.dev + data.test if len(video.frames) > 1 for t in video.labels]
    cache.fill(frames, directions=2)
    print(f"Flow for {len(frames)} frames is in {cache.folder}")
