"""The paper's pre-registered outcomes, each pooled and within circuit size."""

from filable.rules import FLIP_THRESHOLD, GAP_THRESHOLD
from filable.stats.headline import Record

RULES = {
    "P0": "J̄ is reported, not tested",
    "H2": "F's lower bound is above 0.20",
    "H3": "F is not separated from the size-matched null",
    "H4": "the gap F − (1 − agreement) is above 0.10",
}


def hypotheses(report: Record) -> dict[str, Record]:
    """Those that the report's figures can decide. `holds` is None for P0, and where there is no pair."""

    def part(name: str, within: bool) -> Record:
        return (report[name]["within_size"] if within else report[name]) or {}

    def flips(within: bool) -> Record:
        source = report["within_size"] if within else {**report, "ci": report["flip_rate_ci"]}
        return {"value": source["flip_rate"], "ci": source["ci"]}

    def premise(within: bool) -> Record:
        overlap = part("overlap", within)
        return {"value": overlap["mean_jaccard"], "ci": overlap.get("ci"), "holds": None}

    def unstable(within: bool) -> Record:
        found = flips(within)
        return found | {"holds": found["ci"] and found["ci"][0] > FLIP_THRESHOLD}

    def like_chance(within: bool) -> Record:
        found, null = flips(within), part("null", within)
        meets = found["ci"] and null["ci"] and found["ci"][0] <= null["ci"][1] and null["ci"][0] <= found["ci"][1]
        return found | {"null": null["flip_rate"], "null_ci": null["ci"], "holds": meets}

    def gap(within: bool) -> Record:
        function = part("function", within)
        value = function.get("gap")
        # Rounded, so that a gap of exactly 0.10 is not above it by an error in its last bit.
        holds = None if value is None else round(value, 12) > GAP_THRESHOLD
        return {"value": value, "ci": function.get("gap_ci"), "holds": holds}

    judges = {
        "P0": (report["overlap"], premise),
        "H2": (report["flip_rate_ci"], unstable),
        "H3": (report["null"], like_chance),
        "H4": (report["function"], gap),
    }
    return {
        name: {"rule": RULES[name], **judge(False), "within_size": judge(True)}
        for name, (needed, judge) in judges.items()
        if needed is not None
    }
