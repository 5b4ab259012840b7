"""The results table as Markdown, LaTeX and CSV. Names and errors stay plain text in each."""

import io
import re
from csv import DictWriter
from typing import Any

from zvos.analysis.results import Results, Row, bootstrap


def numbers(row: Row, baseline: Row) -> dict[str, Any]:
    """One row's figures; None where there is none."""
    record: dict[str, Any] = {"row": row.label, "seeds": len(row.jobs)}
    for measure in ("J", "F"):
        values, paired = row.values(f"{measure}_mean"), list(row.differences(baseline, f"{measure}_mean").values())
        record[measure] = values.mean() if len(values) else None
        record[f"{measure}_std"] = values.std(ddof=1) if len(values) > 1 else None
        change = bootstrap(paired) if paired else (None, None, None)
        record |= {f"{measure}_{part}": value for part, value in zip(("change", "low", "high"), change, strict=True)}
    for key in ("parameters", "frames_per_second"):
        record[key] = row.values(key).mean() if row.jobs else None
    return record | {f"published_{measure}": row.published.get(measure) for measure in ("J", "F")}


def cells(results: Results) -> list[list[str]]:
    """The header and the rows, as text. Columns with nothing in them are left out."""
    table = []
    for record in (numbers(row, results.baseline) for row in results.rows):

        def text(template: str, *keys: str, record: dict[str, Any] = record) -> str:
            return "" if record[keys[0]] is None else template.format(*(record[key] for key in keys))

        line = {"Row": record["row"], "Seeds": str(record["seeds"])}
        for m in ("J", "F"):
            line[m] = text("{:.1f}", m) + text(" ± {:.1f}", f"{m}_std")
            line[f"Δ{m} [95% interval]"] = text("{:+z.1f} [{:+z.1f}, {:+z.1f}]", f"{m}_change", f"{m}_low", f"{m}_high")
        line["Parameters"] = "" if record["parameters"] is None else f"{record['parameters'] / 1e6:.2f} M"
        line["Frames/s"] = text("{:.1f}", "frames_per_second")
        line |= {f"Published {m}": text("{:g}", f"published_{m}") for m in ("J", "F")}
        table.append(line)
    header = [name for name in table[0] if any(line[name] for line in table)]
    return [header, *([line[name] for name in header] for line in table)]


def caption(results: Results) -> str:
    scores = [job.scores for row in results.rows for job in row.jobs]
    if not scores:
        return "No job has finished."
    where = "; ".join(
        dict.fromkeys(f"{s['data']}, {s['split']} split, {len(s['sequences'])} sequences" for s in scores)
    )
    parts = [f"Scored on {where}."]
    if any(len(row.jobs) > 1 for row in results.rows):
        parts.append("± is the standard deviation over seeds.")
    if len(results.rows) > 1:
        parts.append(f"Changes are from {results.baseline.label}, with a paired bootstrap over sequences.")
    parts.append(
        f"Speed is that of each job's own scoring pass, on {', '.join(sorted({s['device'] for s in scores}))}."
    )
    if any(row.published for row in results.rows):
        parts.append("Published figures are the paper's, from its own recipe on DAVIS-16 val.")
    return " ".join([*parts, *dict.fromkeys(note for s in scores for note in s["notes"])])


def markdown(results: Results) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*<>|&$~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:]))", r"\\\1", " ".join(text.split()))

    header, *rows = cells(results)
    lines = [map(escape, header), ["---", *["--:"] * (len(header) - 1)], *(map(escape, row) for row in rows)]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    problems = "".join(f"\n- {escape(name)}: {escape(why)}" for name, why in results.problems)
    tail = f"\nJobs without scores:\n{problems}\n" if problems else ""
    return f"# {escape(results.title)}\n\n{table}\n\n{escape(caption(results))}\n{tail}"


_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "Δ": r"$\Delta$",
}
_LATEX |= (
    {c: f"\\{c}" for c in "&%$#_{}"} | {c: f"${c}$" for c in "<>|"} | {"[": "{[}", "]": "{]}", "*": "{*}", "\n": " "}
)


def latex(results: Results) -> str:
    """A table for the booktabs package."""
    escapes = str.maketrans(_LATEX)
    table = cells(results)
    header, *rows = (" & ".join(cell.translate(escapes) for cell in line) + r" \\" for line in table)
    missing = f" Jobs without scores: {len(results.problems)}." if results.problems else ""
    text = f"{results.title}. {caption(results)}{missing}".translate(escapes)
    start = [
        r"\begin{table*}",
        r"\centering\small",
        rf"\caption{{{text}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}",
    ]
    return "\n".join(
        [*start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\end{table*}", ""]
    )


def csv(results: Results) -> str:
    records = [numbers(row, results.baseline) for row in results.rows]
    out = io.StringIO()
    writer = DictWriter(out, list(records[0]), lineterminator="\n")
    writer.writeheader()
    for record in records:
        label = "'" * record["row"].lstrip().startswith(tuple("=+-@")) + record["row"]  # a spreadsheet would run it
        writer.writerow({k: round(v, 3) if isinstance(v, float) else v for k, v in record.items()} | {"row": label})
    return out.getvalue()
