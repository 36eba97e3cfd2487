"""The files of a pre-registered project, and what git knows of them."""

import hashlib
from pathlib import Path

from filable.errors import InputError
from filable.git import git

PREREG = "PREREG.md"
DEVIATIONS = "DEVIATIONS.md"
LOCK = "prereg.lock"
ANALYSIS = "analysis"
RESULTS = "multirun/results"
REPLACED = "multirun/replaced"


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text ({error}): save it as UTF-8") from None


def file_hash(path: Path) -> str:
    """SHA-256, with Unix line ends: git may change them in a checkout."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def file_hashes(root: Path) -> dict[str, str]:
    """Of PREREG.md and of each file in analysis/ but hidden ones and Python's caches."""
    paths = (path.relative_to(root) for path in [root / PREREG, *sorted((root / ANALYSIS).rglob("*"))])
    return {
        path.as_posix(): file_hash(root / path)
        for path in paths
        if (root / path).is_file() and not any(part.startswith((".", "__pycache__")) for part in path.parts)
    }


def commits_of(root: Path, name: str) -> list[str]:
    """Those that changed the file, newest first."""
    return git(root, "log", "--format=%H", "--", name).decode().split()


def committed_text(root: Path, commit: str, name: str) -> str:
    content = git(root, "show", f"{commit}:./{name}")
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
