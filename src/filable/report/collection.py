"""A folder of circuits from any tools, with a table of the settings that gave each."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from filable.circuits.files import graph_in, read_circuit
from filable.circuits.sets import CircuitSet
from filable.claims.table import MEASUREMENT, OUTCOMES, column_name
from filable.errors import InputError, located
from filable.models.checkpoint import Checkpoint
from filable.textfiles import Csv, read_csv, read_text

FILE_COLUMNS = ("circuit", "file", "path", "filename")


def circuits_table(path: Path) -> Path | None:
    """The table, if this is one or a folder that holds one. A table with a `claim` column is a claims table."""
    if path.suffix.lower() == ".nc" or (path / "results.nc").exists():
        return None
    files = (
        sorted(each for each in path.iterdir() if each.suffix.lower() in (".csv", ".tsv")) if path.is_dir() else [path]
    )
    found = [file for file in files if (table := _table(file)) and "claim" not in table.header]
    if len(found) > 1:
        raise InputError(f"{path} has several tables of circuits: name one of {', '.join(file.name for file in found)}")
    return found[0] if found else None


def _table(path: Path) -> Csv | None:
    text = read_text(path, newline="")
    for column in FILE_COLUMNS:
        with suppress(InputError):
            return read_csv(text, column, column_name, keep_spaces=False)
    return None


def read_collection(
    path: Path, axes: Sequence[str] | None, model: str | None
) -> tuple[CircuitSet, dict[str, list[str]]]:
    """The circuits and their levels. A row that names no file is a discard, and gets an empty circuit."""
    table = _table(path)
    assert table
    column, rows, lines = next(name for name in FILE_COLUMNS if name in table.header), [], dict[Path, int]()
    with located(path):
        for line, cells in table.rows:
            if len(cells) < len(table.header):
                raise InputError(f"line {line} has {len(cells)} cells and the header {len(table.header)}")
            row = {name: cell.strip() for name, cell in zip(table.header, cells, strict=False) if name}
            file = (path.parent / name).resolve() if (name := row.pop(column)) else None
            if file and not file.is_file():
                raise InputError(f"line {line} names {name}, which is no file. Leave the cell empty for a discard")
            if file and lines.setdefault(file, line) != line:
                raise InputError(f"lines {lines[file]} and {line} both name {name}, which would count twice")
            rows.append((file, row))
        if not lines:
            raise InputError("it names no circuit")
        names = [name for name in rows[0][1] if name not in OUTCOMES]
        wanted = names if axes is None else list(map(column_name, axes))
        if unknown := [name for name in wanted if name not in names]:
            raise InputError(f"it has no axis column {unknown[0]}; it has {', '.join(names) or 'none'}")
        if "status" in table.header:
            raise InputError("it has a `status` column. Here a row has a circuit, or has none and is a discard")
        if not (
            graph := Checkpoint(model).architecture.graph if model else next(filter(None, map(graph_in, lines)), None)
        ):
            raise InputError("none of its circuits says which model it is of: add --model NAME")
    nothing = np.zeros(graph.n_edges, bool)
    masks = np.array([read_circuit(file, graph).subgraph(graph) if file else nothing for file, _ in rows])
    wanted += [MEASUREMENT] * (MEASUREMENT in table.header)
    return CircuitSet.of(graph, masks), {name: [row[name] for _, row in rows] for name in wanted}
