"""Two sweeps side by side: of two models, of two tasks, or from before and after fine-tuning."""

import json
from collections.abc import Sequence
from pathlib import Path

from filable.atomic import replacing
from filable.report import advice, words
from filable.report.context import essentials
from filable.report.core import Rankings, rankings_at
from filable.report.evidence import Evidence
from filable.report.tables import Table
from filable.report.templating import templates
from filable.results.dataset import graph_of
from filable.stats.change import gained, shares_by_seed
from filable.stats.headline import Record

HTML, JSON = "compare.html", "compare.json"
SIDES = ("a", "b")


def comparison(both: Sequence[Evidence], top: int, alpha: str) -> Record:
    """What compare.json holds. `gained` and `lost` are from A to B, or None where none can be named."""
    record: Record = {side: essentials(each) | {"file": str(each.path)} for side, each in zip(SIDES, both, strict=True)}
    record |= {"top": top, "alpha": float(alpha), "gained": None, "lost": None, "core": None, "notes": []}
    if any(record[side]["core"] is None for side in SIDES):
        return record | {"notes": ["One side holds no rankings, so only the verdicts are compared."]}
    if len({graph_of(each.dataset) for each in both if each.dataset is not None}) > 1:
        return record | {"notes": ["The models differ in shape, so their components are not compared."]}

    shared = _shared_levels(both, record["notes"])
    rankings = [rankings_at(each.where(shared), top) for each in both]
    if not all(len(each.seed) for each in rankings):
        return record | {"notes": ["One side has no finished ranking, so only the verdicts are compared."]}
    record["core"] = _cores(rankings, top, alpha)
    paired = _same_prompts(both) and _same_cells(rankings, [*shared, "seed"])
    record |= _changes(rankings, top, paired, record["notes"])
    if not _same_cells(rankings, list(shared)):
        record["notes"].append(
            "The sides do not rank under the same cells: some are excluded, unfinished or not sampled on one side."
        )
    if len({record[side]["provenance"]["run"]["task"] for side in SIDES}) > 1:
        record["notes"].append("The tasks differ, so what both cores hold is not specific to either task.")
    return record


def _same_prompts(both: Sequence[Evidence]) -> bool:
    """With their answers, and under each corruption that both ran. Results that record none count as different."""
    a, b = (json.loads(each.dataset.attrs["prompt_hashes"]) for each in both if each.dataset is not None)
    return bool(a and b) and all(a[side] == b[side] for side in a.keys() & b.keys())


def _changes(rankings: Sequence[Rankings], top: int, paired: bool, notes: list[str]) -> Record:
    a, b = (shares_by_seed(each.members(top), each.seed) for each in rankings)
    if min(len(a), len(b)) < 2:
        if not paired:
            notes.append("No change is named: with one seed on a side, other prompts or cells alone could make it.")
            return {}
        notes.append("There is a single seed, so the changes hold for its prompts and are unconfirmed on others.")
    elif not paired:
        notes.append("Only large changes are named. Run both sides on the same prompts and cells to see smaller ones.")
    names = rankings[0].graph.component_names
    return {
        key: [
            {"component": names[at], "a": a[:, at].mean(), "b": b[:, at].mean()}
            | {"a_range": [a[:, at].min(), a[:, at].max()], "b_range": [b[:, at].min(), b[:, at].max()]}
            for at in found
        ]
        for key, found in (("gained", gained(a, b, paired)), ("lost", gained(b, a, paired)))
    }


def _shared_levels(both: Sequence[Evidence], notes: list[str]) -> dict[str, list[str]]:
    """A setting that only one side has would pass for a change in the model. Each task has its own prompts."""
    a, b = (each.multiverse.declared for each in both)
    same_task = len({each.dataset.attrs["task"] for each in both if each.dataset is not None}) == 1
    shared = {}
    for axis in both[0].multiverse.cell_axes:
        if axis in b and axis != "seed" and (same_task or axis not in ("corruption", "variant")):
            if common := [level for level in a[axis] if level in b[axis]]:
                shared[axis] = common
            if set(a[axis]) != set(b[axis]):
                notes.append(
                    f"Components are compared under the {axis}s that both sides ran: {words.listed(common)}."
                    if common
                    else f"The sides have no {axis} in common, so a change may come from that choice."
                )
    return shared


def _same_cells(rankings: Sequence[Rankings], axes: list[str]) -> bool:
    a, b = (each.multiverse.counted[each.multiverse.kept][axes] for each in rankings)
    return set(a.itertuples(index=False, name=None)) == set(b.itertuples(index=False, name=None))


def _cores(rankings: Sequence[Rankings], top: int, alpha: str) -> Record:
    a, b = (each.core(top, alpha) for each in rankings)
    return {
        "a": a,
        "b": b,
        "both": [name for name in a["components"] if name in b["components"]],
        "only_a": [name for name in a["components"] if name not in b["components"]],
        "only_b": [name for name in b["components"] if name not in a["components"]],
    }


def comparison_tables(record: Record) -> dict[str, Table]:
    sides = [_described(record[side]) for side in SIDES]
    labels = dict.fromkeys(label for side in sides for label in side)
    rows = [[label, *(side.get(label, words.MISSING) for side in sides)] for label in labels]
    tables = {"verdicts": Table("Verdicts", "", ["", "A", "B"], rows)}
    if core := record["core"]:
        named = (("In both", "both"), ("Only in A", "only_a"), ("Only in B", "only_b"))
        rows = [[label, words.listed(core[key]) or "none"] for label, key in named]
        rows += [[f"The core of {side.upper()} is", advice.confirmation(core[side])] for side in SIDES]
        title = f"The cores of the top {record['top']:,} edges, at α = {record['alpha']:g}"
        tables["cores"] = Table(title, "", ["", "Components"], rows)
    if record["gained"] is not None:
        rows = [
            [
                key,
                row["component"],
                *(
                    f"{row[side]:.0%} ({low:.0%} to {high:.0%})"
                    for side in SIDES
                    for low, high in [row[f"{side}_range"]]
                ),
            ]
            for key in ("lost", "gained")
            for row in record[key]
        ]
        note = (
            f"The share of rankings with the component in their top {record['top']:,} edges, and its range over seeds."
        )
        nothing = [["none beyond the spread over seeds", "", "", ""]]
        tables["changes"] = Table("From A to B", note, ["Change", "Component", "A", "B"], rows or nothing)
    return tables


def _described(report: Record) -> dict[str, str]:
    run, stated = report["provenance"]["run"], report["stated"]
    rows = {"File": report["file"]} | {key.capitalize(): run[key] for key in ("model", "task", "study") if run}
    rows |= {"Accuracy": words.percent(run["accuracy"])} if run else {}
    rows |= {"Specifications": f"{report['n_specifications']:,}", "Discarded": words.percent(report["discard_rate"])}
    if not (stated and "circuit" in stated):
        rows |= {"Modal claim": report["modal_claim"] or words.MISSING, "π*": words.number(report["modal_share"])}
        rows |= {"F": words.number(report["flip_rate"]), "Verdict on it": words.plain_verdict(report["verdict"])}
    if stated:
        rows |= {"Stated claim": stated["claim"], "Support": words.percent(stated["support"])}
        rows["Verdict on that"] = words.plain_verdict(stated["verdict"])
    return rows


def write_comparison(record: Record, out: Path) -> None:
    page = templates().get_template("compare.html.j2").render(r=record, tables=comparison_tables(record), words=words)
    for name, text in ((JSON, json.dumps(record, indent=1, ensure_ascii=False)), (HTML, page)):
        with replacing(out / name) as draft:
            draft.write_text(text, encoding="utf-8")
