"""What a released filable stored opens whole in this one.

Each folder of `released/` is a sweep of the tiny model, written by the commit that its results.nc names. Only the paths
in its plan and the host in its journal were edited. A new format gets a new folder, and an old one is never rewritten.
"""

import json
import shutil
from pathlib import Path

import pytest
import xarray as xr

from filable.cli import main
from filable.results.dataset import open_results

RELEASED = sorted((Path(__file__).parent / "released").iterdir())


@pytest.fixture(params=RELEASED, ids=lambda folder: folder.name)
def stored(request, tmp_path, monkeypatch):
    """The results as plain xarray reads them. The test works in a copy of their folder."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))
    return xr.load_dataset("sweep/results.nc")


def assert_holds(results, stored):
    for name in stored.variables:
        xr.testing.assert_equal(results[name], stored[name])
    for name in ("study", "model", "commit", "weights_sha256", "config", "levels", "claim_map"):
        assert results.attrs[name] == stored.attrs[name]


def test_released_results_open_whole(stored):
    assert_holds(open_results("sweep"), stored)


def test_a_released_store_and_plan_gather_into_the_same_results(stored):
    Path("sweep/results.nc").unlink()
    assert main(["status", "sweep"]) == 0
    assert_holds(open_results("sweep"), stored)


def test_released_results_are_reported_and_exported(stored):
    claims = stored["claim"].sel(addressee="overseer", granularity="medium").to_series()
    counts = claims[claims != ""].value_counts()
    assert main(["report", "sweep/results.nc", "--out", "report"]) == 0
    report = json.loads(Path("report/report.json").read_text())
    assert {row["claim"]: row["count"] for row in report["classes"]} == counts.to_dict()
    assert main(["export", "sweep", "--consensus", "--out", "circuit.json"]) == 0
    assert json.loads(Path("circuit.json").read_text())["edges"].keys() == set(stored["edge"].values)
