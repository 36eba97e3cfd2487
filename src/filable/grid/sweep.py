"""A sweep from start to end: plan, launch what the store lacks, gather, summarise."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from filable.circuits.behaviour import Effects
from filable.circuits.cost import CPU_FLOPS_PER_CORE, GPU_FLOPS, check_memory, memory_bytes
from filable.claims.maps import load_claim_map
from filable.errors import InputError
from filable.grid import rendezvous
from filable.grid.bundles import Work
from filable.grid.describe import describe
from filable.grid.plan import Plan, make_plan
from filable.grid.progress import progress_bar
from filable.grid.request import Request
from filable.grid.resources import Allocation, Demand, in_process
from filable.grid.runs import JobState, Run
from filable.grid.standing import Standing
from filable.grid.worker import run_job
from filable.results.dataset import RESULTS_FILE, open_results
from filable.results.earlier import recorded, set_aside
from filable.results.gather import Gatherer
from filable.results.store import Store
from filable.results.survey import Survey, check_behaviour


class Backend(Protocol):
    jobs: int | None

    def allocate(self, demand: Demand) -> Allocation: ...

    def check(self) -> None:
        """Raises InputError if nothing could be launched."""

    def launch(self, run: Run, plan: Plan, request: Request) -> dict[int, str]:
        """Runs the plan's jobs to their end. Returns the errors that it saw, which a full disk keeps off the record."""


class InProcess:
    """For one specification, which Hydra runs without a launcher."""

    jobs: int | None = None

    def allocate(self, demand: Demand) -> Allocation:
        return in_process(demand)

    def check(self) -> None:
        pass

    def launch(self, run: Run, plan: Plan, request: Request) -> dict[int, str]:
        return {0: error} if (error := run_job(run, 0, request.checkpoint)) else {}


def sweep(request: Request, directory: Path, backend: Backend, single: bool = False) -> int:
    """Returns the exit status: 0 only if every cell that is not excluded is done."""
    claim_map = load_claim_map(request.config["claim_map"])
    if not request.dry_run:
        backend.check()
    store = Store(request.store, repair=not request.dry_run)
    plan = make_plan(request, weigh=not request.dry_run or (store.folder.exists() and request.checkpoint.downloaded))
    if single:
        _refuse_excluded(plan.cells[0].excluded)
    results = directory / RESULTS_FILE
    if not request.dry_run:
        rendezvous.wait_for_earlier_runs(directory, plan)
    survey = Survey.of(plan, store)
    work = Work(plan, request.checkpoint.architecture, survey)
    allocation = backend.allocate(_demand(work, backend.jobs))
    if request.dry_run or not single:
        print(describe(work, allocation), flush=True)
    if request.dry_run:
        if Run.all(directory) or recorded(results) is not None:
            print(f"Dry run. {directory} holds a real sweep, which is left as it is.")
        else:
            Gatherer(plan, store, survey, {}).write_status(results)
            print(f"Dry run. The status of each specification is in {results}")
        return 0

    if survey.unfinished:
        store.check_writable()
    # Before any work: if this sweep fails, the other's result must not pass for its own.
    if (earlier := recorded(results)) is not None and earlier.get("sweep") != plan.identity:
        set_aside(results)
    check_behaviour(plan, survey.profiles)
    if survey.unfinished:
        plan = _with_jobs(work, allocation)
    run = Run.create(directory)
    plan.save(run.plan_file)
    jobs: dict[int, JobState] = {}
    if plan.jobs:
        if not single:
            print(f"Directory     {directory}", flush=True)
        if allocation.detached:
            rendezvous.announce(run, plan)
        with progress_bar(run, len(plan.jobs), work.bundles, allocation.seconds):
            errors = backend.launch(run, plan, request)
        rendezvous.withdraw(run, plan)
        jobs = run.states() | {job: JobState("failed", it, str(run.journal(job).log)) for job, it in errors.items()}
        survey = Survey.of(plan, store)
        check_behaviour(plan, survey.profiles)
    standing = Standing.of(plan, run, jobs, survey)
    try:
        gatherer = Gatherer(plan, store, survey, standing.failures)
        dataset = gatherer.write(results, claim_map)
        if single:
            _refuse_excluded(survey.excluded.get(0), survey.effects.get(0))
        if standing.done or not standing.unfinished:
            from filable.report.terminal import specification, summary  # scipy, which a dry run does without

            print(f"\n{specification(open_results(results)) if single else summary(dataset)}\n")
        print(f"Results: {results}")
        if standing.done and not single:
            print(f"Full report: {shlex.join(['filable', 'report', str(results), '--out', str(directory / 'report')])}")
    finally:
        if standing.unfinished:
            sys.stdout.flush()
            print(f"\n{standing}\nRun the same command again: it does only what is missing.", file=sys.stderr)
    return 1 if standing.unfinished else 0


def _refuse_excluded(cause: str | None, effects: Effects | None = None) -> None:
    if cause and effects:
        cause += f". It is {effects.intact.mean():.2f} intact, and {effects.ablated.mean():.2f} with no edge at all"
    if cause:
        raise InputError(f"this specification is excluded: {cause}")


def _demand(work: Work, jobs: int | None) -> Demand:
    plan = work.plan
    return Demand(
        core_seconds=work.flops / CPU_FLOPS_PER_CORE,
        gpu_seconds=work.flops / GPU_FLOPS,
        memory_bytes=max(memory_bytes(work.architecture, each.prompts, plan.settings) for each in plan.prompt_sets),
        parts=max(1, work.parts),
        prompt_sets=len({plan.cells[cell].prompt_set for cell in work.survey.unfinished}),
        device=plan.settings.device,
        jobs=jobs,
    )


def _with_jobs(work: Work, allocation: Allocation) -> Plan:
    plan, jobs = work.plan, work.deal(allocation.jobs)
    if allocation.here:
        for each in plan.prompt_sets:
            check_memory(work.architecture, each.prompts, plan.settings)
    if not jobs or (allocation.gate_first and not all(work.survey.profiles)):
        jobs.insert(0, [])
    return replace(plan, jobs=tuple(jobs), settings=replace(plan.settings, device=allocation.device))
