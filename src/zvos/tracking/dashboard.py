"""The W&B workspace that shows what `logger=wandb` logs."""

from typing import Any

from zvos.errors import ZvosError, import_extra

TOGGLES = ("row", "backbone", "mat_layers", "affinity", "ssa", "mining", "branches", "reciprocal", "fusion", "seed")


def workspace(entity: str, project: str) -> Any:
    ws = import_extra("wandb_workspaces.workspaces", "wandb")
    wr = import_extra("wandb_workspaces.reports.v2", "wandb")
    axes = [*map(wr.Config, TOGGLES), wr.SummaryMetric("J_mean"), wr.SummaryMetric("F_mean")]
    curves = ("loss/total", "dev/J", "dev/F", "frames_per_second")
    sections = {
        "Ablation": [
            wr.ParallelCoordinatesPlot(columns=[wr.ParallelCoordinatesPlotColumn(metric=axis) for axis in axes]),
            wr.BarPlot(title="J and F by row", metrics=["J_mean", "F_mean"], groupby="label", groupby_aggfunc="mean"),
        ],
        "Training": [wr.LinePlot(title=curve, x="step", y=[curve]) for curve in curves],
        "Sequences": [wr.WeavePanelSummaryTable(table_name="sequences"), wr.MediaBrowser(media_keys=["masks"])],
        "Attention": [wr.MediaBrowser(media_keys=[key], num_columns=1) for key in ("attention", "boundaries")],
    }
    return ws.Workspace(
        entity=entity,
        project=project,
        name="zvos ablations",
        sections=[ws.Section(name=name, panels=panels, is_open=True) for name, panels in sections.items()],
    )


def create(entity: str, project: str) -> str:
    """Save the workspace, and return its address."""
    view = workspace(entity, project)
    try:
        return view.save().url
    except Exception as error:  # the client passes on errors of its transport
        raise ZvosError(f"W&B did not save the dashboard: {error}. Run `wandb login`, and log a run first.") from error
