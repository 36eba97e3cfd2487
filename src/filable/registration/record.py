"""What a run records of the lock that it ran under."""

from pathlib import Path
from typing import Any

from filable.plan.request import Request
from filable.registration.design import design_of, differences, rules_of
from filable.registration.deviations import recorded_hashes, unrecorded
from filable.registration.files import DEVIATIONS, Round, commits_of, committed_text
from filable.registration.lock import Lock, design_hashes
from filable.rules import RULES
from filable.textfiles import read_text


def record_of(request: Request, folder: Path) -> dict[str, Any]:
    """Empty unless a lock in the nearest folder that has one, this or above, names the study."""
    for root in (folder, *folder.parents):
        if rounds := [round_ for round_ in Round.all(root) if round_.is_locked]:
            records = [record for round_ in reversed(rounds) if (record := _under(round_, request))]
            return min(records, key=lambda record: len(record["differences"]), default={})
    return {}


def _under(round_: Round, request: Request) -> dict[str, Any]:
    root, study, lock = round_.root, round_.named(request.study), Lock.read(round_)
    if study not in lock.studies:
        return {}
    commit = next(iter(commits_of(root, round_.lock)), "")
    if commit and committed_text(root, commit, round_.lock) != read_text(root / round_.lock):
        commit = ""
    design, locked = design_of(request), lock.studies[study]
    changes = lock.changes(Lock.of(round_, lock.studies | {study: design}, lock.hashes))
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
    record = {"lock": lock.identity, "lock_commit": commit, "differences": found, "changed_hashes": changes}
    return record | ({"round": round_.name} if round_.name else {})
