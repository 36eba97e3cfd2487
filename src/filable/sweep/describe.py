"""The plan, as it is printed before any work starts."""

from filable.phrases import plural
from filable.sweep.bundles import Work
from filable.sweep.resources import Allocation

START_SECONDS = 5  # to import torch and load a model


def describe(work: Work, allocation: Allocation) -> str:
    plan = work.plan
    prompts, about = plan.prompt_sets[0].prompts, plan.attributes
    left = len(work.inventory.unfinished)
    unclimbed = sum(not work.inventory.is_climbed(cell) for cell in work.inventory.unfinished)
    reasons = list(work.inventory.excluded.values())
    grid = [*(planned.levels for planned in plan.cells), *plan.not_sampled]

    def size(cells: int) -> str:
        return f"{plural(cells, 'cell')}, {plural(cells * plan.specifications_per_cell, 'specification')}"

    rows = {
        "Study": f"{about['study']}: {about['model']} ({plan.graph.n_edges:,} edges) on {about['task']}, "
        f"{len(prompts.discovery)} + {len(prompts.evaluation)} prompts"
    }
    if (distinct := len({each.clean for each in prompts.discovery + prompts.evaluation})) < prompts.count:
        rows["Study"] += f" ({distinct} distinct clean ones)"
    for axis, names in plan.axes.items():
        used = {levels[axis] for levels in grid} if axis in grid[0] else names
        rows[f"  {axis}"] = ", ".join(str(name) for name in names if name in used)
    rows["Grid"] = size(len(grid))
    if reasons:
        others = " (and for other reasons)" if len(set(reasons)) > 1 else ""
        rows["Excluded"] = f"{size(len(reasons))}: {reasons[0]}{others}"
    if plan.not_sampled:
        drawn = sum(not planned.excluded for planned in plan.cells)
        rows["Sample"] = f"{size(drawn)}, with sample_seed={about['config']['sample_seed']}"
    if registration := about["registration"]:
        rows["Lock"] = f"\n{'':<14}".join(registration["differences"]) or "as registered"
    rows["Already done"] = f"{plural(len(plan.cells) - len(reasons) - unclimbed, 'cell')} in {plan.store}"
    if plan.store.exists() and not about["weights_sha256"]:
        rows["Already done"] = "not known until the weights are downloaded"
    estimate = f"estimated at {_duration(START_SECONDS + allocation.seconds)} {allocation.description}"
    what = plural(unclimbed, "cell") if unclimbed else "no ranking, only measurements of the whole model"
    rows["To run"] = f"{what}, {estimate}" if left else "nothing"
    return "\n".join(f"{label:<14}{text}" for label, text in rows.items())


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
