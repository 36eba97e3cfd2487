"""report.html and explore.html in a real browser."""

import csv
import json
import random
import re
import shlex
import shutil
import subprocess
from argparse import ArgumentParser
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from browser import LAPTOP, PHONE, chromium, opened, settled
from depth import usually
from sweeps import Sweep

from filable.exchange.circuit import specification
from filable.report import explorer, words
from filable.report.context import essentials
from filable.report.document import write_report
from filable.report.options import add_evidence_arguments, evidence_from, named_claim_map
from filable.results.claims import with_claims
from filable.results.dataset import write_results
from synthetic.results import SMALL_AXES, synthetic_results

AWKWARD = [
    "</script><script>document.title='ran'</script>",
    "<img src=x onerror=document.title='ran'>",
    'a,"b" $(c) \'d',
    "早期 &#",
]
AXES = SMALL_AXES | {"seed": [0, 1, 2, 3]}
HEADLINES = {
    "plain": "Not filable.",
    "filable": "Filable.",
    "vacuous": "Not filable.",
    "edge": "Not filable.",
    "undetermined": "Undetermined.",
    "sampled": "Not filable. Judged on a sample.",
    "drawn": "Not filable. Judged on a sample.",
    "drawn and stated": "Filable at a tolerance of 20%. Undetermined at a tolerance of 5% and 10%. Judged on a sample.",
    "incomplete": "Not filable at a tolerance of 5% and 10%. Undetermined at a tolerance of 20%.",
    "given": "Not filable.",
    "table": "Not filable.",
}
KINDS = usually(HEADLINES, ["plain", "sampled", "drawn and stated", "given", "table"])


def evidence_at(arguments):
    add_evidence_arguments(parser := ArgumentParser())
    parser.add_argument("--out")
    return evidence_from(parser.parse_args(arguments))


@dataclass
class Written:
    folder: Path
    evidence: object
    report: dict


def write_input(kind, folder, tiny_model):
    """Returns the arguments of `filable report`."""
    if kind == "given":
        sweep = Sweep(tiny_model, folder)
        assert sweep.run("circuit=[a1.h0,a2.h1,m0]", "random_circuits=3", f"hydra.sweep.dir={folder}") == 0
        return [folder]
    if kind == "table":
        rows = [
            (level, seed, claim)
            for at, level in enumerate(AWKWARD)
            for seed in range(6)
            for claim in (AWKWARD[0], AWKWARD[at])
        ]
        with (path := folder / "it's </style>.csv".replace("/", "")).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("<b>tool</b>", "seed", "claim"), *rows, ("", 0, "")])
        return [path]
    dataset = synthetic_results(AXES).drop_vars("score")
    status = dataset["status"].transpose(*dataset["cause"].dims, ...).values
    cells = np.argwhere(np.isin(status[..., 0, 0], ["ok", "discarded"]))
    if kind in ("sampled", "incomplete"):
        for cell in np.random.default_rng(0).permutation(cells)[: 24 if kind == "sampled" else 34]:
            status[tuple(cell)] = "not_sampled" if kind == "sampled" else "pending"
    if kind.startswith("drawn"):  # as sample=auto leaves it: one objective waits for the first six draws
        order = np.random.default_rng(0).permutation(cells)
        early = np.flatnonzero(order[:, 0] > 0)[:6]
        order, places = np.concatenate([order[early], np.delete(order, early, 0)]), np.arange(1.0, len(cells) + 1)
        places[-len(cells) // 8 :] = 0
        for name, values in (("sample_draw", places), ("sample_from", 1 + 6 * (order[:, 0] == 0))):
            dataset[name] = dataset["cause"].dims, np.full(dataset["cause"].shape, np.nan)
            dataset[name].values[tuple(order.T)] = values
        for chosen, outcome in ((places == 0, "not_sampled"), (places % 9 == 3, "excluded"), (places == 40, "failed")):
            status[tuple(order[chosen].T)] = outcome
    write_results(with_claims(dataset, named_claim_map("default")), folder / "results.nc")
    commonest = essentials(evidence_at([str(folder)]))["core"][2]["on_all_seeds"]["components"][0]
    options = {
        "filable": ["--contains", commonest, "--top", "20"],
        "drawn and stated": ["--contains", commonest, "--top", "20"],
        "vacuous": ["--contains", "a0.h0", "--top", "200"],
        "edge": ["--contains", "a5.h1->logits"],
        "undetermined": ["--contains", commonest, "--top", "20", "--where", "seed=0", "--where", "ablation=zero"],
    }
    return [folder, *options.get(kind, [])]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def written(tmp_path_factory, tiny_model):
    made = {}

    def of(kind):
        if kind not in made:
            folder = tmp_path_factory.mktemp(kind)
            evidence = evidence_at(list(map(str, write_input(kind, folder, tiny_model))))
            made[kind] = Written(folder / "report", evidence, write_report(evidence, folder / "report", draws=100))
        return made[kind]

    return of


CUT_OFF = """() => [...document.querySelectorAll("header *, main :is(td, img, p, pre, button, select), nav a")]
    .filter((each) => each.getBoundingClientRect().right > innerWidth + 1 && !each.closest("thead"))
    .map((each) => each.outerHTML.slice(0, 80))"""


@pytest.mark.parametrize("kind", KINDS)
def test_the_first_page_is_the_filing_and_nothing_is_cut_off(browser, written, kind):
    for viewport in (LAPTOP, PHONE):
        with opened(browser, written(kind).folder / "report.html", viewport) as page:
            assert page.inner_text("h1") == HEADLINES[kind]
            first = page.inner_text("header")
            assert not re.search(r"α|π|\bmodal|pooled|within size|\bH\d|the gap|None|\bnan\b", first)
            assert all(text in first for text in ("explanation of a", "Annex IV", "Limits", "SHA-256", "Date"))
            assert ("(a sample" in page.title(), "incomplete" in first) == (
                kind.startswith(("sampled", "drawn")),
                kind.startswith(("incomplete", "drawn")),
            )
            assert page.evaluate(CUT_OFF) == []
            assert page.locator("script").count() == 0
            page.click("nav a[href='#record']")
            assert page.locator("nav").bounding_box()["y"] == 0
            if viewport is PHONE:  # a figure's 8 pt stay 8 px or more
                scales = page.eval_on_selector_all("img", "all => all.map((x) => x.width / x.naturalWidth)")
                assert min(scales) * 200 * 8 / 72 > 8


def test_a_real_run_names_its_weights_a_prompt_and_what_its_levels_mean(browser, written):
    given = written("given")
    with opened(browser, given.folder / "report.html") as page:
        assert given.report["provenance"]["run"]["weights_sha256"] in page.inner_text("header")
        names = re.search(
            r"(?:When|After|While) (\w+) and (\w+) .* to\W+Right: “(\w+)”. Wrong: “(\w+)”", page.inner_text("header")
        )
        assert names.group(1, 2) == names.group(3, 4)
        assert "Replace a part's output by zero" in page.inner_text("#table-space")
        assert page.locator(".tiles").count() == 0
        assert page.locator("#figure-given_circuit img").count() == 1


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
@pytest.mark.parametrize("kind", ["sampled", "table"])
def test_in_print_the_filing_is_one_page_and_every_page_names_the_audit(browser, written, kind, tmp_path):
    with opened(browser, written(kind).folder / "report.html") as page:
        page.pdf(path=tmp_path / "report.pdf", prefer_css_page_size=True)
        title = page.title()
        page.emulate_media(media="print")
        assert all(page.locator("#table-levels td:first-child").all_inner_texts())
    text = subprocess.run(
        ["pdftotext", tmp_path / "report.pdf", "-"], check=True, capture_output=True, text=True
    ).stdout
    pages = [" ".join(each.replace("ﬁ", "fi").split()) for each in text.split("\f")[:-1]]
    assert all(title in each for each in pages)
    assert "Limits" in pages[0] and "1. Each choice" not in pages[0] and "1. Each choice" in pages[1]


def chip(page, axis, level):
    group = page.locator("fieldset").filter(has=page.get_by_text(axis, exact=True).and_(page.locator("legend")))
    return group.locator(".level").filter(has=page.get_by_role("button", name=level, exact=True)).locator("button")


def click(page, target):
    target.click()
    settled(page)


def assert_shows_what_its_command_gives(page, folder):
    """Returns the verdicts that it shows."""
    if not (command := page.inner_text("#command")):
        assert "No specification has" in page.inner_text("#support")
        return []
    program, verb, file, *options = shlex.split(command)
    assert (program, verb) == ("filable", "report")
    evidence = evidence_at([str(folder / file), *options])
    report = essentials(evidence)
    judged, support = report["stated"] or report, page.inner_text("#support")
    shown = page.eval_on_selector_all("#verdicts div", "all => all.map((each) => each.className)")
    for found, verdict in zip(shown, judged["verdict"].values(), strict=True):
        assert found == verdict or (
            found == "unknown" and report["sample"] and "n_waiting_cells" not in report["sample"]
        ), command
    assert support.startswith(words.plural(report["n_specifications"], "specification"))
    holds = judged.get("n_holds", report["n_modal"])
    if report["n_claims"]:
        assert f"holds in {holds:,} of {words.plural(report['n_claims'], 'claim')}" in support
    if report["flip_rate"] is not None and not report["stated"]:
        assert float(re.search(r"disagree ([\d.]+)%", support)[1]) == pytest.approx(
            100 * report["flip_rate"], abs=0.051
        )
    rows = page.eval_on_selector_all("#claims tr", "all => all.map((row) => [...row.cells].map((x) => x.textContent))")
    counts = [(key, int(re.search(r"\((\d+)", bar)[1])) for key, bar in rows[:8]]
    assert counts == list(evidence.multiverse.classes.items())[:8]
    if evidence.found and report["n_claims"] and not evidence.is_given:
        shares = evidence.found.edges.members[evidence.found.index].mean(axis=0)
        np.testing.assert_allclose(np.ravel(page.evaluate("document.getElementById('map').data[0].z")), shares)
    return shown


@pytest.mark.parametrize("kind", KINDS)
def test_any_slice_of_the_explorer_equals_the_report_of_its_command(browser, written, kind):
    own, rng, seen = written(kind), random.Random(kind), []
    levels = [
        (axis, x) for axis, all_ in own.evidence.multiverse.grid_levels.items() for x in all_ if len(all_) > 1 and x
    ]
    for viewport in (LAPTOP, PHONE):
        with opened(browser, own.folder / "explore.html", viewport) as page:
            assert page.is_visible("#exploratory") == bool(own.evidence.slice)
            seen += assert_shows_what_its_command_gives(page, own.folder.parent)
            for step in range(4 if viewport is LAPTOP else 1):
                click(page, chip(page, *rng.choice(levels)).nth(step % 2))
                seen += assert_shows_what_its_command_gives(page, own.folder.parent)
                assert step or page.is_visible("#exploratory")
            assert page.evaluate(CUT_OFF) == []
            assert page.title().startswith("Explorer: ")
            before, view = page.inner_text("main"), "#" + page.url.partition("#")[2]
        if viewport is LAPTOP:
            with opened(browser, own.folder / "explore.html", viewport, view) as page:
                assert page.inner_text("main") == before
    assert seen.count("unknown") < len(seen) / 5


@pytest.mark.parametrize("kind", KINDS)
def test_the_table_of_levels_gives_each_slices_own_verdict(written, kind):
    own = written(kind)
    for axis, rows in own.report["by_level"].items():
        for level, row in list(rows.items())[-2:]:
            sliced = essentials(own.evidence.where({axis: [level]}))
            assert (row["stated"] or row)["verdict"] == (sliced["stated"] or sliced)["verdict"]
            assert (row["modal_claim"], row["modal_share"]) == (sliced["modal_claim"], sliced["modal_share"])


def test_users_text_stays_text_in_both_pages(browser, written):
    for name in ("report.html", "explore.html"):
        with opened(browser, written("table").folder / name) as page:
            assert all(text in page.inner_text("body") for text in (*AWKWARD, "<b>tool</b>"))
            assert "it's <style>.csv" in page.title()


def picked(page, side, evidence):
    levels = page.eval_on_selector_all(
        f"#pick-{side} label", "all => all.map((x) => [x.firstChild.data, [x.lastChild.value]])"
    )
    one = evidence.where(dict(levels))
    return one, specification(one.dataset, one.multiverse.table)


def test_two_picked_specifications_show_their_circuits_curves_and_what_they_share(browser, written):
    own = written("plain")
    with opened(browser, own.folder / "explore.html") as page:
        click(page, page.locator("#pick-b").get_by_role("button", name="Next"))
        (first, a), (second, b) = (picked(page, side, own.evidence) for side in "ab")
        members = [each.found.edges.members[0] for each in (first, second)]
        counts = [(members[0] & members[1]), (members[0] | members[1]), a.holds & b.holds, a.holds | b.holds]
        assert list(map(int, re.findall(r"\d+", page.inner_text("#shared")))) == [each.sum() for each in counts]
        listed = page.text_content("#edges p").split(", ")
        assert set(listed) == set(a.graph.edge_names[a.holds & b.holds]) != set()
        row = first.multiverse.table.iloc[0]
        curve = first.dataset["recovery"].isel(
            {x: first.multiverse.table[x].cat.codes.item() for x in first.dataset["recovery"].dims[:-1]}
        )
        np.testing.assert_allclose(page.evaluate("document.getElementById('curves').data[0].y"), curve, atol=1e-4)
        assert f"{row['claim']}: {row['n_edges']} edges" in page.inner_text("#pick-a")

        page.locator("#pick-a label", has_text="ablation").locator("select").select_option("zero")
        settled(page)
        assert page.locator("#pick-a label", has_text="corruption").locator("select").input_value() == "none"
        page.go_back()
        settled(page)
        assert picked(page, "a", own.evidence)[1].title == a.title


def test_a_clicked_head_shows_the_choice_that_loses_it_most(browser, written):
    own = written("plain")
    found, names = own.evidence.found, own.evidence.found.edges.graph.component_names
    holds = found.edges.members[found.index][:, names.index("a0.h1")]
    table = own.evidence.multiverse.counted[own.evidence.multiverse.kept].assign(holds=holds)
    shares = {
        f"{axis}={x}": share for axis in AXES for x, share in table.groupby(axis, observed=True)["holds"].mean().items()
    }
    with opened(browser, own.folder / "explore.html") as page:
        box = page.locator("#numbers span").nth(-3).bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.wait_for_url("**/*head=a0.h1")
        settled(page)
        assert f"a0.h1 is in {holds.sum()} of {len(holds)} circuits" in page.inner_text("#head-summary")
        assert page.inner_text("#head-levels td") == min(shares, key=shares.get)


def test_a_graph_too_large_for_the_page_gets_a_stated_cut(browser, written, monkeypatch, tmp_path):
    own = written("plain")
    monkeypatch.setattr(explorer, "MOST_EDGE_BYTES", 4000)
    (tmp_path / "explore.html").write_text(explorer.explorer(own.report, own.evidence), encoding="utf-8")
    with opened(browser, tmp_path / "explore.html") as page:
        assert re.search(
            r"and at least \d+ edges?\. .* holds at most \d+ edges of a circuit", page.inner_text("#shared")
        )
    assert str(own.folder.parent) not in json.dumps(explorer._command(own.evidence))
