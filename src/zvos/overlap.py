"""What must be said beside a score: that the model trained on the videos, or that they are part of a split."""

from zvos.checkpoint import Blueprint
from zvos.structures import DataSet


def score_marks(blueprint: Blueprint | None, data: DataSet, split: str) -> list[str]:
    """Short phrases, to be shown wherever the score is. `blueprint` is None for masks that were made elsewhere."""
    count, absent = len(getattr(data, split)), data.absent.get(split, 0)
    return [f"only {count} of the split's {count + absent} videos"] if absent else []
