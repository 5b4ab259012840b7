"""Tables as Markdown and LaTeX, and a comparison's figures as CSV. Users' names stay plain text in each."""

import io
import re
from collections.abc import Iterator, Sequence
from csv import DictWriter
from dataclasses import replace
from itertools import groupby
from statistics import stdev
from typing import Any

from zvos.reports.comparison import Comparison, Cost, Method
from zvos.reports.intervals import Change
from zvos.reports.table import Cell, Column, Table
from zvos.reports.tables import HEADINGS, MEANS

_MARKDOWN = re.compile(r"([\\`*<>|&$~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:]))")
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"${c}$" for c in "<>|"}
    | {c: f"{{{c}}}" for c in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"±": r"$\pm$", "Δ": r"$\Delta$", "†": r"\dag{}", "‡": r"\ddag{}", "§": r"\S{}", "¶": r"\P{}"}
)
_LATEX_ROWS, _LATEX_WIDTH = 45, 495  # that fit on a page; in points, across the two columns of CVPR's style
_SMALL, _SMALLER = (5.0, 12), (4.4, 4)  # about how many points a digit and a gap between columns take


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def markdown(comparison: Comparison, tables: Sequence[Table]) -> str:
    """The first table stands under the title, and each of the others under its own."""

    def escape(text: str) -> str:
        return _MARKDOWN.sub(r"\\\1", _one_line(text))

    parts = [f"# {escape(comparison.title)}"]
    for number, table in enumerate(tables):
        header = [escape(table.corner), *(escape(f"{column.group} {column.name}") for column in table.columns)]
        lines = [header, ["---", *["--:"] * len(table.columns)]]
        for name, cells in table.lines():
            lines.append([escape(name), *(f"**{cell.text}**" if cell.bold else escape(cell.text) for cell in cells)])
        parts += [f"## {escape(table.title)}"] if number else []
        parts += ["\n".join(f"| {' | '.join(line)} |" for line in lines), escape(table.caption)]
    if comparison.problems:
        parts.append("Jobs without scores:")
        parts.append("\n".join(f"- {escape(name)}: {escape(why)}" for name, why in comparison.problems))
    return "\n\n".join(filter(None, parts)) + "\n"


def latex(comparison: Comparison, tables: Sequence[Table]) -> str:
    """Tables that need only the booktabs package. One that is too large for a page is split."""
    missing = f" Jobs without scores: {len(comparison.problems)}." if comparison.problems else ""
    parts = [_latex_table(part, missing) for table in tables for part in _pages(table)]
    # LaTeX can keep only so many floats waiting.
    return "\n".join(part + ("\\clearpage\n" if n % 16 == 0 else "") for n, part in enumerate(parts, start=1))


def _pages(table: Table) -> Iterator[Table]:
    bands: list[list[Column]] = [[]]
    for _, members in groupby(table.columns, lambda column: column.group):
        group = list(members)
        if bands[-1] and _width(replace(table, columns=bands[-1] + group), *_SMALLER) > _LATEX_WIDTH:
            bands.append([])
        bands[-1] += group
    for band in bands:
        for start in range(0, len(table.rows), _LATEX_ROWS):
            rows = slice(start, start + _LATEX_ROWS)
            columns = [column._replace(cells=column.cells[rows]) for column in band]
            apart = None if table.apart is None else table.apart - start
            yield replace(table, rows=table.rows[rows], columns=columns, apart=apart)


def _width(table: Table, digit: float, gap: float) -> float:
    def widest(*texts: str) -> float:
        return gap + digit * max(sum(1 if c.isdigit() or c.isupper() else 0.8 for c in text) for text in texts)

    total = widest(table.corner, *table.rows)
    for name, columns in groupby(table.columns, lambda column: column.group):
        own = (widest(*column.name.split(" ", 1), *(cell.text for cell in column.cells)) for column in columns)
        total += max(widest(name), sum(own))
    return total


def _tex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", _one_line(text).translate(_LATEX))


def _tex_cell(cell: Cell) -> str:
    text = _tex(cell.text) if cell.value is None else _tex(cell.text).replace("-", "$-$")
    return rf"\textbf{{{text}}}" if cell.bold else text


def _latex_table(table: Table, missing: str) -> str:
    def stacked(name: str) -> str:
        first, space, rest = _tex(name).partition(" ")
        return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{first}\\{{}}{rest}\end{{tabular}}" if space else first

    size = r"\small" if _width(table, *_SMALL) <= _LATEX_WIDTH else r"\scriptsize\setlength{\tabcolsep}{2pt}"
    lines = [
        r"\begin{table*}",
        rf"\centering{size}",
        rf"\caption{{{_tex(f'{table.title}. {table.caption}{missing}')}}}",
        rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}",
        r"\toprule",
    ]
    if table.groups:
        spans, rules, first = [""], "", 2
        for name, count in table.groups:
            spans.append(rf"\multicolumn{{{count}}}{{c}}{{{_tex(name)}}}")
            rules += rf"\cmidrule(lr){{{first}-{first + count - 1}}}" if name else ""
            first += count
        lines += [" & ".join(spans) + r" \\", rules]
    lines += [" & ".join([_tex(table.corner), *(stacked(column.name) for column in table.columns)]) + r" \\"]
    for number, (name, cells) in enumerate(table.lines()):
        lines += [r"\midrule"] if number in (0, table.apart) else []
        lines.append(" & ".join([_tex(name), *map(_tex_cell, cells)]) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table*}", ""])


def csv(comparison: Comparison) -> str:
    """A line for each method on each benchmark. Published figures have columns of their own."""
    records = [
        _record(comparison, method, name)
        for method in comparison.methods
        for name in dict.fromkeys([*method.scored, *method.published] or [""])
    ]
    out = io.StringIO()
    writer = DictWriter(out, list(dict.fromkeys(key for record in records for key in record)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _csv_value(value) for key, value in record.items()} for record in records)
    return out.getvalue()


def _record(comparison: Comparison, method: Method, name: str) -> dict[str, Any]:
    scored = method.scored.get(name)
    benchmarks = [benchmark for benchmark in comparison.benchmarks if benchmark.name == name]
    record: dict[str, Any] = {"row": method.label, "data": name, "seeds": len(scored.runs) if scored else 0}
    for key in HEADINGS:
        short = key.removesuffix("_mean")
        record[short] = scored.mean(key) if scored else None
        if key in MEANS:
            values = scored.values(key) if scored else []
            change = comparison.change(method, benchmarks[0], key) if benchmarks else None
            record[f"{short}_std"] = stdev(values) if len(values) > 1 else None
            names = (f"{short}_{part}" for part in ("change", "low", "high"))
            record |= dict(zip(names, change or [None] * len(Change._fields), strict=True))
    record |= method.cost._asdict() if method.cost else dict.fromkeys(Cost._fields)
    record["marks"] = "; ".join(method.marks_on(benchmarks))
    published = {"J_mean": None, "F_mean": None} | method.published.get(name, {})
    return record | {f"published_{key.removesuffix('_mean')}": value for key, value in published.items()}


def _csv_value(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(tuple("=+-@")) else value  # a spreadsheet would run it
    return round(value, 3) if isinstance(value, float) else value
