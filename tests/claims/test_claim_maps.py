import json
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filable.axes import AXES, CELL_AXES
from filable.circuits.sets import component_entry_rungs
from filable.claims.calibration import calibrate_size_bounds
from filable.claims.circuits import Circuits, mean_attention
from filable.claims.maps import ADDRESSEES, GRANULARITIES, ClaimMap, load_claim_map, stored_claim_map
from filable.errors import InputError
from filable.models.graph import Graph
from filable.report.options import named_claim_map
from filable.results.claims import claims_table, sentences_of, with_claims
from synthetic.results import GPT2, SEGMENTS, components_of, synthetic_results

DEFAULT, PAPER = named_claim_map("default"), named_claim_map("paper")


@pytest.fixture(scope="module")
def dataset():
    return synthetic_results()


def key_of(
    claim_map, early, middle, late, claim=("overseer", "medium"), mass=(1, 2, 3, 4, 5, 6), members=None, effects=None
):
    if members is None:
        members = np.concatenate([np.arange(52) < count for count in (early, middle, late)])
    attention = mean_attention(GPT2, members[None], np.tile(np.array(mass, float), (144, 1)))
    return claim_map.claims(Circuits(GPT2, members[None], attention, SEGMENTS, None, effects), *claim).keys[0]


@pytest.mark.parametrize(
    ("counts", "default", "paper"),
    [
        ((0, 0, 17), "late/sparse", "late/sparse"),
        ((0, 0, 18), "late/moderate", "late/moderate"),
        ((17, 52, 0), "middle/moderate", "middle/moderate"),
        ((18, 52, 0), "middle/distributed", "middle/distributed"),
        ((52, 52, 52), "even/distributed", "early/distributed"),
        ((0, 4, 4), "even/sparse", "middle/sparse"),
        ((3, 8, 9), "even/moderate", "late/moderate"),  # 1 of 20 is exactly 5%
        ((2, 8, 9), "late/moderate", "late/moderate"),
        ((9, 24, 27), "even/moderate", "late/moderate"),  # 3 of 60
    ],
)
def test_band_and_size_class_at_their_boundaries(counts, default, paper):
    assert (key_of(DEFAULT, *counts), key_of(PAPER, *counts)) == (default, paper)


def test_attention_ranks_by_mass_then_name_and_other_only_in_the_papers_map():
    fine, named = ("affected", "fine"), replace(PAPER, rank_other=False)
    assert key_of(named, 5, 0, 0, fine, mass=(1, 3, 3, 0, 0, 9)) == "S1/sparse/S2"
    assert key_of(PAPER, 5, 0, 0, fine, mass=(1, 3, 3, 0, 0, 9)) == "other/sparse/S1"
    assert key_of(named, 5, 0, 0, fine, mass=(0, 0, 0, 2, 2, 0)) == "object/sparse/place"
    assert key_of(named, 0, 0, 0, fine, members=np.arange(156) == 12) == "none/sparse/none"  # one MLP


@pytest.mark.parametrize(
    ("effects", "key"),
    [
        ((1, 0.5, 2, 0, 0), "S2/sparse/IO"),
        ((-3, 0, 0.1, 0, -1), "S2/sparse/none"),
        ((-1, 0, 0, 0, 0), "none/sparse/none"),
    ],
)
def test_the_affected_person_is_told_of_positive_effects_and_not_of_attention(effects, key):
    assert key_of(DEFAULT, 5, 0, 0, ("affected", "fine"), effects=np.array([[*effects, np.nan]])) == key


def test_a_circuit_of_dead_ends_has_no_band():
    assert key_of(DEFAULT, 0, 0, 0) == "none/sparse"


@given(st.integers(0, 2**16), st.booleans(), st.floats(0.01, 0.3))
def test_a_component_counts_from_the_rung_that_joins_it_to_the_logits(seed, parallel, share):
    graph = Graph(3, 2, parallel)
    entry_rung = np.random.default_rng(seed).choice(3, (2, graph.n_edges), p=[share, share, 1 - 2 * share])
    found = component_entry_rungs(graph, entry_rung.astype(np.int8))
    for alone, cell, rung in product(range(2), repeat=3):
        expected = components_of(graph.edge_names[entry_rung[cell] <= rung], alone)
        assert set(np.array(graph.component_names)[found[alone, cell] <= rung]) == expected


def plain_claims(dataset, where, claim_map):
    """The definitions, from the names of the edges."""
    cell = dataset.sel({axis: where[axis] for axis in CELL_AXES})
    size = int(dataset["n_edges"].sel(where))
    ranked = sorted(zip(-abs(cell["score"].values), cell["edge"].values, strict=True))[:size]
    components = components_of([name for _, name in ranked], claim_map is DEFAULT and where["metric"] == "logit_diff")
    bands = Counter(3 * int(name[1:].split(".")[0]) // 6 for name in components)
    first, second, _ = sorted(range(3), key=lambda band: -bands[band])
    even = claim_map is DEFAULT and Fraction(bands[first] - bands[second], len(components)) <= Fraction(1, 20)
    band = "even" if even else ("early", "middle", "late")[first]
    share = len(components) / 24
    size_class = "sparse" if share < 0.112202 else "moderate" if share < 0.446684 else "distributed"
    heads = [3 * int(name[1]) + int(name[-1]) for name in components if name[0] == "a"]
    mass = dict(zip(SEGMENTS, cell["segment_mass"].values[heads].mean(axis=0), strict=True))
    attended = sorted((s for s in SEGMENTS if claim_map is PAPER or s != "other"), key=lambda s: -mass[s])
    effect = dict(zip(SEGMENTS[:-1], cell["segment_effect"].values, strict=False))
    top, runner_up, *_ = attended if claim_map is PAPER else sorted(effect, key=lambda s: -effect[s])
    parts = [(band, size_class, attended[0]), (top, size_class, runner_up)]
    if claim_map is DEFAULT and where["ablation"] == "resample":
        parts[1] = ()
    return len(components), [["/".join(part[:depth]) for depth in (1, 2, 3)] for part in parts]


@pytest.mark.parametrize("claim_map", [DEFAULT, PAPER], ids=["default", "paper"])
def test_a_datasets_claims_follow_the_definitions(dataset, claim_map):
    claimed = with_claims(dataset.drop_vars("score"), claim_map)
    ok = dataset["status"].values == "ok"
    for position in np.argwhere(ok):
        where = {axis: dataset[axis].values[index] for axis, index in zip(AXES, position, strict=True)}
        found = claimed["n_components"].values[*position], claimed["claim"].values[*position].tolist()
        assert found == plain_claims(dataset, where, claim_map)
    assert set(claimed["claim"].values[~ok].ravel()) == {""}
    assert np.isnan(claimed["n_components"].values[~ok]).all()
    for addressee, granularity in product(ADDRESSEES, GRANULARITIES):
        sentences = sentences_of(claimed, addressee, granularity)
        keys = claimed["claim"].sel(addressee=addressee, granularity=granularity).values[ok]
        assert set(sentences) == set(keys) - {""}
        assert len(set(sentences.values())) == len(sentences)
    assert stored_claim_map(claimed.attrs["claim_map"]) == claim_map


@pytest.mark.parametrize("segments", [["other"], ["IO", "other"]])
def test_fewer_than_two_named_segments_rank_nothing(dataset, segments):
    claimed = with_claims(dataset.sel(segment=segments), DEFAULT)
    assert set(claimed["claim"].sel(addressee="affected").values.ravel()) == {""}
    assert set(claims_table(claimed, "affected", "coarse")["status"]) == {"excluded"}
    assert {key.split("/")[2] for key in sentences_of(claimed, "overseer", "fine")} == {"none"}


def test_a_sentence_speaks_of_what_was_measured():
    def sentence(claim_map, addressee, key):
        return claim_map.wording(["a", "b", "other"], addressee, 12).sentence(addressee, key)

    assert sentence(replace(DEFAULT, size_bounds=(0.9,)), "overseer", "late/sparse") == (
        "The circuit that was found for this task uses under 90% of the model's heads and MLPs. "
        "Of three bands of layers, the late one (layers 8 to 11) holds the most of them."
    )
    assert "or ties for that" in sentence(PAPER, "overseer", "early")
    assert "between 11.2% and 44.7%" in sentence(DEFAULT, "affected", "a/moderate")
    assert sentence(DEFAULT, "affected", "b") == (
        "Among the named parts of the input (a, b), the model's answer is on average weakened most by replacing “b”."
    )


def test_keys_left_out_of_a_config_take_the_default_maps_values():
    assert load_claim_map({"name": DEFAULT.name, "source": DEFAULT.source}) == DEFAULT


def test_a_users_config_can_build_on_a_built_in_one(tmp_path):
    (tmp_path / "mine.yaml").write_text("defaults: [paper, _self_]\nsize_bounds: [0.5]\n")
    expected = ClaimMap(name="mine", size_bounds=(0.5,), even_margin=None, rank_other=True, rank_by="attention")
    assert named_claim_map(str(tmp_path / "mine.yaml")) == expected


def test_calibration_returns_the_papers_bounds_then_one_bound_then_none():
    curve = [6.8, 13.2, 25.0, 35.2, 54.0, 90.0, 121.2, 145.4, 155.2, 156]
    assert calibrate_size_bounds([count / 156 for count in curve]) == (0.112202, 0.446684)
    assert calibrate_size_bounds([0.009, 0.01, 1, 1]) == (0.1,)
    assert calibrate_size_bounds([0.9, 0.95, 1, 1]) == ()


def test_a_users_function_sees_the_circuit(dataset, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def claim(circuit, addressee, granularity):\n"
        "    assert len(circuit.layers) == len(circuit.components) and 'IO' in circuit.attention\n"
        "    return f'{len(circuit.edges)}:{len(circuit.components)}'\n"
    )
    claimed = with_claims(dataset, load_claim_map({"function": f"{tmp_path / 'mine.py'}:claim"}))
    ok = dataset["status"].values == "ok"
    sizes = zip(dataset["n_edges"].values[ok], dataset["n_components"].values[ok], strict=True)
    assert claimed["claim"].values[ok][:, 0, 0].tolist() == [f"{edges:.0f}:{parts:.0f}" for edges, parts in sizes]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda *_: 1 / 0, "raised ZeroDivisionError"),
        (lambda *_: "", "not empty"),
        (lambda *_: None, "returned None"),
        (lambda circuit, *_: ("same", str(circuit.components)), "two sentences"),
    ],
)
def test_a_faulty_function_is_named(dataset, function, message):
    with pytest.raises(InputError, match=message):
        with_claims(dataset, ClaimMap(function="mine:claim", call=function))


@pytest.mark.parametrize(
    "config",
    [
        {"size_bound": [0.1]},
        {"size_bounds": [0.5, 0.1]},
        {"size_bounds": 0.5},
        {"size_bounds": []},
        {"even_margin": 5},
        {"rank_other": "no"},
        {"rank_by": "gradient"},
        {"function": "no_such_module:claim"},
        {"function": "math:pi"},
    ],
    ids=json.dumps,
)
def test_a_bad_config_names_its_key(config):
    with pytest.raises(InputError, match=next(iter(config))):
        load_claim_map(config)
