"""Which code a sweep ran on."""

import json
import platform
from contextlib import suppress
from importlib import metadata

from filable.git import git
from filable.paths import CHECKOUT

PACKAGES = ("filable", "torch", "numpy", "tokenizers", "hydra-core", "xarray", "auto-circuit", "transformer-lens")


def package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def code_commit() -> str:
    """Of the checkout (ending in `-dirty` if it has changes) or of the git URL that pip installed; else empty."""
    with suppress(OSError, metadata.PackageNotFoundError):
        if CHECKOUT is None:
            origin = json.loads(metadata.distribution("filable").read_text("direct_url.json") or "{}")
            return origin.get("vcs_info", {}).get("commit_id", "")
        if (CHECKOUT / ".git").exists():
            return git(CHECKOUT, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*").decode().strip()
    return ""
