"""A table as text, before any format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple


class Cell(NamedTuple):
    text: str = ""
    value: float | None = None  # to sort by
    bold: bool = False


class Column(NamedTuple):
    name: str
    cells: Sequence[Cell]
    group: str = ""  # a heading over neighbouring columns


@dataclass(frozen=True)
class Table:
    title: str
    corner: str  # the heading over the rows' names
    rows: Sequence[str]
    columns: Sequence[Column]
    caption: str = ""
    apart: int | None = None  # the row from which figures are published ones
    shaded: int | None = None  # the baseline's row

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each heading with the number of its columns; empty if there is none."""
        groups = [(name, len(list(members))) for name, members in groupby(self.columns, lambda column: column.group)]
        return groups if any(name for name, _ in groups) else []

    def lines(self) -> Iterator[tuple[str, list[Cell]]]:
        return ((name, [column.cells[row] for column in self.columns]) for row, name in enumerate(self.rows))

    def filled(self) -> "Table":
        """Without the columns that have nothing in them."""
        return replace(self, columns=[column for column in self.columns if any(cell.text for cell in column.cells)])
