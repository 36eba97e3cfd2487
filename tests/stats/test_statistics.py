"""Each statistic of claims against its definition, written the slow way."""

import zlib
from collections import Counter
from fractions import Fraction
from itertools import combinations, combinations_with_replacement, permutations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filable.rules import ALPHAS
from filable.stats import Multiverse, flip_interval, flip_rate, modal_share, modal_share_interval, summarise
from filable.stats.bootstrap import cell_flip_intervals, resamples
from filable.stats.breakdown import discards
from filable.stats.criterion import Tally
from filable.stats.standardise import axis_subsets, standardisations
from filable.stats.streams import multinomial
from filable.stats.variance import variance_components
from synthetic.intervals import coverage

TABLE_4 = np.repeat(np.arange(9), [3107, 2153, 657, 489, 477, 283, 269, 90, 36])
STREAMS = [438777685, 345742714, 4199928803, 2713774025, 3323801095]  # by numpy 1.26's Generator

labelled = st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 3)), max_size=25)


def plain_flip_rate(claims, groups):
    pairs = [(a, b) for (a, g), (b, h) in combinations(zip(claims, groups, strict=True), 2) if g == h]
    return sum(a != b for a, b in pairs) / len(pairs) if pairs else None


@given(labelled)
def test_flip_rate_and_modal_share_equal_their_definitions(rows):
    claims, groups = [claim for claim, _ in rows], [group for _, group in rows]
    assert flip_rate(claims) == plain_flip_rate(claims, [0] * len(rows))
    assert flip_rate(claims, groups) == plain_flip_rate(claims, groups)
    modal = sum(max(Counter(c for c, g in rows if g == group).values()) for group in set(groups))
    assert modal_share(claims, groups) == (modal / len(rows) if rows else None)
    assert (flip_interval(claims, groups, draws=200) is None) == (flip_rate(claims, groups) is None)


def test_table_4_gives_the_papers_figures():
    assert (round(flip_rate(TABLE_4), 4), round(modal_share(TABLE_4), 4)) == (0.7316, 0.4109)
    assert flip_interval(TABLE_4) == pytest.approx((0.7247, 0.7380), abs=4e-4)  # the noise of 10,000 draws
    half_width = 1.96 * np.sqrt(0.4109 * 0.5891 / 7561)
    assert modal_share_interval(TABLE_4) == pytest.approx((0.4109 - half_width, 0.4109 + half_width), abs=1e-3)


def test_an_interval_does_not_depend_on_the_order_of_the_rows():
    rng = np.random.default_rng(0)
    claims, groups, order = rng.integers(4, size=60), rng.integers(15, size=60), rng.permutation(60)
    assert flip_interval(claims, groups, draws=300) == flip_interval(claims[order], groups[order], draws=300)


def plain_resampled_flips(claims, groups, units, weights):
    """Lays a resample out copy by copy, and skips the pairs between two copies of one unit."""
    row, copy = np.array([(row, copy) for row, unit in enumerate(units) for copy in range(int(weights[unit]))]).T
    same = [values[:, None] == values for values in (claims[row], groups[row], units[row], copy, row)]
    paired = same[1] & ~same[4] & (~same[2] | same[3])
    return (paired & ~same[0]).sum() / paired.sum()


def test_resampling_cells_equals_laying_each_resample_out():
    rng = np.random.default_rng(1)
    claims, groups, cells = rng.integers(3, size=48), rng.integers(3, size=48), np.arange(48) // 4
    ((weights, _),) = resamples(np.ones(12, int), 100, seed=0)
    plain = [plain_resampled_flips(claims, groups, cells, draw) for draw in weights.T]
    assert cell_flip_intervals(claims, cells, [groups], draws=100)[0] == pytest.approx(
        np.quantile(plain, [0.025, 0.975])
    )


@pytest.mark.parametrize("group_size", [3, 120])
def test_resampling_kinds_of_specification_matches_resampling_them_one_by_one(group_size):
    rng = np.random.default_rng(2)
    claims, groups, units = rng.choice(3, 120, p=[0.7, 0.2, 0.1]), np.arange(120) // group_size, np.arange(120)
    plain = [plain_resampled_flips(claims, groups, units, w) for w in rng.multinomial(120, [1 / 120] * 120, 1500)]
    assert flip_interval(claims, groups) == pytest.approx(np.quantile(plain, [0.025, 0.975]), abs=0.025)


def test_cells_whose_specifications_agree_widen_the_interval():
    claims, cells = np.repeat(TABLE_4[::50], 12), np.arange(152).repeat(12)
    (by_cell,) = cell_flip_intervals(claims, cells, [np.zeros_like(cells)], draws=2000)
    assert np.ptp(by_cell) / np.ptp(flip_interval(claims)) == pytest.approx(np.sqrt(12), rel=0.15)


@pytest.mark.parametrize("group_size", [2, 5])
def test_intervals_cover_in_small_groups_where_the_plain_bootstrap_does_not(group_size):
    found = coverage(group_size, n_groups=150, trials=40, draws=200)
    assert found["filable"] >= 0.9
    assert found["with self-pairs"] <= 0.2


def plain_verdict(claims, discarded, alpha):
    modal, needed = max(Counter(claims).values(), default=0), 1 - Fraction(alpha)
    if claims and Fraction(modal, len(claims) + discarded) >= needed and len(claims) >= 1 / Fraction(alpha):
        return "filable"
    failed = Fraction(modal, len(claims)) < needed if claims else discarded > 0
    return "not_filable" if failed else "undetermined"


def test_the_verdict_is_decided_only_if_every_way_of_finishing_decides_it():
    for first, second, discarded, unfinished, alpha in product(range(22), range(3), range(3), range(4), ALPHAS):
        claims = ["a"] * first + ["b"] * second
        verdicts = {
            plain_verdict(claims + [claim for claim in ending if claim], discarded + ending.count(""), alpha)
            for ending in combinations_with_replacement(["a", "b", "c", ""], unfinished)
        }
        expected = verdicts.pop() if len(verdicts) == 1 else "undetermined"
        assert Tally(max(first, second), len(claims), discarded, unfinished).verdict(alpha) == expected


@pytest.mark.parametrize(("modal", "total", "alpha"), [(9, 10, 0.1), (19, 20, 0.05), (4, 5, 0.2), (7, 10, 0.3)])
def test_a_share_of_exactly_one_minus_alpha_passes(modal, total, alpha):
    assert Tally(modal, total).verdict(alpha) == "filable"
    assert Tally(1000 * modal - 1, 1000 * total).verdict(alpha) == "not_filable"


@given(st.lists(st.tuples(st.integers(0, 6), st.sampled_from("aaaaaaab")), min_size=1, max_size=30))
def test_a_pass_needs_enough_cells_with_the_claim_and_not_enough_rows(rows):
    seeds, claims = zip(*rows, strict=True)
    axes = dict.fromkeys(("objective", "ablation", "corruption", "variant"), ["x"] * len(rows))
    multiverse = Multiverse.from_claims(claims, seed=seeds, threshold=range(len(rows)), **axes)
    ((modal, count),) = Counter(claims).most_common(1)
    passes = 5 * count >= 4 * len(rows) and len({seed for seed, claim in rows if claim == modal}) >= 5
    assert (multiverse.verdict(0.2) == "filable") == passes


def test_the_streams_that_published_figures_rest_on_are_unchanged():
    rng = np.random.default_rng(0)
    drawn = [multinomial(rng, 5000, np.array([0.6, 0.3, 0.1]), 2000), rng.integers(99, size=99)]
    drawn += [multinomial(rng, 1000, rng.dirichlet(np.ones(9), 500)), rng.permutation(99), rng.choice(9999, 99, False)]
    assert [zlib.crc32(each.astype("<i8").tobytes()) for each in drawn] == STREAMS


def test_the_summary_of_a_small_multiverse():
    multiverse = Multiverse.from_claims(
        ["a", "a", "b", None, "a", "a", "a", ""], seed=[0] * 4 + [1] * 4, tool="xxxxxxxx", n_edges=[1, 1, 2, 2] * 2
    )
    summary = summarise(multiverse, draws=100)
    assert (summary["n_claims"], summary["discard_rate"], summary["held_axes"]) == (6, 0.25, {"tool": "x"})
    assert summary["modal_share_bounds"] == [5 / 8, 7 / 8]
    assert summary["over_seeds"] == {"flip_rate": (0, 2 / 3), "modal_share": (2 / 3, 1)}
    assert summary["within_size"]["flip_rate"] == 1 / 7
    assert summary["verdict"] == {"0.05": "not_filable", "0.1": "not_filable", "0.2": "undetermined"}
    assert discards(multiverse)["seed"]["0"] == {
        "kept": 3,
        "discarded": 1,
        "unfinished": 0,
        "rate": 0.25,
        "modal_share": 2 / 3,
    }


@settings(max_examples=15)
@given(st.lists(st.tuples(*[st.sampled_from("ab")] * 4), min_size=3, max_size=14))
def test_shapley_values_equal_the_mean_over_all_orders(rows):
    table = pd.DataFrame([*rows, tuple("aaaa"), tuple("bbbb")], columns=["claim", "x", "y", "z"])

    def left(axes):
        return plain_flip_rate(table["claim"], [tuple(row) for row in table[list(axes)].to_numpy()]) or 0

    found = axis_subsets(Multiverse(table.assign(status="ok")))
    assert len(found["subsets"]) == 8
    assert all((row["flip_rate"] or 0) == left(row["axes"]) for row in found["subsets"])
    for axis in "xyz":
        gains = [left(o[: o.index(axis)]) - left(o[: o.index(axis) + 1]) for o in permutations("xyz")]
        assert found["shapley"][axis]["value"] == pytest.approx(np.mean(gains))


def test_past_ten_axes_subsets_are_sampled_and_still_find_the_axis_that_matters():
    columns = np.random.default_rng(0).integers(2, size=(14, 400))
    multiverse = Multiverse.from_claims(columns[3], **{f"axis{i}": column for i, column in enumerate(columns)})
    found = axis_subsets(multiverse)
    assert found["sampled"]
    assert len(found["subsets"]) <= 1024
    assert found["shapley"]["axis3"]["share"] > 0.8
    assert sum(row["share"] for row in found["shapley"].values()) == pytest.approx(1)
    assert {*standardisations(multiverse)["verdict"]["0.05"]["smallest"][0]["levels"]} == {"axis3"}


def test_standardisations_are_chosen_on_some_seeds_and_confirmed_on_the_others():
    rows = list(product(["stable", "lucky", "discarding", "noisy"], range(10), range(4)))
    rules = {
        "stable": lambda run, seed: "a",
        "lucky": lambda run, seed: "b" if seed < 2 else "c",
        "discarding": lambda run, seed: "d" if run < 5 else None,
        "noisy": lambda run, seed: str(run % 3),
    }
    method, run, seed = zip(*rows, strict=True)
    claims = [rules[name](*rest) for name, *rest in rows]
    found = standardisations(Multiverse.from_claims(claims, method=method, run=run, seed=seed))

    def confirmed(rule):
        return {row["levels"]["method"]: row["confirmed"] for row in found[rule]["0.05"]["smallest"]}

    assert (found["choosing_seeds"], found["confirming_seeds"]) == (["0", "1"], ["2", "3"])
    assert confirmed("verdict") == {"stable": True, "lucky": False}
    assert confirmed("paper_criterion") == {"stable": True, "lucky": False, "discarding": True}


@pytest.mark.parametrize("planted", ["zeta", "alpha", "zeta × alpha"])
def test_a_planted_variance_component_is_found_under_its_own_name(planted):
    rng = np.random.default_rng(0)
    factors = {
        "zeta": rng.integers(6, size=1500),
        "mu": rng.integers(4, size=1500),
        "alpha": rng.integers(5, size=1500),
    }
    factors["zeta × alpha"] = 5 * factors["zeta"] + factors["alpha"]
    values = np.sin(np.arange(30) ** 2)[factors[planted]] * 3 + rng.normal(0, 0.5, 1500)
    found = variance_components(values, factors)
    assert found[planted] / sum(found.values()) > 0.75
    assert found["residual"] == pytest.approx(0.25, rel=0.1)


def test_variance_components_equal_the_closed_form_of_a_balanced_design():
    rng = np.random.default_rng(3)
    values = rng.normal(0, 2, (6, 1)) + rng.normal(0, 1, (1, 8)) + rng.normal(0, 0.5, (6, 8))
    residual = ((values - values.mean(0) - values.mean(1, keepdims=True) + values.mean()) ** 2).sum() / 35
    rows, columns = np.indices(values.shape).reshape(2, -1)
    assert variance_components(values.ravel(), {"row": rows, "column": columns, "again": -rows}) == pytest.approx(
        {
            "row": values.mean(1).var(ddof=1) - residual / 8,
            "column": values.mean(0).var(ddof=1) - residual / 6,
            "residual": residual,
        },
        rel=1e-3,
    )
    assert variance_components(np.ones(48), {"row": rows}) is None
    assert variance_components(rows * 1.0, {"row": rows}) is None


def test_variance_components_equal_statsmodels_own_fit_of_all_the_rows():
    from statsmodels.regression.mixed_linear_model import MixedLM

    rng = np.random.default_rng(4)
    table = pd.DataFrame({"b": rng.integers(7, size=90), "a": rng.integers(5, size=90)})
    table["y"] = rng.normal(0, 2, 7)[table["b"]] + rng.normal(0, 1, 5)[table["a"]] + rng.normal(size=90)
    formulas = {name: f"0 + C({name})" for name in "ba"}
    fit = MixedLM.from_formula("y ~ 1", table, groups=np.zeros(90), vc_formula=formulas, re_formula="0").fit()
    expected = dict(zip(fit.model.exog_vc.names, fit.vcomp, strict=True)) | {"residual": fit.scale}
    assert variance_components(table["y"].values, {"b": table["b"], "a": table["a"]}) == pytest.approx(
        expected, rel=0.01
    )
