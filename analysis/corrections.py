"""What each correction of the paper's method does alone, and what they do together."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

import filable
from filable.publication import Studies, Study, print_tables
from filable.stats import agreement, flip_rate, modal_share

FIRST_RULES = {"rank_by": "attention", "drop_dead_ends": False}
CORRECTIONS = {
    "lengths": "templates of one length",
    "metric": "comprehensiveness on the clean prompt",
    "duplicate": "logit_diff counted once",
    "band": "the even band",
}


@cache
def _kept(study: Study, claim_map: tuple, addressee: str) -> pd.DataFrame:
    """The kept specifications, each with its medium claim, its prompt set and its verdict on each prompt."""
    audit = filable.load(study.folder, claim_map=FIRST_RULES | dict(claim_map), addressee=addressee)
    table = audit.table.query("status == 'ok'")
    prompt_set = table.groupby(["variant", "seed"], observed=True).ngroup()
    return table.assign(prompt_set=prompt_set, correct=list(audit.correct.to_numpy()))


def _pool(studies: Studies, made: set[str], addressee: str = "overseer") -> pd.DataFrame:
    """The specifications of the grid that makes just these corrections. `metric` needs `lengths`."""
    claim_map = ("even_margin", 0.05 if "band" in made else None), ("rank_other", "segment" not in made)
    pool = _kept(studies["ioi" if "lengths" in made else "paper"], claim_map, addressee)
    if "lengths" in made and "metric" not in made:
        corrupt = _kept(studies["ioi_corrupt"], claim_map, addressee)
        pool = pd.concat([pool[pool["metric"] != "comprehensiveness"], corrupt])
    pool = pool[pool["objective"] != "logprob_diff"]
    return pool if "duplicate" in made else pd.concat([pool, pool[pool["objective"] == "logit_diff"]])


def _figures(pool: pd.DataFrame) -> dict:
    claim, size, prompts = (pool["claim"].to_numpy(), pool["n_edges"].to_numpy(int), pool["prompt_set"].to_numpy())
    correct = np.stack(pool["correct"].to_list())
    return {
        "F": flip_rate(claim),
        "π*": modal_share(claim),
        "κ": agreement(correct, claim, prompts, draws=0)["kappa"],
        "F in size": flip_rate(claim, size),
        "π* in size": modal_share(claim, size),
        "κ in size": agreement(correct, claim, list(zip(prompts, size, strict=True)), draws=0)["kappa"],
        "Modal claim": pool["claim"].mode()[0],
    }


def made(studies: Studies) -> Iterator[dict]:
    """From the paper's method: each correction alone, then all."""
    yield {"Correction made": "none (paper)"} | _figures(_pool(studies, set()))
    for name, label in CORRECTIONS.items():
        if name != "metric" and (name != "lengths" or "ioi_corrupt" in studies):
            yield {"Correction made": label} | _figures(_pool(studies, {name}))
    if "ioi" in studies:
        yield {"Correction made": "all (ioi)"} | _figures(_pool(studies, set(CORRECTIONS)))


def undone(studies: Studies) -> Iterator[dict]:
    """From the corrected method: all but one."""
    yield {"Correction undone": "none (ioi)"} | _figures(_pool(studies, set(CORRECTIONS)))
    for name, label in CORRECTIONS.items():
        if name != "lengths":
            yield {"Correction undone": label} | _figures(_pool(studies, set(CORRECTIONS) - {name}))


def segments(studies: Studies) -> Iterator[dict]:
    """The headline claim names no segment, so this correction shows in the affected person's."""
    for study, corrections in (("paper", set()), ("ioi", set(CORRECTIONS))):
        if study in studies:
            for label, more in (("other too", set()), ("named only", {"segment"})):
                found = _figures(_pool(studies, corrections | more, "affected"))
                yield {"Study": study, "Segments ranked": label} | {k: v for k, v in found.items() if "κ" not in k}


if __name__ == "__main__":
    print_tables(made, undone, segments)
