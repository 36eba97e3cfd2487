"""`filable lock`: fix what is registered, before the runs."""

import argparse
from pathlib import Path

from filable.errors import InputError
from filable.registration.files import DEVIATIONS, LOCK


def main(argv: list[str]) -> int:
    argparse.ArgumentParser(
        prog="filable lock",
        description=f"Write {LOCK}: the hashes of PREREG.md, of each study whose command it gives, of their claim "
        "maps and of analysis/. Run it in the project's root, and commit the lock before the runs.",
    ).parse_args(argv)
    from filable.registration.lock import Lock
    from filable.registration.prereg import registered_studies

    root = Path()
    earlier = Lock.read(root) if (root / LOCK).exists() else None
    lock = Lock.of(root, registered_studies(root, earlier.studies if earlier else {}))
    if not earlier:
        lock.write(root)
        print(*(f"{value[:12]}  {name}" for name, value in lock.hashes.items()), sep="\n")
        print(f"Wrote {LOCK}. Commit it before the runs.")
    elif changes := earlier.changes(lock):
        raise InputError(
            f"{LOCK} exists, and these have changed since: {', '.join(changes)}. If no study has run, delete it and "
            f"lock again. Otherwise `filable verify` prints the entry for {DEVIATIONS}"
        )
    else:
        print(f"{LOCK} is up to date.")
    return 0
