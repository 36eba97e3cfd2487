"""In words: the stated claim, the core, and what to do after "not filable"."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from filable.report import words
from filable.report.words import listed, percent, plural
from filable.rules import USUAL_BUDGET
from filable.stats.criterion import tolerance
from filable.stats.headline import Record

_MOST_SHOWN = 6


def brief(report: Record) -> str:
    """The verdicts, with what must always come with them."""
    run, stated = report["provenance"]["run"], report["stated"]
    lines = [f"{run['model']} on the task {run['task']}, study {run['study']}"] if run else []
    lines += stated_lines(stated) if stated else words.verdict_lines(report)
    if report["n_claims"] and not stated:
        figures = f"π* = {words.number(report['modal_share'])}, F = {words.number(report['flip_rate'])}"
        lines.append(f"{figures}; the modal claim is {report['modal_claim']}")
        lines += [words.VACUOUS] * report["localises_nothing"] + words.by_tie(report)
        if "filable" in report["verdict"].values():
            lines.append("That verdict is on the modal claim, whichever it is. To judge your own, use --claim.")
    lines += [*([] if stated else words.question_lines(report)), words.census(report), *words.cause_lines(report)]
    lines += [words.held(report), *(words.behaviour_lines(run) if run else []), *words.earlier_rules(report)]
    lines += [words.registration(report["registration"])] if report["registration"] else []
    return "\n".join([*lines, *next_steps(report)])


def stated_lines(stated: Record) -> list[str]:
    verdicts = [
        f"α = {alpha}: {words.VERDICTS[it]} ({stated['reason'][alpha]})" for alpha, it in stated["verdict"].items()
    ]
    return [f"Stated: {stated['claim']}.", *verdicts, *support_lines(stated)]


def support_lines(stated: Record) -> list[str]:
    if not stated["n_circuits"]:
        return []
    lines = [f"It holds in {_support(stated)}.", *like_chance(stated)]
    if stated.get("localises_nothing"):
        lines.append("It localises nothing: it points to no place in the model or in its input.")
    if "keys" in stated and not stated["n_holds"]:
        lines.append(f"The claims that do occur: {listed(stated['keys'], _MOST_SHOWN)}.")
    for name, row in stated["questions"].items():
        found = f"it holds in {_support(row)}" if row["n_circuits"] else "there is no circuit"
        vacuous = " Most alternatives would pass too." * any(row["vacuous"].values())
        lines.append(
            f"{name.capitalize()} ({words.ASKS[name]}): {found}. {words.plain_verdict(row['verdict'])}{vacuous}"
        )
    needed = float(1 - min(map(tolerance, stated["verdict"])))
    groups = {f"{axis}=": rows for axis, rows in stated["by_level"].items()}
    for label, named in (
        ("under", {axis + level: row for axis, rows in groups.items() for level, row in rows.items()}),
        ("at", {f"{int(size):,} edges": row for size, row in _several(stated["by_size"]).items()}),
        ("for", {f"{name} alone": row for name, row in _several(stated.get("by_part", {})).items()}),
    ):
        weak = sorted((row["support"], name) for name, row in named.items() if _is_below(row["support"], needed))
        if weak:
            shown = listed([f"{name} ({percent(share)})" for share, name in weak], _MOST_SHOWN)
            lines.append(f"Its support is below {100 * needed:g}% {label} {shown}.")
    return lines


def like_chance(stated: Record) -> list[str]:
    """MLPs are too few to make a claim vacuous, even where any of them would pass."""
    passed = [tolerance(alpha) for alpha, verdict in stated["verdict"].items() if verdict == "filable"]
    if not (stated["contains"] and passed) or _is_below(stated["chance_support"], float(1 - min(passed))):
        return []
    return [
        f"Parts of the same kinds, chosen at random, are there in {percent(stated['chance_support'])} of the results. "
        "So the statement does not single out those that it names."
    ]


def _is_below(share: float, needed: float) -> bool:
    """By more than float rounding."""
    return round(share - needed, 12) < 0


def _several(rows: Record) -> Record:
    return rows if len(rows) > 1 else {}


def _support(row: Record) -> str:
    chance = "" if row["chance_support"] is None else f"; by chance {percent(row['chance_support'])}"
    return f"{row['n_holds']:,} of {row['n_circuits']:,} ({percent(row['support'])}{chance})"


class Proposal(NamedTuple):
    label: str
    top: int
    names: list[str]
    why: str
    filable_at: float | None = None  # α, if it is confirmed


def best_core(cores: Sequence[Record] | None) -> Proposal | None:
    """The sweep's own budgets first if it has any, then near the usual budget, then at the strictest α."""
    own = [core for core in cores or () if core["swept"]] or cores or ()
    ordered = sorted(own, key=lambda core: (abs(core["top"] - USUAL_BUDGET), core["alpha"]))
    for core in sorted(ordered, key=lambda core: not core["confirmed"]):
        if core["components"] and not (core["vacuous"] or _is_refuted(core)):
            label = f"Core, {'filable at' if core['confirmed'] else 'proposed for'} α = {core['alpha']:g}"
            alpha = core["alpha"] if core["confirmed"] else None
            return Proposal(label, core["top"], core["components"], confirmation(core), alpha)
    for core in ordered:
        if (pooled := core["on_all_seeds"])["components"]:
            why = (
                f"in {pooled['n_holds']:,} of {plural(pooled['n_circuits'], 'ranking')}. No core of half the seeds "
                "held on the others, so this was chosen on all: confirm it on new seeds, with --contains"
            )
            return Proposal("Core, unconfirmed", core["top"], pooled["components"], why)
    return None


def _is_refuted(core: Record) -> bool:
    return bool(core["held_out"] and core["held_out"]["verdict"] == "not_filable")


def confirmation(core: Record) -> str:
    if not core["components"]:
        return "there is none"
    if core["vacuous"]:
        return "vacuous, since most components would pass"
    if not (trial := core["held_out"]):
        return "unconfirmed, since there is one seed"
    found = f"{trial['n_holds']:,} of {plural(trial['n_circuits'], 'ranking')} of the held-out seeds"
    if core["confirmed"]:
        return f"confirmed by {found}"
    return f"unconfirmed: it holds in {found}, which {'refutes it' if _is_refuted(core) else 'does not decide'}"


def core_lines(cores: Sequence[Record] | None, command: Sequence[str] = ()) -> list[str]:
    """`command` would run the sweep again."""
    if cores is None:
        return []
    if not (best := best_core(cores)):
        return ["No core: no head or MLP stands out at the top of nearly every ranking."]
    label, top, names, why, _ = best
    override = f"circuit=[{','.join(names)}]"
    how = shlex.join([*command, override]) if command else f"add {shlex.quote(override)} to a sweep with taus"
    return [
        f"{label}: the top {top:,} edges contain {listed(names)} ({why}).",
        f"To be stable is not yet to matter. To measure it: {how}",
    ]


def next_steps(report: Record, command: Sequence[str] = ()) -> list[str]:
    verdicts = (report["stated"] or report)["verdict"]
    if report["stated"] and set(verdicts.values()) == {"filable"}:
        return []
    lines = []
    if "filable" not in verdicts.values():
        rate = report["n_discarded"] / max(report["n_specifications"], 1)
        if not report["sample"] and (
            barred := [
                alpha for alpha in verdicts if report["n_discarded"] > tolerance(alpha) * report["n_specifications"]
            ]
        ):
            budget = f" A budget, such as --top {USUAL_BUDGET}, needs no recovery." * (report["core"] is not None)
            lines.append(f"Discards alone ({percent(rate)}) rule out a pass at α = {', '.join(barred)}.{budget}")
        elif report["n_discarded"] and not report["sample"]:
            lines.append(f"Discards alone ({percent(rate)}) do not rule out a pass.")
        if not report["stated"] and (axis := report["decisive_axis"]):
            lines.append(
                f"The choice that matters most is {axis['name']}: among analysts who agree on it, F falls from "
                f"{words.number(report['flip_rate'], 2)} to {words.number(axis['flip_rate'], 2)}."
            )
    return [*lines, *core_lines(report["core"], command)]
