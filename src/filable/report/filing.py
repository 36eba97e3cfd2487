"""The first page of a report, for a reader who knows neither the field nor its statistics."""

from collections.abc import Iterator
from dataclasses import dataclass

from filable.report import advice, words
from filable.report.words import as_percent, listed, percent, plural
from filable.stats.headline import Record

_IN_A_TABLE = words.Subject("it holds in", "result", "enough of the results agree")
_NAMES = "a9.h9 would be attention head 9 of layer 9, and m0 the feed-forward block (MLP) of layer 0."
_PROVISIONS = {
    "overseer": "Annex IV, points 2(e) and 3, and Article 14(4)(c): helping a system's overseers to interpret it.",
    "affected": "Article 86(1): explaining a decision to the person whom it affects.",
}
_MOST_ANSWERS = 3
_LONGEST = 330  # characters


@dataclass(frozen=True)
class Filing:
    report: Record

    @property
    def is_given(self) -> bool:
        return "circuit" in (self.report["stated"] or ())

    @property
    def has_circuits(self) -> bool:
        return bool(self.report["claim_map"] or self.report["provenance"]["run"])

    @property
    def subject(self) -> str:
        provenance = self.report["provenance"]
        if run := provenance["run"]:
            return f"{run['model']} on the task {run['task']}"
        return provenance["file"] or "a claims table"

    @property
    def qualifiers(self) -> list[str]:
        """What no reader may miss, wherever the audit is named."""
        report, where = self.report, self.report["provenance"]["where"]
        found = ["a sample"] * bool(report["sample"]) + ["incomplete"] * bool(report["n_pending"] + report["n_failed"])
        return found + [f"only {axis} = {', '.join(levels)}" for axis, levels in where.items()]

    @property
    def title(self) -> str:
        return self.subject + (f" ({'; '.join(self.qualifiers)})" if self.qualifiers else "")

    @property
    def verdicts(self) -> dict[str, str]:
        return (self.report["stated"] or self.report)["verdict"]

    @property
    def headline(self) -> str:
        if words.has_no_verdict(self.report):
            return "No verdict."
        return words.tolerated(self.verdicts) + " Judged on a sample." * bool(self.report["sample"])

    @property
    def statement(self) -> str | None:
        report = self.report
        if not (stated := report["stated"]):
            return report["modal_statement"] or report["modal_claim"]
        if self.is_given:
            return f"{stated['claim']}: it accounts for the model's behaviour on this task."
        return self._sentence(stated["key"]) or f"{stated['claim']}."

    def _sentence(self, key: str | None) -> str | None:
        return next((row["statement"] for row in self.report["classes"] if row["claim"] == key), None)

    @property
    def reasons(self) -> Iterator[tuple[str, str]]:
        """One for each verdict: at the strictest tolerance that passes, or the loosest that does not."""
        if words.has_no_verdict(self.report):
            yield "Why", "every specification is excluded"
            return
        subject, stated = words.STATED if self.has_circuits else _IN_A_TABLE, self.report["stated"]
        for verdict, label in words.VERDICTS.items():
            if alphas := [alpha for alpha, own in self.verdicts.items() if own == verdict]:
                alpha = alphas[0 if verdict == "filable" else -1]
                why = stated["reason"][alpha] if stated else words.reason(self.report, alpha, subject)
                yield f"{label.capitalize()} at {as_percent(alpha)}", why

    @property
    def reversal(self) -> str | None:
        """The level under which the statement does worst against another."""
        rows = {f"{axis}={name}": row for axis, own in self.report["by_level"].items() for name, row in own.items()}
        if not (rows := {name: row for name, row in rows.items() if row["n_claims"]}):
            return None
        if stated := self.report["stated"]:
            name = min(rows, key=lambda name: rows[name]["stated"]["support"])
            if (worst := rows[name]["stated"])["support"] >= 0.5:
                return "No single choice reverses the statement: under each, it holds in at least half of the results."
            found = f"it holds in {worst['n_holds']:,} of {plural(worst['n_circuits'], 'result')}"
            if stated["support"] < 0.5:
                return f"The statement fails in most results, and most of all under the choice {name}, where {found}."
            return f"The choice {name} reverses the statement: under it, {found}."
        lead = {name: (row["n_modal"] - row["n_overall_modal"]) / row["n_claims"] for name, row in rows.items()}
        if lead[name := max(lead, key=lead.__getitem__)] <= 0:
            return "No single choice reverses the statement: under each, no other statement is more common."
        row, others = rows[name], sum(value > 0 for value in lead.values()) - 1
        return (
            f"The choice {name} reverses the statement. Under it, {row['n_overall_modal']:,} of "
            f"{plural(row['n_claims'], 'result')} give it, and {row['n_modal']:,} give this instead: "
            f"“{self._sentence(row['modal_claim']) or row['modal_claim']}”"
        ) + f" Another statement leads under {plural(others, 'more choice')} too." * bool(others)

    @property
    def instead(self) -> list[str]:
        """What else can be filed. Empty where the statement passes at every tolerance."""
        report, found = self.report, []
        if set(self.verdicts.values()) == {"filable"} or words.has_no_verdict(report):
            return []
        if self.is_given:
            return ["This audit tested no other statement."]
        key = report["stated"]["key"] if report["stated"] else report["modal_claim"]
        if core := advice.best_core(report["core"]):
            text = f"The {core.top:,} strongest connections involve {listed(core.names)}."
            found.append(
                f"{text} This is filable at a tolerance of {as_percent(core.filable_at)}: it was found on half of the "
                "prompt sets, and confirmed on the others."
                if core.filable_at
                else f"Not yet filable, but worth testing on new prompts: {text[0].lower()}{text[1:]}"
            )
        passing: dict[str, str] = {}
        own = {alpha: {"own": report} for alpha, verdict in report["verdict"].items() if verdict == "filable"}
        for alpha, rows in (report["finest_passing"] or own).items():
            for row in filter(None, rows.values()):
                if not row["localises_nothing"] and row["modal_claim"] != key:
                    passing.setdefault(row["modal_statement"] or row["modal_claim"], alpha)
        found += [f"“{text}” This passes at a tolerance of {as_percent(alpha)}." for text, alpha in passing.items()][:2]
        return found or ["This audit found no other statement that is stable enough."]

    @property
    def names(self) -> str | None:
        stated = self.report["stated"] or {}
        if stated.get("contains") or (self.instead and advice.best_core(self.report["core"])):
            return f"An edge is a connection. {_NAMES}" if stated.get("contains") else _NAMES
        return None

    @property
    def cautions(self) -> list[str]:
        report, stated, notes = self.report, self.report["stated"], []
        if (stated or report).get("localises_nothing"):
            notes.append("The statement points to no place in the model or in its input, so it explains little.")
        notes += advice.like_chance(stated) if stated else []
        if not stated or stated["key"] == report["modal_claim"]:
            notes += words.by_tie(report)
        counts = [row["count"] for row in report["classes"]]
        if not stated and counts and (tied := counts.count(counts[0])) > 1:
            notes.append(f"{tied} statements tie for the commonest. This one is only the first by name.")
        if report["sample"]:
            drawn, left = report["n_specifications"], report["combinations"]["n_not_sampled"]
            notes.append(
                f"The whole grid has {drawn + left:,} specifications, and only a random sample of {drawn:,} was run. "
                "The verdict speaks for the whole grid, and can be wrong by chance."
            )
            notes += words.waiting(report)
        if unfinished := report["n_pending"] + report["n_failed"]:
            notes.append(
                f"The audit is incomplete: {unfinished:,} of its specifications did not finish. The verdict allows for "
                "any result that they could have."
            )
        if later := report["provenance"]["afterthoughts"]:
            notes.append(f"This is exploratory: {'; '.join(later)}.")
        if words.earlier_rules(report):
            notes.append("An earlier version of the method was used. Section 3 of the report says how it differs.")
        return notes

    @property
    def example(self) -> Record | None:
        if not (example := (self.report["task"] or {}).get("example")):
            return None
        text = example["prompt"]  # a long one keeps its end, where the question usually is
        return {"prompt": text if len(text) <= _LONGEST else f"{text[:60]} … {text[63 - _LONGEST :]}"} | {
            key: listed([f"“{text.strip()}”" for text in example[key]], _MOST_ANSWERS)
            for key in ("answers", "wrong_answers")
        }

    @property
    def provision(self) -> str:
        return _PROVISIONS[(self.report["claim_map"] or {}).get("addressee", "overseer")]

    @property
    def flips(self) -> str | None:
        if self.report["stated"] or (rate := self.report["flip_rate"]) is None:
            return None
        where = "In this sample, two" if self.report["sample"] else "Two"
        return f"{where} analysts who both reach a result would file different statements {percent(rate)} of the time."
