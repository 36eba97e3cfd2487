"""A results file is never written over by another run's. It is set aside under a new name."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import netCDF4
import xarray as xr

from filable.errors import InputError
from filable.results.dataset import VARIABLES, open_results


def recorded(path: Path) -> Mapping[str, Any] | None:
    """The attributes of the result at this path, empty if it cannot be read. None for no file, or a dry run's."""
    if not path.is_file():
        return None
    with suppress(OSError, RuntimeError), netCDF4.Dataset(path) as file:
        is_plan = "status" in file.variables and "claim" not in file.variables
        return None if is_plan and "format_version" in file.ncattrs() else dict(file.__dict__)
    return {}


def set_aside(path: Path, folder: Path | None = None) -> None:
    place = (folder or path.parent) / f"{path.stem}.before-{datetime.now():%Y%m%dT%H%M%S.%f}{path.suffix}"
    place.parent.mkdir(parents=True, exist_ok=True)
    path.rename(place)
    print(f"{path} held the result of another run, which is now {place}", file=sys.stderr)


def make_room(path: Path, successor: xr.Dataset) -> None:
    """Sets the file aside, unless its successor is the same sweep and holds all that it had finished."""
    if recorded(path) is not None and not _is_held(path, successor):
        set_aside(path)


def _is_held(path: Path, successor: xr.Dataset) -> bool:
    try:
        earlier = open_results(path, lazy=VARIABLES.keys() - {"status", "n_edges", "claim"})
    except InputError:
        return False
    if (
        earlier.attrs.get("sweep") != successor.attrs.get("sweep", "")
        or earlier["claim"].shape != successor["claim"].shape
    ):
        return False
    finished = earlier["status"].isin(["ok", "discarded"]).to_numpy()
    return all(
        (earlier[name].fillna(0).to_numpy()[finished] == successor[name].fillna(0).to_numpy()[finished]).all()
        for name in ("status", "n_edges", "claim")
    )
