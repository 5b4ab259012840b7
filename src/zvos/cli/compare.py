"""`zvos compare`: any methods on any data sets, as a paper's results section."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from zvos.cli.output import write_utf8
from zvos.cli.score import ENCODINGS
from zvos.errors import ZvosError

if TYPE_CHECKING:
    from zvos.reports.methods import Target
    from zvos.reports.pictures import Place

MOST_SHOWN = 12  # frames in the figure, and sequences in the player
_GENERIC = ("masks", "model.ckpt", "annotations", "480p")  # names that say less than their folder's


def compare(
    methods: Annotated[
        list[str], Argument(help="Folders of masks, jobs, checkpoints or shipped models, each as PATH or NAME=PATH.")
    ],
    data: Annotated[list[str], Option(help="A data set or a folder of annotations, as PATH or NAME=PATH. Repeatable.")],
    out: Annotated[Path, Option("--out", "-o", help="Gets the report, the figure and the predictions that are made.")],
    baseline: Annotated[str | None, Option(help="The method to compare with. By default the first.")] = None,
    published: Annotated[Path | None, Option(help="A YAML file of published figures.")] = None,
    attributes: Annotated[list[str] | None, Option(help="A YAML file of attributes, as FILE or SET=FILE.")] = None,
    frame: Annotated[list[str] | None, Option(help="A frame for the figure, as SEQUENCE/FRAME. Repeatable.")] = None,
    play: Annotated[list[str] | None, Option(help="A sequence for the page's player. Repeatable.")] = None,
    temporal: Annotated[bool, Option("--temporal", help="Also measure temporal stability T.")] = False,
    cost: Annotated[bool, Option(help="Measure the cost of the methods that zvos can run.")] = True,
    split: Annotated[str, Option(help="test, dev or train.")] = "test",
    protocol: Annotated[list[str] | None, Option(help="Which frames count, as NAME or SET=NAME.")] = None,
    encoding: Annotated[list[str] | None, Option(help=f"Of masks, as NAME or METHOD=NAME: {ENCODINGS}")] = None,
    label_encoding: Annotated[list[str] | None, Option(help="Of annotations, as NAME or SET=NAME.")] = None,
    trust_code: Annotated[bool, Option("--trust-code", help="Let checkpoints import the code that they name.")] = False,
) -> None:
    """Compare methods on data sets: tables in Markdown, LaTeX and CSV, a figure, and a page."""
    from zvos.hardware import keep_freed_memory
    from zvos.reports import pictures, tables
    from zvos.reports.comparison import Comparison
    from zvos.reports.cost import add_costs
    from zvos.reports.figure import write_figure
    from zvos.reports.listings import read_published
    from zvos.reports.methods import enter, open_target
    from zvos.reports.page import html
    from zvos.reports.writing import write_report

    write_utf8()
    keep_freed_memory()
    sources, roots = _named(methods, "methods"), _named(data, "data sets")
    if baseline is not None and baseline not in sources:
        raise ZvosError(f"There is no method {baseline!r}. The methods are: {', '.join(sources)}")
    if split not in ("test", "dev", "train"):
        raise BadParameter("it must be test, dev or train", param_hint="--split")
    if out.exists() and not out.is_dir():
        raise ZvosError(f"Cannot write to {out}: it is not a folder")

    # Everything that can be refused is, before any model runs.
    protocols, labels = _for_each(protocol, roots), _for_each(label_encoding, roots)
    lists = {name: Path(file) for name, file in _for_each(attributes, roots).items()}
    targets = [
        open_target(name, Path(root).expanduser(), split, protocols.get(name), labels.get(name), lists.get(name))
        for name, root in roots.items()
    ]
    places, played = (
        [_find_frame(text, targets) for text in frame or ()],
        [_find_sequence(n, targets) for n in play or ()],
    )
    if max(len(places), len(played)) > MOST_SHOWN:
        raise ZvosError(f"--frame and --play may each be given up to {MOST_SHOWN} times")
    quoted = read_published(published, roots) if published else []
    entrants, encodings = (
        [enter(label, source, trust_code) for label, source in sources.items()],
        _for_each(encoding, sources),
    )
    given = [
        (entrant, target, entrant.find_masks(target, encodings.get(entrant.method.label)))
        for entrant in entrants
        for target in targets
        if not entrant.segmenter
    ]

    for entrant, target, saved in given:
        entrant.score(target, saved, temporal)
    models = [entrant for entrant in entrants if entrant.segmenter]
    for entrant in models:
        for target in targets:
            entrant.score(target, entrant.make_masks(target, out / "predictions"), temporal)
    rows = {entrant.method.label: entrant.method for entrant in entrants}
    benchmarks, chosen = [target.benchmark for target in targets], rows[baseline or next(iter(rows))]
    comparison = Comparison(f"Comparison on {' and '.join(roots)}", benchmarks, [*rows.values(), *quoted], chosen)
    if cost:
        add_costs(comparison, {entrant.method: entrant.source for entrant in models}, out, trust_code)

    heading = "Chosen frames" if places else "Where the methods differ most" if len(rows) > 1 else "Worst frames"
    places = places or pictures.choose_places(comparison, pictures.disagreement)
    write_figure(comparison, places, out)
    builders = tables.main_table, tables.changes_table, tables.saliency_table, tables.cost_table
    made = [table for build in builders if (table := build(comparison)).columns] + list(tables.breakdowns(comparison))
    shown = [table for table in (*made, tables.settings_table(comparison)) if table.columns]
    sequences = [(target.benchmark, name) for target, name in played]
    write_report(out, comparison, made, html(comparison, shown, places, heading=heading, played=sequences))


def _named(arguments: Sequence[str], what: str) -> dict[str, str]:
    """By name. A sweep's folders have `=` in their own names, so a path that exists is never split."""
    pairs: list[tuple[str | None, str]] = []
    for text in arguments:
        name, equals, path = text.partition("=")
        is_named = equals and name and path and not os.path.exists(text) and (os.path.exists(path) or "/" not in name)
        pairs.append((name, path) if is_named else (None, text))
    names = [name or _default_name(path, 1) for name, path in pairs]
    names = [
        own or _default_name(path, 2) if names.count(name) > 1 else name
        for name, (own, path) in zip(names, pairs, strict=True)
    ]
    for name in names:
        if names.count(name) > 1:
            raise ZvosError(f"Two {what} are called {name}. Give each its own name, as in NAME=PATH")
    return {name: path for name, (_, path) in zip(names, pairs, strict=True)}


def _default_name(source: str, parts: int) -> str:
    path = Path(os.path.abspath(os.path.expanduser(source)))
    while path.name.lower() in _GENERIC:
        path = path.parent
    return "/".join((path.with_suffix("") if path.is_file() else path).parts[-parts:])


def _for_each(arguments: Sequence[str] | None, names: Collection[str]) -> dict[str, str]:
    """From values that are given for all the names, or as `NAME=VALUE` for one."""
    general, particular = {}, {}
    for text in arguments or ():
        if owners := [name for name in names if text.startswith(f"{name}=")]:
            owner = max(owners, key=len)
            particular[owner] = text.removeprefix(f"{owner}=")
        elif "=" in text and not os.path.exists(text):
            raise ZvosError(f"{text} must start with one of these names: {', '.join(names)}")
        else:
            general = dict.fromkeys(names, text)
    return general | particular


def _find_sequence(text: str, targets: Sequence[Target]) -> tuple[Target, str]:
    """`text` is `SEQUENCE`, or `SET/SEQUENCE` where two sets have one of that name."""
    found = [(t, name) for t in targets for name in t.benchmark.videos if text in (name, f"{t.benchmark.name}/{name}")]
    if len(found) > 1:
        raise ZvosError(f"Several sets have a sequence {text}: say which, as in {found[0][0].benchmark.name}/{text}")
    if not found:
        raise ZvosError(f"No sequence called {text!r} is scored")
    return found[0]


def _find_frame(text: str, targets: Sequence[Target]) -> Place:
    """The frame is given by its file's name, or by the number that ends it."""
    from zvos.data.sets.index import pair, stem
    from zvos.metrics.protocols import scored
    from zvos.reports.pictures import Place
    from zvos.video.source_frame import list_some

    sequence, slash, frame = text.replace("\\", "/").rpartition("/")
    if not slash:
        raise ZvosError(f"--frame takes SEQUENCE/FRAME, as in dog/00010, not {text!r}")
    target, name = _find_sequence(sequence, targets)
    video = target.benchmark.videos[name]
    frames = [video.frames[index] for index in scored(target.data.protocol, video)]
    (index,) = pair([frame], frames)
    if index is None:
        raise ZvosError(f"{name} has no scored frame {frame}. It has {list_some([stem(file) for file in frames], 5)}")
    return Place(target.benchmark, name, stem(frames[index]))
