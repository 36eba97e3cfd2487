"""The verdict on the claim that was stated: the key `stated` of report.json."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from filable.circuits.given import FAITHFUL
from filable.claims.wording import localises_nothing
from filable.models.parts import read_parts
from filable.report import words
from filable.report.evidence import Evidence
from filable.rules import ALPHAS
from filable.stats import null
from filable.stats.containment import Containment
from filable.stats.criterion import reaches
from filable.stats.headline import Record, counts, point_estimates
from filable.stats.multiverse import Multiverse
from filable.stats.stated import breakdown, is_vacuous, support

_MOST_PARTS = 50
_WORST_FIRST = ("not_filable", "undetermined", "filable")


@dataclass(frozen=True)
class _Claim:
    """`judge` gives, for a part of the multiverse, that part judged on the claim, and what chance does there."""

    about: Record
    judge: Callable[[Multiverse], "_Judged"]


@dataclass(frozen=True)
class _Judged:
    multiverse: Multiverse
    chance: float | None = None
    alternatives: str = ""
    passing: Callable[[str], bool] = lambda alpha: False  # whether most of the alternatives would pass too

    def record(self, alphas: Sequence[str]) -> Record:
        verdicts = {alpha: self.multiverse.verdict(alpha) for alpha in alphas}
        figures = point_estimates(self.multiverse) | counts(self.multiverse) | {"verdict": verdicts}
        vacuous = {alpha: verdicts[alpha] != "not_filable" and self.passing(alpha) for alpha in alphas}
        return support(self.multiverse.holds) | {
            "chance_support": self.chance,
            "vacuous": vacuous,
            "verdict": {alpha: "not_filable" if vacuous[alpha] else verdicts[alpha] for alpha in alphas},
            "reason": {
                alpha: f"it is vacuous: most {self.alternatives} would pass too"
                if vacuous[alpha]
                else words.reason(figures, alpha, words.STATED)
                for alpha in alphas
            },
        }


def stated_record(evidence: Evidence, questions: Record | None, alphas: Sequence[str] = ALPHAS) -> Record | None:
    """`questions` names the metrics of sufficiency, necessity and restoration."""
    metrics = {name: row["metrics"] for name, row in (questions or {}).items()}
    if evidence.is_given:
        claim = _faithful(evidence, list(metrics.values()))
    elif evidence.stated:
        claim = _contains(evidence) if evidence.stated.contains else _key(evidence)
    else:
        return None
    whole = claim.judge(evidence.multiverse)
    record: Record = {"contains": None, "key": None} | claim.about | whole.record(alphas) | breakdown(whole.multiverse)
    parts = {name: claim.judge(evidence.multiverse.where({"metric": own})) for name, own in metrics.items()}
    record["questions"] = {name: part.record(alphas) for name, part in parts.items()}
    # Three metrics of sufficiency must not outvote one of necessity. Chance was judged above, on both together.
    for name, part in parts.items() if evidence.is_given else ():
        own = _Judged(part.multiverse).record(alphas)
        for alpha in alphas:
            if _WORST_FIRST.index(own["verdict"][alpha]) < _WORST_FIRST.index(record["verdict"][alpha]):
                record["verdict"][alpha] = own["verdict"][alpha]
                record["reason"][alpha] = f"for {name}, {own['reason'][alpha]}"
    return record


def _contains(evidence: Evidence) -> _Claim:
    assert evidence.found and evidence.stated
    found, names = evidence.found, evidence.stated.contains
    circuits = found.edges if evidence.dataset is None else replace(found.edges, entry=evidence.scored_entry)
    whole, parts = Containment(circuits, found.index), read_parts(circuits.graph, names)

    def judge(multiverse: Multiverse) -> _Judged:
        own = whole.only(np.isin(evidence.multiverse.kept_rows, multiverse.kept_rows))
        kind, alone = own.alone(parts)
        return _Judged(
            multiverse.stating(own.holds(parts)),
            own.chance(parts) if len(own.index) else None,
            f"of the model's {kind}, each alone,",
            lambda alpha: is_vacuous(alone, len(own.index), alpha),
        )

    sizes = np.unique(found.edges.sizes).tolist()
    is_budget = evidence.dataset is not None and evidence.dataset["tau"].isnull().all()
    top = sizes[0] if is_budget and len(sizes) == 1 else None
    subject = f"The top {top:,} edges contain" if top else "The circuit contains"
    about = {"claim": f"{subject} {words.listed(names)}", "contains": list(names), "top": top}
    by_part = {name: support(whole.holds(read_parts(circuits.graph, [name]))) for name in names[:_MOST_PARTS]}
    return _Claim(about | {"by_part": by_part}, judge)


def _key(evidence: Evidence) -> _Claim:
    assert evidence.stated and evidence.stated.key
    key, found, claim_map = evidence.stated.key, evidence.found, evidence.claim_map
    claim, chance = (evidence.addressee, evidence.granularity), None
    if found and len(found.index) > 1 and claim_map and claim_map.runnable and not claim_map.reads_effects(claim[0]):
        size, pruned = found.edges.sizes[found.index], found.edges.pruned[found.index]
        random = null.RandomCircuits(found.edges.graph, np.unique(size).tolist(), null.CIRCUITS_FOR_FUNCTION)
        inputs = size, pruned, found.prompt_set[found.index], found.segment_mass, found.segments
        chance = null.size_matched_null(random, claim_map, claim, *inputs)["claims"].get(key, 0.0)

    def judge(multiverse: Multiverse) -> _Judged:
        return _Judged(replace(multiverse, stated=key), chance if multiverse is evidence.multiverse else None)

    about = {"claim": f"The claim is {key}", "key": key, "localises_nothing": localises_nothing(key)}
    return _Claim(about | {"keys": list(evidence.multiverse.classes)[:_MOST_PARTS]}, judge)


def _faithful(evidence: Evidence, questions: list[list[str]]) -> _Claim:
    from filable.results.dataset import RANDOM_RECOVERY
    from filable.results.given import description, reached

    dataset = evidence.dataset
    assert dataset is not None
    random = reached(dataset, RANDOM_RECOVERY).reshape(dataset["status"].size, -1)

    def judge(multiverse: Multiverse) -> _Judged:
        rows = multiverse.kept_rows
        metric = multiverse.counted["metric"][multiverse.kept]
        by_question = [random[rows[asked]] for own in questions if (asked := metric.isin(own).to_numpy()).any()]

        def passing(alpha: str) -> bool:
            passes = [reaches(own.sum(axis=0), len(own), alpha) for own in by_question]
            return bool(passes and 2 * np.all(passes, axis=0).sum() > random.shape[1])

        chance = float(np.median(random[rows].mean(axis=0))) if len(rows) else None
        return _Judged(replace(multiverse, stated=FAITHFUL), chance, "random circuits of its size", passing)

    circuit = description(dataset)
    size = (
        words.plural(len(circuit["components"]), "component")
        if circuit["components"]
        else words.plural(circuit["n_edges"], "edge")
    )
    about = {"claim": f"The circuit ({circuit['name']}; {size}) is faithful", "key": FAITHFUL, "circuit": circuit}
    return _Claim(about | {"recovery": _recoveries(evidence)}, judge)


def _recoveries(evidence: Evidence) -> list[Record]:
    """For each metric and ablation: the circuit's least, median and greatest recovery, and the random ones' median."""
    from filable.results.dataset import RANDOM_RECOVERY

    dataset = evidence.dataset
    assert dataset is not None
    axes, multiverse = dataset["recovery"].dims[:-1], evidence.multiverse
    rows = []
    for (metric, ablation), own in multiverse.counted[multiverse.kept].groupby(["metric", "ablation"], observed=True):
        at = tuple(own[axis].cat.codes for axis in axes)
        least, median, most = np.quantile(dataset["recovery"].to_numpy()[at], [0, 0.5, 1]).tolist()
        random = float(np.median(dataset[RANDOM_RECOVERY].to_numpy()[at]))
        rows.append(
            {"metric": metric, "ablation": ablation, "median": median, "range": [least, most], "random": random}
        )
    return rows
