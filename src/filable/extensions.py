"""Code from outside the package, which a user's config names. A results file never gets any run."""

import hashlib
import pkgutil
import runpy
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from filable.errors import InputError


def located(reference: str, folder: Path = Path()) -> str:
    """With the path of its file made absolute, if `folder` holds that."""
    return str((folder / reference).resolve()) if (folder / _split(reference)[0]).is_file() else reference


def load(reference: str, what: str) -> Any:
    """`file.py` or `module`, or with `:name` one thing in it."""
    place, name = _split(reference)
    try:
        if not place.endswith(".py"):
            return pkgutil.resolve_name(reference)
        names = runpy.run_path(place)
        return names[name] if name else SimpleNamespace(**names)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {what} {reference} ({type(error).__name__}: {error})") from error


def source_hash(reference: str) -> str | None:
    place, name = _split(reference)
    if not (name or place.endswith(".py") or hasattr(load(place, "the module"), "__file__")):
        place = place.rpartition(".")[0]  # module.function
    file = place if place.endswith(".py") else getattr(find_spec(place), "origin", None)
    if file == place and not Path(place).is_file():
        raise InputError(f"the config names {reference}, and there is no file {Path(place).absolute()}")
    return file and file_hash(Path(file))


def file_hash(path: Path) -> str:
    """SHA-256, with Unix line ends: git may change them in a checkout."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _split(reference: str) -> tuple[str, str]:
    place, colon, name = reference.rpartition(":")
    return (place, name) if colon and not reference.endswith(".py") else (reference, "")
