"""A circuit is any set of edges."""

import json

import numpy as np
import pytest

from filable.circuits.sets import CircuitSet
from filable.claims.maps import configured_claim_map
from filable.report.document import write_report
from filable.report.evidence import Evidence
from synthetic.results import GPT2


def test_circuits_that_are_no_rungs_get_claims_statistics_and_a_report(tmp_path):
    late, early = (["a9.h9->logits", "a10.h0->logits", "a11.h2->logits"], ["a0.h1->logits"])
    masks = np.array([np.isin(GPT2.edge_names, edges) for edges in [late] * 6 + [early] * 2])
    levels = {"analyst": list("abcdefgh")}
    write_report(Evidence.of_circuits(CircuitSet.of(GPT2, masks), levels, configured_claim_map({})), tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())
    assert {row["claim"]: row["count"] for row in report["classes"]} == {"late/sparse": 6, "early/sparse": 2}
    assert report["flip_rate"] == pytest.approx(6 * 2 / 28)
    assert report["overlap"]["n_distinct"] == 2
