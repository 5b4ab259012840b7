"""A sweep's table: each row's seeds, scores, change from the baseline and cost, beside the paper's figures."""

from statistics import fmean

from zvos.analysis.results import Results, Row
from zvos.errors import ZvosError
from zvos.reports import formats, tables
from zvos.reports.table import Cell, Column, Table

ATTENDED = 3  # frames of each sequence on which attention is measured


def sweep_table(results: Results) -> Table:
    rows, (labels, marks) = results.methods, results.labels(results.benchmarks)
    columns = [Column("Seeds", [tables.figure_cell(len(row.jobs), "{}") for row in rows])]
    for benchmark in results.benchmarks:
        for key, name in tables.MEANS.items():
            cells = [tables.score_cell(row, benchmark, key) for row in rows]
            columns.append(Column(name, cells, tables.group_name(results, benchmark)))
            columns += [] if key == "JF_mean" else [tables.change_column(results, rows, benchmark, key)]
    columns.append(Column("J&F before", [_before(row) for row in rows]))
    columns += tables.cost_columns(rows)
    for key in ("J_mean", "F_mean"):
        figures = (next(iter(row.published.values())).get(key) for row in rows)
        columns.append(Column(f"Published {tables.MEANS[key]}", [tables.figure_cell(f, "{:g}") for f in figures]))
    shaded = rows.index(results.baseline) if len(rows) > 1 else None
    caption = tables.sentences(_caption(results), marks)
    return Table(results.title, "Row", [labels[row] for row in rows], columns, caption, shaded=shaded).filled()


def attention_table(results: Results) -> Table:
    """For each block with attention, the share of its weight that falls on the object, averaged over seeds."""
    from zvos.analysis.attention import attention_on_object

    shares = {}
    for row in results.finished:
        videos = next(
            list(benchmark.videos.values()) for benchmark in results.benchmarks if benchmark.name in row.scored
        )
        models = [model for job in row.jobs if videos and (model := job.model())]
        shares[row] = [attention_on_object(model, videos, ATTENDED) for model in models]
    blocks = dict.fromkeys(block for seeds in shares.values() for seed in seeds for block in seed)
    if not blocks:
        raise ZvosError("No row has a built-in network with attention, with its checkpoint and its data at hand")
    columns = []
    for block in blocks:
        found = [[seed[block] for seed in seeds if block in seed] for seeds in shares.values()]
        for part, name in enumerate(("On object", "Uniform")):
            means = (100 * fmean(share[part] for share in own) if own else None for own in found)
            columns.append(Column(name, [tables.figure_cell(mean) for mean in means], block))
    labels, marks = results.labels(results.benchmarks)
    caption = (
        "The percentage of an attention's weight that queries on the object give to the object, and what uniform "
        f"attention would give, over {ATTENDED} frames of each scored sequence."
    )
    return Table("Attention", "Row", [labels[row] for row in shares], columns, tables.sentences(caption, marks))


def markdown(results: Results) -> str:
    return formats.markdown(results, [sweep_table(results)])


def _before(row: Row) -> Cell:
    """The score of the model that a fine-tuning started from."""
    scores = [job.scores["before"]["JF_mean"] for job in row.jobs if job.scores.get("before")]
    return tables.figure_cell(fmean(scores) if scores else None)


def _caption(results: Results) -> str:
    if not results.finished:
        return "No job has finished."
    parts, seeds = [tables.scored_on(results.benchmarks)], any(len(row.jobs) > 1 for row in results.finished)
    if seeds:
        parts.append("± is the standard deviation over seeds.")
    if len(results.finished) > 1 and results.baseline.scored:
        over = "seeds and sequences" if seeds else "sequences"
        parts.append(f"Changes are from {results.baseline.label}, with a paired bootstrap over {over}.")
        if not seeds and any(row.jobs[0].record for row in results.finished):
            parts.append("With one seed a row, the intervals leave out the luck of training.")
    parts.append(results.cost_method)
    if any(figures for row in results.methods for figures in row.published.values()):
        parts.append("Published figures are the paper's, from its own recipe on DAVIS-16 val.")
    notes = (note for row in results.finished for job in row.jobs for note in job.scores.get("notes", ()))
    return tables.sentences(*parts, *dict.fromkeys(notes))
