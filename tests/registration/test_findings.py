"""`filable verify` checks the figures that name a source. This checks that our findings have no others."""

import re
from pathlib import Path

import pytest

from filable.registration.quotes import quotes_in

ROOT = Path(__file__).parents[2]
THRESHOLDS = {"0.05", "0.1", "0.2", "0.20", "0.80", "80%", "95%"}


@pytest.mark.parametrize(
    ("page", "start", "end"),
    [
        ("docs/findings.md", "# Findings", "## Run them"),
        ("docs/reproduction.md", "# Reproducing", "## Run them"),
        ("README.md", "## Findings", "## Speed"),
    ],
)
def test_every_share_in_the_findings_names_its_source(page, start, end):
    text = re.sub(r"<!--.*?-->", lambda comment: " " * len(comment[0]), (ROOT / page).read_text())
    sourced = {place for quote in quotes_in(ROOT / page) for place in range(*quote.span)}
    figures = list(re.compile(r"\d+\.\d+%?|\d+%").finditer(text, text.index(start), text.index(end)))
    assert any(figure.start() in sourced for figure in figures)
    assert {figure[0] for figure in figures if figure.start() not in sourced} <= THRESHOLDS


@pytest.mark.parametrize("study", sorted((ROOT / "multirun/results").iterdir()), ids=lambda folder: folder.name)
def test_a_published_study_is_under_ten_megabytes(study):
    assert sum(path.stat().st_size for path in study.iterdir()) < 10e6


def test_the_published_studies_are_under_forty_megabytes_in_all():
    assert sum(path.stat().st_size for path in (ROOT / "multirun/results").glob("*/*")) < 40e6
