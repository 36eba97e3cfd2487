import csv

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filable.claims.table import read_claims_table
from filable.errors import InputError
from filable.results.claims import claims_table
from filable.stats import Multiverse, summarise
from filable.textfiles import csv_text, write_csv
from synthetic.results import synthetic_results

CLEAN = "method,seed,claim,n_edges\na,0,late,10\na,0,late,10\nb,1,early,1000\nb,0,,\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "claims.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_claims_table(tmp_path / "claims.csv", **options)

    return read


def test_equal_rows_are_separate_and_only_an_empty_claim_is_a_discard(read):
    multiverse = Multiverse(read(CLEAN))
    assert multiverse.classes == {"late": 2, "early": 1}
    assert (multiverse.tally.discarded, multiverse.axes) == (1, ["method", "seed"])
    assert multiverse.size.tolist() == [10, 10, 1000]
    assert Multiverse(read(CLEAN, axes=["Seed"])).axes == ["seed"]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("method,seed,claim,n_edges", "Method, SEED ,Claim,N Edges"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" * 30 + CLEAN.replace("\n", "\n,,,\n \n"),
        "sep=;\nOur multiverse\n\n" + CLEAN.replace(",", ";"),
        "Claim\n" + CLEAN,
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\nb,1", "\nmethod,seed,claim,n_edges\nb,1"),
        CLEAN.replace("1000", '"1,000"').replace("10\n", "10.0\n"),
        "".join(f"{index or ''},{line}\n" for index, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, text):
    pd.testing.assert_frame_equal(read(text), read(CLEAN))


@pytest.mark.parametrize(
    "missing", ["NA", "<NA>", "n/a", "NaN", "None", "NULL", "#N/A", "#DIV/0!", "#NV", "\\N", "-", "."]
)
def test_a_missing_value_is_a_claim_or_a_discard_only_once_that_is_said(read, missing):
    content = f"seed,claim\n0,late\n1,{missing}\n"
    for ambiguous in (content, f"status,claim\nok,late\n,{missing}\n"):
        with pytest.raises(InputError, match=r"line 3: is .* a claim, or a missing value.*--na claim or --na discard"):
            read(ambiguous)
    assert read(content, na="discard")["status"].tolist() == ["ok", "discarded"]
    assert read(content, na="claim")["claim"][1] == read(f"status,claim\nok,{missing}\n")["claim"][0] == missing


def test_a_single_column_tells_an_empty_line_from_a_discard(read):
    assert read('claim\na\n\n""\nb\n')["status"].tolist() == ["ok", "discarded", "ok"]


@pytest.mark.parametrize("first", ["a,0,,-", "a,auto,,", ",2,,-", ",none,,NA"])
def test_a_first_row_that_is_a_discard_is_not_taken_for_units(read, first):
    assert read(f"method,seed,claim,n_edges\n{first}\nb,1,late,10\n")["status"].tolist() == ["discarded", "ok"]


def test_claims_that_look_the_same_are_one_claim(read):
    assert Multiverse(read("claim\nun caf\u00e9\nun\u00a0cafe\u0301 \n")).classes == {"un caf\u00e9": 2}


def test_a_status_overrules_the_claim(read):
    multiverse = Multiverse(read("claim,status\na,OK\nb,excluded\n,Pending\n,failed\nc,\n,\n,discarded\n"))
    assert multiverse.classes == {"a": 1, "c": 1}
    assert (multiverse.tally.discarded, multiverse.tally.unfinished) == (1, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("method,result\na,b\n", "no `claim` column"),
        ('{"cfg": {}, "edges": {"claim": 1}}', "is JSON, such as a circuit"),
        ("method,claim\n", "no specifications"),
        ("claim,Claim\na,b\n", "'claim' appears twice"),
        ("method,claim\na,late, sparse\n", "line 2 has 3 cells"),
        ("method,claim\na,late\nb\n", "line 3 has 1 cells"),
        ('method,claim\na,"late\nb,early\n', "quote"),
        ("status,claim\ndone,a\n", "line 2: the status 'done'"),
        ("status,claim\nok,\n", "line 2: the status is ok and the claim is empty"),
        ("claim,n_edges\na,many\n", "line 2: n_edges 'many' is not a count"),
        ("claim,n_edges\n,(edges)\na,10\n", "line 2: this looks like a row of units"),
        ("method,seed,claim\n,-,\na,0,late\n", "line 2: this looks like a row of units"),
        ("claim,n_edges\na,inf\n", "not a count"),
        ("claim,n_edges\na,1e300\n", "not a count"),
        ("claim;n_edges\na;1.000\n", "thousands or a decimal"),
        (CLEAN + "Total,1,,1020\n", "line 6: this looks like a row of totals"),
        (CLEAN.encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_a_bad_file_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@given(st.lists(st.text("=+-@'\",;\t\r\n a1é", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5))
def test_written_text_is_never_a_formula_and_reads_back_unchanged(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    write_csv(path, pd.DataFrame({"level": texts, "claim": texts}))
    table = read_claims_table(path)
    assert table["level"].tolist() == table["claim"].tolist() == texts
    with path.open(newline="", encoding="utf-8") as file:
        for cell in (cell for row in csv.reader(file) for cell in row):
            assert cell[0] not in "=+-@\t\r" or float(cell) == int(cell)


def test_numbers_are_written_as_numbers():
    assert csv_text(pd.DataFrame({"a": [-0.5, None], "b": ["-1", "-x"]})) == "a,b\r\n-0.5,-1\r\n,'-x\r\n"


@pytest.mark.parametrize("addressee", ["overseer", "affected"])
def test_a_results_file_and_its_table_give_the_same_summary(tmp_path, addressee):
    table = claims_table(synthetic_results(), addressee)
    write_csv(tmp_path / "claims.csv", table)
    read_back = read_claims_table(tmp_path / "claims.csv")
    assert summarise(Multiverse(read_back), draws=200) == summarise(Multiverse(table), draws=200)
