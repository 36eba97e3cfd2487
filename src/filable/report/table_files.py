"""One table as CSV and as LaTeX. Whatever a level or a claim is called, it stays text in both."""

import re
from typing import Any

import pandas as pd

from filable.report.tables import Table, shown
from filable.textfiles import csv_text

_LATEX = {
    **{character: rf"\{character}" for character in "&%$#_{}"},
    # In braces, none of these can continue a command before it, or be made active by babel.
    **{character: f"{{{character}}}" for character in '[]*"`'},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "π*": r"$\pi^*$",
    "J̄": r"$\bar{J}$",
    "α": r"$\alpha$",
    "κ": r"$\kappa$",
    "τ": r"$\tau$",
    "×": r"$\times$",
    "−": "$-$",
    "≥": r"$\geq$",
    "–": "--",
}
_SPECIAL = re.compile("|".join(map(re.escape, _LATEX)) + r"|[\x00-\x1f\x7f]")
_WRAP_AT = 45  # characters


def as_csv(table: Table) -> str:
    """At full precision, with an interval in two columns."""
    columns: dict[str, Any] = {}
    for name, values in zip(table.columns, zip(*table.rows, strict=True), strict=True):
        if any(isinstance(value, list) for value in values):
            for index, end in enumerate(("low", "high")):
                columns[f"{name}, {end}"] = [value and value[index] for value in values]
        else:
            columns[name] = list(values)
    return csv_text(pd.DataFrame(columns, dtype=object))


def latex_text(text: str) -> str:
    return _SPECIAL.sub(lambda found: _LATEX.get(found[0], " "), text)


def as_latex(table: Table) -> str:
    """A `tabular` that needs no package."""
    header, *body = [[shown(value) for value in row] for row in (table.columns, *table.rows)]
    alignment = "".join(
        "r" if table.is_numeric(index) else r"p{0.4\linewidth}" if max(map(len, cells)) > _WRAP_AT else "l"
        for index, cells in enumerate(zip(*body, strict=True))
    )
    first, *rest = (" & ".join(map(latex_text, row)) + r" \\" for row in (header, *body))
    lines = [f"% {table.title}", rf"\begin{{tabular}}{{{alignment}}}", r"\hline", first, r"\hline", *rest, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])
