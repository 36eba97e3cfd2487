"""A sweep's results in the compact form that a repository keeps."""

import re
from contextlib import suppress
from pathlib import Path

import xarray as xr

from filable.atomic import replacing
from filable.errors import InputError
from filable.registration.files import REPLACED, RESULTS
from filable.registration.published import Study, published_name
from filable.report.document import HTML, JSON, render
from filable.report.templating import in_256_colours
from filable.results.dataset import RESULTS_FILE, open_results, write_results
from filable.results.earlier import set_aside
from filable.textfiles import csv_text

TABLE = "specifications.csv"
CURVE = "specification_curve.png"


def publish(source: Path, root: Path, replace: bool) -> Path:
    """Returns the study's folder. Publishing that folder itself writes its table and report anew."""
    dataset = open_results(source).drop_vars("score", errors="ignore")
    name = published_name(dataset)
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"the study's name {name!r} cannot name a folder")
    if pending := int((dataset["status"] == "pending").sum()):
        raise InputError(f"{pending:,} specifications are pending: run the sweep's command again, then publish")
    study = Study(root / RESULTS / name)
    results = study.folder / RESULTS_FILE
    if results.exists() and not _holds(results, dataset):
        if not replace:
            raise InputError(f"{study.folder} holds another run of {name}: --replace sets it aside")
        set_aside(results, root / REPLACED / name)
    if not results.exists():
        write_results(dataset, results, packed=True)
    files = derived_files(study)
    if CURVE not in files:  # a run without claims has none, and must not show that of the run that it replaces
        (study.folder / CURVE).unlink(missing_ok=True)
    for file, content in files.items():
        with replacing(study.folder / file) as draft:
            draft.write_bytes(content)
    return study.folder


def _holds(results: Path, dataset: xr.Dataset) -> bool:
    with suppress(InputError):
        return open_results(results).identical(dataset)
    return False


def derived_files(study: Study) -> dict[str, bytes]:
    files = render(study.report, study.evidence)
    curve = {CURVE: in_256_colours(picture)} if (picture := files.get(f"figures/{CURVE}")) else {}
    return {
        TABLE: csv_text(study.evidence.multiverse.portable()).encode(),
        JSON: files[JSON],
        HTML: files[HTML],
        **curve,
    }
