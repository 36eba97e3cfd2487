"""The state of a sweep directory's latest run, and its results so far."""

import json
import sys
from contextlib import suppress
from pathlib import Path

from filable.claims.maps import stored_claim_map
from filable.errors import InputError
from filable.plan.plan import Plan
from filable.results.dataset import RESULTS_FILE, VARIABLES, open_results
from filable.store.files import Store
from filable.store.gather import Gatherer
from filable.store.inventory import Inventory
from filable.sweep import slurm
from filable.sweep.runs import Run
from filable.sweep.state import SweepState


def report_status(directory: Path, store_folder: Path | None) -> int:
    runs = Run.all(directory)
    if not runs:
        raise InputError(f"{directory} is not the directory of a sweep that has started: it has no runs/*/plan.json")
    run = runs[-1]
    plan = Plan.load(run.plan_file)
    store = Store(store_folder or plan.store, repair=False)
    if not store.folder.is_dir() and not all(planned.excluded for planned in plan.cells):
        raise InputError(f"the store {store.folder} does not exist; if it has moved, name it with --store")
    try:
        jobs = run.states()
    except slurm.Unreachable as error:
        print(f"warning: {error}; unfinished cells are shown as pending", file=sys.stderr)
        jobs = {}
    inventory = Inventory.of(plan, store)
    state = SweepState.of(plan, run, jobs, inventory)
    print(state)

    results, claim_map = directory / RESULTS_FILE, stored_claim_map(json.dumps(plan.claim_map))
    if not claim_map.runnable:
        print("Not gathered: the claim map has a function, which is run only by the sweep's own command.")
    elif _finished_specifications(results) > state.done * plan.specifications_per_cell:
        print(f"{results} holds more than the store does, and is left as it is.")
    else:
        Gatherer(plan, store, inventory, state.failures).write(results, claim_map)
        print(f"Results: {results}")
    if any(not state.live for state in state.unfinished.values()):
        print("Run the sweep's command again: it does only what is missing.")
    return 1 if state.failures else 0


def _finished_specifications(results: Path) -> int:
    with suppress(InputError):
        return int(open_results(results, lazy=VARIABLES.keys() - {"status"})["status"].isin(["ok", "discarded"]).sum())
    return 0
