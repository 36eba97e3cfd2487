"""The claims table, a CSV with one row per specification, and the CSV writer that every export shares."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from filable.errors import InputError
from filable.grid.levels import CELL_AXES

STATUSES = ("ok", "discarded", "excluded", "failed", "pending", "not_applicable", "not_sampled")
SIZES = ("n_edges", "n_components")
MEASUREMENT = "measurement"  # rows that share a value here rest on the same measurement
OUTCOMES = ("status", "claim", *SIZES, MEASUREMENT)

_DELIMITERS = ",;\t"
_LINES_ABOVE_HEADER = 20
_TOTALS = ("total", "totals", "grand_total")
_NO_VALUE = ("", "na", "n/a", "nan", "null", "none")
# How R, pandas, spreadsheets, databases, Stata and people write that there is no value.
_MISSING = re.compile(
    r"[<(\[]?(n[./ ]?a\.?|nan|nat|null|nil|none|missing|undefined|empty|blank|na_\w+_)[>)\]]?"
    r"|[-+]?(nan|1\.#\w+)|#(n/a( n/a)?|n/?[avd]|[\w/ ]+[!?])|err:\d+|\\n|[-–—.?]+",
    re.I,
)
_NUMBER = re.compile(r"\s*[-+]?\.?\d")
# What a spreadsheet would run. Text that looks guarded already is guarded again, so that reading can undo the guard.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*(?![-+]\d+(?:\.\d+)?\Z)[-+=@])")


def csv_text(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe, which the reader takes off."""

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return f"'{value}" if _FORMULA.match(value) else value
        return "" if pd.isna(value) else value

    text = io.StringIO()
    rows = [frame.columns, *frame.astype(object).to_numpy()]
    # A spreadsheet that splits at semicolons or tabs must not find a formula in the middle of a cell either.
    splits = any(isinstance(value, str) and (";" in value or "\t" in value) for row in rows for value in row)
    csv.writer(text, quoting=csv.QUOTE_ALL if splits else csv.QUOTE_MINIMAL).writerows(map(cell, row) for row in rows)
    return text.getvalue()


def write_csv(path: Path | str, frame: pd.DataFrame) -> None:
    Path(path).write_text(csv_text(frame), encoding="utf-8", newline="")


def column_name(text: str) -> str:
    """Case and spacing do not matter in a header."""
    return "_".join(_unguarded(text).lower().split())


def read_claims_table(path: Path | str, axes: Sequence[str] | None = None, na: str | None = None) -> pd.DataFrame:
    """The axes as text, then `status`, `claim` (empty unless ok) and whichever sizes the file has.

    `na` says whether a claim such as `NA`, in a row with no status, is a `claim` or a `discard`.
    """
    if na not in (None, "claim", "discard"):
        raise InputError(f"na must be claim or discard, not {na!r}")
    try:
        text = Path(path).read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text ({error}): save it as CSV UTF-8") from None
    if text.lstrip().startswith(("{", "[{")):
        raise InputError(f"{path} is JSON, such as a circuit or a report: give a results.nc, or a CSV of claims")
    delimiter, header, lines, rows = _rows(text, path)
    columns = {name: [row[index] for row in rows] for index, name in enumerate(header) if name}
    names = [name for name in columns if name not in OUTCOMES]
    wanted = names if axes is None else list(dict.fromkeys(map(column_name, axes)))
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"{path} has no axis column {unknown[0]}; it has {', '.join(names) or 'none'}")

    def parsed(parse: Callable[..., Any], *cells: list[str]) -> list[Any]:
        parse, values = cache(parse), []
        for line, *arguments in zip(lines, *cells, strict=True):
            try:
                values.append(parse(*arguments))
            except ValueError as error:
                raise InputError(f"{path}, line {line}: {error}") from None
        return values

    table = pd.DataFrame({name: parsed(_unguarded, columns[name]) for name in wanted}, index=range(len(rows)))
    claims = parsed(_unguarded, columns["claim"])
    table["status"] = parsed(partial(_status, na=na), columns.get("status", [""] * len(rows)), claims)
    kept = table["status"].to_numpy() == "ok"
    label = column_name(rows[-1][0])
    if label in _TOTALS and not claims[-1] and all(column_name(row[0]) != label for row in rows[:-1]):
        raise InputError(f"{path}, line {lines[-1]}: this looks like a row of totals, and would count as a discard")
    if _starts_with_units(columns):
        raise InputError(f"{path}, line {lines[0]}: this looks like a row of units: delete it, or give it a status")
    table["claim"] = np.where(kept, np.array(claims, dtype=object), "")
    for name in SIZES:
        if name in columns:
            cells = [cell if ok else "" for cell, ok in zip(columns[name], kept, strict=True)]
            table[name] = parsed(lambda cell, name=name: _count(name, cell, delimiter), cells)
    if MEASUREMENT in columns:
        table[MEASUREMENT] = parsed(_unguarded, columns[MEASUREMENT])
    elif (cell := _cell_columns(names)) and not set(CELL_AXES) <= set(wanted):  # whichever axes are shown
        table[MEASUREMENT] = pd.MultiIndex.from_arrays([parsed(_unguarded, columns[x]) for x in cell]).factorize()[0]
    return table


def _cell_columns(names: list[str]) -> list[str]:
    """Those that name a ranking, if the table is a sweep's, whole or with some columns removed."""
    if set(CELL_AXES) <= set(names):
        return list(CELL_AXES)
    is_sweep = {"objective", "ablation"} <= set(names) and {"metric", "threshold"} & set(names)
    return [name for name in names if name not in ("metric", "threshold")] if is_sweep else []


def _starts_with_units(columns: dict[str, list[str]]) -> bool:
    """The first row has no claim, and all that it holds is text above numbers."""
    if columns["claim"][0].strip():
        return False
    filled = {name: cells for name, cells in columns.items() if cells[0].strip().lower() not in _NO_VALUE}
    below = ([cell for cell in cells[1:] if cell.strip().lower() not in _NO_VALUE] for cells in filled.values())
    return (
        bool(filled)
        and not any(_NUMBER.match(cells[0]) for cells in filled.values())
        and all(cells and all(map(_NUMBER.match, cells)) for cells in below)
    )


def _records(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    return ((reader.line_num, row) for row in reader)


def _rows(text: str, path: Path | str) -> tuple[str, list[str], list[int], list[list[str]]]:
    line = 0
    try:
        delimiter, start, header = _header(text, path)
        lines, rows = [], []
        for line, row in _records(text, delimiter, strict=True):
            # In a table of one column, "" is the only way to write a discard that differs from an empty line.
            if line <= start or not ("".join(row).strip() or (row == [""] and len(header) == 1)):
                continue
            if len(row) < len(header) or "".join(row[len(header) :]).strip():
                raise InputError(f"{path}, line {line}: {len(row)} fields, where the header has {len(header)}")
            if len(header) > 1 and all(column_name(cell) == name for cell, name in zip(row, header, strict=False)):
                continue  # the header again, where files were joined
            lines.append(line)
            rows.append(row)
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV after line {line} ({error}): is a quote left open?") from None
    if not rows:
        raise InputError(f"{path} has a header and no specifications")
    return delimiter, header, lines, rows


def _header(text: str, path: Path | str) -> tuple[str, int, list[str]]:
    """The first row with a `claim` column, under whichever delimiter shows one."""
    blank = text[: len(text) - len(text.lstrip())]
    top = blank + "".join(islice(io.StringIO(text.lstrip(), newline=""), _LINES_ABOVE_HEADER))
    found = [
        (line, delimiter, [column_name(cell) for cell in row])
        for delimiter in _DELIMITERS
        for line, row in _records(top, delimiter, strict=False)
        if "claim" in map(column_name, row)
    ]
    if not found:
        first = top.strip().partition("\n")[0].strip()[:80]
        raise InputError(f"{path} has no `claim` column; " + (f"it starts with {first!r}" if first else "it is empty"))
    line, delimiter, header = min(found, key=lambda option: (len(option[2]) == 1, option[0]))  # not a title "Claim"
    while not header[-1]:
        header.pop()
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{path} has more than one column named {repeated[0]}")
    return delimiter, line, header


def _unguarded(cell: str) -> str:
    cell = unicodedata.normalize("NFC", cell.replace("\xa0", " ")).strip()  # what looks the same is the same
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _status(cell: str, claim: str, na: str | None) -> str:
    if not cell.strip() and na != "claim" and _MISSING.fullmatch(claim):
        if na is None:
            raise ValueError(
                f"is {claim!r} a claim, or a missing value and so a discard? Say --na claim or --na discard, "
                "or give each row a `status`"
            )
        return "discarded"
    status = column_name(cell) or ("ok" if claim else "discarded")
    if status not in STATUSES:
        raise ValueError(f"the status {cell.strip()!r} is none of {', '.join(STATUSES)}")
    if status == "ok" and not claim:
        raise ValueError("the status is ok and the claim is empty: give the claim, or the status discarded")
    return status


def _count(name: str, cell: str, delimiter: str) -> float:
    cell = cell.strip()
    if cell.lower() in _NO_VALUE:
        return np.nan
    grouped = re.fullmatch(r"[1-9]\d{0,2}(?:([,.\s'])\d{3})+", cell)
    if grouped and (grouped[1] == "." or (grouped[1] == "," and delimiter != ",")):
        raise ValueError(f"{name} {cell!r} could be thousands or a decimal: write it with digits only")
    try:
        value = float(re.sub(r"\D", "", cell) if grouped else cell.replace(",", "."))
    except ValueError:
        value = np.nan
    if not (0 <= value < 2**53 and value.is_integer()):
        raise ValueError(f"{name} {cell!r} is not a count")
    return value
