"""A core as a circuit."""

from filable.errors import InputError
from filable.exchange.circuit import Circuit
from filable.models.parts import among
from filable.report.advice import confirmation
from filable.report.core import rankings_at
from filable.report.evidence import Evidence
from filable.rules import USUAL_BUDGET
from filable.stats.criterion import Alpha, tolerance


def core_circuit(evidence: Evidence, top: int | None = None, alpha: Alpha | None = None) -> Circuit:
    """The edges among its components, the embedding and the logits. `circuit=` reads it back as its components."""
    top, alpha = USUAL_BUDGET if top is None else top, f"{float(tolerance('0.1' if alpha is None else alpha)):g}"
    rankings = rankings_at(evidence, top)
    if not (names := (core := rankings.core(top, alpha))["components"]):
        raise InputError(f"there is no core in the top {top:,} edges at α = {alpha}: try a larger --top or --alpha")
    holds = among(rankings.graph, map(rankings.graph.component_names.index, names))
    title = f"The core of the top {top:,} edges at α = {alpha}: {', '.join(names)} ({confirmation(core)})"
    return Circuit(rankings.graph, holds, holds * core["chosen_on"]["support"], "share", title, {"core": core})
