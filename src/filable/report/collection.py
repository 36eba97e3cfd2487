"""A folder of circuits from any tools, with a table of the settings that gave each."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from filable.circuits.files import graph_in, read_circuit
from filable.circuits.sets import CircuitSet
from filable.claims.table import SIZES, column_name, read_claims_table
from filable.errors import InputError, located
from filable.models.checkpoint import Checkpoint
from filable.textfiles import read_csv, read_text

FILE_COLUMNS = ("circuit", "file", "path", "filename")


def circuits_table(path: Path) -> Path | None:
    """The table, if this is one or a folder that holds one. A table with a `claim` column is a claims table."""
    if path.suffix.lower() == ".nc" or (path / "results.nc").exists():
        return None
    files = (
        sorted(each for each in path.iterdir() if each.suffix.lower() in (".csv", ".tsv")) if path.is_dir() else [path]
    )
    found = [file for file in files if not _has(file, "claim") and any(_has(file, name) for name in FILE_COLUMNS)]
    if len(found) > 1:
        raise InputError(f"{path} has several tables of circuits: name one of {', '.join(file.name for file in found)}")
    return found[0] if found else None


def _has(path: Path, column: str) -> bool:
    text = read_text(path, newline="")
    with suppress(InputError):
        return bool(read_csv(text, column, column_name, keep_spaces=False))
    return False


def read_collection(
    path: Path, axes: Sequence[str] | None, na: str | None, model: str | None
) -> tuple[CircuitSet, dict[str, Any]]:
    """The circuits, and their levels and statuses. A row that names no file gets an empty circuit."""
    table = read_claims_table(path, axes, na, next(name for name in FILE_COLUMNS if _has(path, name)))
    names = table.pop("claim")
    files = {name: (path.parent / name).resolve() for name in names if name}
    with located(path):
        if not files:
            raise InputError("it names no circuit")
        if absent := [name for name, file in files.items() if not file.is_file()]:
            raise InputError(f"it names {absent[0]}, which is no file. Leave the cell empty for a discard")
        if (repeated := names[names != ""].map(files).duplicated()).any():
            raise InputError(f"it names the file {names[repeated.idxmax()]} again, which would count twice")
        recorded = filter(None, map(graph_in, files.values()))
        if not (graph := Checkpoint(model).architecture.graph if model else next(recorded, None)):
            raise InputError("none of its circuits says which model it is of: add --model NAME")
    nothing = np.zeros(graph.n_edges, bool)
    masks = np.array([read_circuit(files[name], graph).subgraph(graph) if name else nothing for name in names])
    return CircuitSet.of(graph, masks), {name: table[name] for name in table if name not in SIZES}
