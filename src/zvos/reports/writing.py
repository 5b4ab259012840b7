"""Writing a report's files."""

from collections.abc import Sequence
from pathlib import Path

from zvos.files import atomic
from zvos.reports import formats
from zvos.reports.comparison import Comparison
from zvos.reports.table import Table


def write_report(folder: Path, comparison: Comparison, tables: Sequence[Table], page: str) -> None:
    """Write `report.md`, `.tex`, `.csv` and `.html`, and print the first table."""
    texts = {
        "md": formats.markdown(comparison, tables),
        "tex": formats.latex(comparison, tables),
        "csv": formats.csv(comparison),
        "html": page,
    }
    for suffix, text in texts.items():
        with atomic(folder / f"report.{suffix}") as partial:
            partial.write_text(text, encoding="utf-8", errors="replace")  # a file's name may be any bytes
    print(formats.markdown(comparison, tables[:1]))
    print(f"Page: {(folder / 'report.html').resolve().as_uri()}")
