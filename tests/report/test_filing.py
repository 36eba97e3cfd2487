"""What the first page says, where the truth is known."""

from pathlib import Path

import pytest

from filable.axes import TABLE
from filable.built_in import options_of
from filable.claims.stated import Stated
from filable.cli import main
from filable.report import space, words
from filable.report.audit import audit
from filable.report.document import page
from filable.report.evidence import Evidence, evidence_of, load_evidence
from filable.report.filing import Filing
from filable.report.tables import tables
from filable.stats import Multiverse

PUBLISHED = Path(__file__).parents[2] / "multirun/results"


def filing_of(claims, claim=None, **axes):
    return Filing(audit(Evidence(Multiverse.from_claims(claims, **axes)).stating(Stated.of(None, claim)), draws=20))


@pytest.mark.parametrize(
    ("claims", "claim", "sentence"),
    [
        (
            "aaaaaaabbb",
            None,
            "tool=y reverses the statement. Under it, 1 of 4 results give it, and 3 give this instead: “b”",
        ),
        ("aaaaaaaabb", None, "No single choice reverses"),  # a tie is no reversal
        ("aaaaaaabbb", "a", "tool=y reverses the statement: under it, it holds in 1 of 4 results."),
        ("aaaaaaabbb", "b", "fails in most results, and most of all under the choice tool=x, where it holds in 0 of 6"),
    ],
)
def test_the_level_that_reverses_a_statement_is_named(claims, claim, sentence):
    assert sentence in filing_of(list(claims), claim, tool=list("xxxxxxyyyy")).reversal


def test_only_what_passes_is_offered_instead():
    assert filing_of(["a"] * 19 + ["b"], "b").instead == ["“a” This passes at a tolerance of 5%."]
    assert filing_of(["a"] * 10 + [""] * 10, "b").instead == [
        "This audit found no other statement that is stable enough."
    ]
    assert filing_of(["a"] * 20).instead == []


def test_a_level_whose_claims_agree_but_are_mostly_discards_is_no_pass():
    filing = filing_of(["a"] * 20 + [""] * 30 + ["b"] * 50, metric=["kl"] * 50 + ["other"] * 50)
    rows = {row[1]: row for row in tables(filing.report)["levels"].rows}
    assert rows["kl"][-3:] == [1, 0.4, "Undetermined."]
    assert rows["other"][-1] == "Filable."


def test_the_published_headline_that_rests_on_ties_says_so():
    evidence = load_evidence(PUBLISHED / "pythia", where=["seed=0"])
    report = audit(evidence, draws=20)
    bands = [
        sorted(evidence.found.circuits.band_counts[at]) for at in evidence.found.index[evidence.multiverse.claim == 0]
    ]
    assert (
        f"tie-break. In {sum(x[-1] == x[-2] for x in bands)} of the {len(bands)} circuits" in Filing(report).cautions[0]
    )
    assert "97.5% confidence" in next(Filing(report).reasons)[1]


def test_an_undetermined_claim_is_not_shown_as_failing():
    report = audit(load_evidence(PUBLISHED / "pythia", addressee="affected", granularity="coarse"), draws=20)
    assert report["verdict"]["0.2"] == "undetermined"
    text = page(report, tables(report), {})
    assert "for the affected person is undetermined" in text
    assert "Undetermined" in tables(report)["granularities"].rows[3][-1]


@pytest.mark.parametrize(("names", "said"), [("m4,m5,m6,m7", True), ("m8,m9,m10,m11", True), ("m8,5.5", False)])
def test_a_claim_that_any_mlps_would_pass_says_so(names, said, capsys):
    assert main(["check", str(PUBLISHED / "greater_than-2"), "--contains", names, "--top", "200"]) == 0
    assert ("does not single out" in capsys.readouterr().out) == said


def test_the_filing_of_such_a_claim_says_so_too():
    evidence = load_evidence(PUBLISHED / "greater_than-2").at_budget(200).stating(Stated.of("m8,m9", None))
    assert any("does not single out" in note for note in Filing(audit(evidence, draws=20)).cautions)


def test_the_tiles_give_the_wider_interval():
    report = audit(load_evidence(PUBLISHED / "ioi_corrupt"), draws=200)
    narrow, wide = (" to ".join(map(words.percent, report[key])) for key in ("flip_rate_ci", "flip_rate_cell_ci"))
    text = page(report, tables(report), {})
    assert wide in text and narrow not in text


def test_help_describes_every_built_in_level(capsys):
    main(["discover", "--help"])
    text = capsys.readouterr().out
    for axis in TABLE:
        for keys in options_of(axis.name).values():
            assert keys["description"] in text


def test_a_description_does_not_outlive_the_setting_that_it_describes(resumed):
    assert resumed.run("threshold=tau10", "threshold.tau=0.3") == 0
    levels = space.space(evidence_of(resumed.results()))
    assert levels["threshold"]["tau10"]["description"] == 'Changed from tau10: {"tau": 0.3}'
    for axis, name in (("objective", "ieg"), ("corruption", "abc"), ("variant", "abba"), ("ablation", "resample")):
        assert levels[axis][name]["description"] == options_of(axis)[name]["description"]


def test_a_files_prompt_reaches_the_report_and_never_the_results_that_are_shared(sweep, tmp_path, no_pictures):
    rows = [f"Client {x} owes {n} to,Client Tom owes {n} to, Mary, John" for n in range(8) for x in ("Anna", "Paul")]
    (tmp_path / "private.csv").write_text("\n".join(["clean,corrupt,answer,wrong_answer", *rows]))
    assert sweep.run("task=file", "task.path=private.csv", "variant=given", "objective=logit_diff", "seed=0") == 0
    assert space.task_of(load_evidence(sweep.directory))["example"]["prompt"].startswith("Client ")
    assert main(["publish", str(sweep.directory)]) == 0
    assert not any(b"Client" in path.read_bytes() for path in (tmp_path / "multirun/results").glob("*/*"))
