"""What a run records of the lock that it ran under."""

from pathlib import Path
from typing import Any

from filable.grid.request import Request
from filable.registration.design import design_of, differences, rules_of
from filable.registration.deviations import recorded_hashes, unrecorded
from filable.registration.files import DEVIATIONS, LOCK, commits_of, committed_text, read_text
from filable.registration.lock import Lock, design_hashes
from filable.rules import RULES


def record_of(request: Request, folder: Path) -> dict[str, Any]:
    """Empty unless the nearest lock, in this folder or above it, names the study."""
    root, study = next((each for each in (folder, *folder.parents) if (each / LOCK).is_file()), None), request.study
    if root is None or study not in (lock := Lock.read(root)).studies:
        return {}
    commit = next(iter(commits_of(root, LOCK)), "")
    if commit and committed_text(root, commit, LOCK) != read_text(root / LOCK):
        commit = ""
    design, locked = design_of(request), lock.studies[study]
    changes = lock.changes(Lock.of(root, lock.studies | {study: design}))
    if (rules := rules_of(locked)) == RULES:
        found = list(differences(locked, design))
    else:
        found = [f"the rules are version {RULES}, and the lock has version {rules}"]
        found += differences(locked, design_of(request, rules))
    missing = unrecorded(changes, recorded_hashes(root))
    found += [
        f"{name} is not as it was locked" + f", which {DEVIATIONS} records" * (name not in missing)
        for name in changes
        if name not in design_hashes(study, design)
    ]
    found += ["the lock was not committed"] * (not commit)
    return {"lock": lock.identity, "lock_commit": commit, "differences": found, "changed_hashes": changes}
