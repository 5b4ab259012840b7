"""A sweep's page, and its training curves."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from zvos.analysis.results import Results
from zvos.reports import charts, page, pictures, tables
from zvos.reports.table import Table

ACROSS = 3  # panels in a line


def curves(results: Results) -> str | None:
    """The last stage's losses and development score, each on its own axes, with a line for each job."""
    logs = [(row, job.curves()) for row in results.finished for job in row.jobs]
    logged = {metric for _, log in logs for metric in log}
    losses = sorted((metric for metric in logged if metric.startswith("loss/")), key=lambda m: (m != "loss/total", m))
    panels = {metric: f"Loss: {metric.removeprefix('loss/')}" for metric in losses}
    panels |= {"dev/JF": "Development J&F"} if "dev/JF" in logged else {}
    if not panels:
        return None
    across = 2 if len(panels) == 4 else min(ACROSS, len(panels))
    down = -(-len(panels) // across)
    figure = Figure((11, 0.6 + 3 * down), layout="constrained")
    for number, (metric, label) in enumerate(panels.items(), 1):
        axes, lines = (
            figure.add_subplot(down, across, number),
            [(row, log[metric]) for row, log in logs if metric in log],
        )
        positive = metric in losses and all(value > 0 for _, points in lines for value in points.values())
        axes.set(xlabel="Step", yscale="log" if positive else "linear")
        axes.set_ylabel(label, parse_math=False)
        for row, points in lines:
            marker = "o" if len(points) < 12 else None
            axes.plot(list(points), list(points.values()), marker=marker, alpha=0.8, **charts.line_style(results, row))
    return charts.finish_chart(figure, results, results.finished)


def differences(results: Results) -> str | None:
    """Each row's change in J from the baseline, by sequence."""
    return next(filter(None, (charts.differences(results, benchmark) for benchmark in results.benchmarks)), None)


def html(results: Results, leading: Sequence[Table]) -> str:
    """The page, with the `leading` tables before those that only it has."""
    details = [
        tables.settings_table(results),
        tables.main_table(results, "Mean, recall and decay"),
        tables.saliency_table(results),
        *tables.breakdowns(results),
    ]
    shown = [*leading, *(table for table in details if table.columns)]
    places = pictures.choose_places(results, pictures.worst)
    return page.html(results, shown, places, heading="Worst frames", charts={"Training": curves(results)})
