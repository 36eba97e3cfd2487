"""What a report or a check is about: a results file or a claims table, re-sliced as the user asked."""

import csv
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from filable.claims.maps import HEADLINE, ClaimMap, stored_claim_map
from filable.claims.table import column_name, read_claims_table
from filable.errors import InputError
from filable.stats.multiverse import Multiverse

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class Evidence:
    """A claims table has no `dataset` and no `claim_map`."""

    multiverse: Multiverse
    path: Path | None = None
    where: dict[str, list[str]] = field(default_factory=dict)
    dataset: "xr.Dataset | None" = None
    claim_map: ClaimMap | None = None
    addressee: str = HEADLINE[0]
    granularity: str = HEADLINE[1]
    afterthoughts: Sequence[str] = ()  # the choices made here that the run did not make


def parse_where(conditions: Iterable[str]) -> dict[str, list[str]]:
    """`axis=level,level`; a level with a comma goes in double quotes."""
    selection: dict[str, list[str]] = {}
    for condition in conditions:
        axis, equals, levels = condition.partition("=")
        if not (equals and axis.strip()):
            raise InputError(f"--where takes axis=level or axis=level,level, not {condition!r}")
        named = next(csv.reader([" ".join(levels.splitlines())], skipinitialspace=True)) or [""]
        selection.setdefault(column_name(axis), []).extend(level.strip() for level in named)
    return selection


def load_evidence(
    path: Path | str,
    *,
    claim_map: ClaimMap | None = None,
    addressee: str | None = None,
    granularity: str | None = None,
    where: Iterable[str] = (),
    axes: Sequence[str] | None = None,
    na: str | None = None,
) -> Evidence:
    """A sweep directory or a `.nc` file is read as results, and any other file as a claims table."""
    path, selection = Path(path), parse_where(where)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not (path.is_dir() or path.suffix.lower() == ".nc"):
        if claim_map or addressee or granularity:
            raise InputError("--claim-map, --addressee and --granularity need a results.nc: a table's claims are fixed")
        return Evidence(Multiverse(read_claims_table(path, axes, na)).where(selection), path, selection)
    if axes is not None or na is not None:
        raise InputError("--axes and --na are for a claims table; a results.nc has its own axes, which --where slices")

    # A claims table needs neither xarray nor netCDF, which take most of a check's time to import.
    from filable.results.claims import NO_EFFECTS, claims_table, with_claims
    from filable.results.dataset import JSON_ATTRIBUTES, RESULTS_FILE, open_results

    path = path / RESULTS_FILE if path.is_dir() else path
    dataset = open_results(path)
    for name in JSON_ATTRIBUTES:
        try:
            dict(json.loads(dataset.attrs[name]))
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{path} is damaged: its attribute {name} is missing, or is no JSON object") from None
    claim = addressee or HEADLINE[0], granularity or HEADLINE[1]
    afterthoughts, own = [], stored_claim_map(dataset.attrs["claim_map"])
    if claim_map is not None:
        if claim_map.reads_effects(claim[0]) and "segment_effect" not in dataset:
            raise InputError(f"{path}: {NO_EFFECTS}")
        before, dataset = dataset, with_claims(dataset, claim_map)
        if not _same_claims(own, claim_map, before, dataset):
            afterthoughts.append(f"the claim map {claim_map.name} was chosen after the run")
    whole = Multiverse(claims_table(dataset, *claim))
    multiverse = whole.where(selection)
    if len(multiverse.table) < len(whole.table):
        named = " ".join(f"{axis}={','.join(levels)}" for axis, levels in selection.items())
        afterthoughts.append(f"the slice {named} was chosen after the run")
    if claim != HEADLINE:
        afterthoughts.append(f"the claim ({', '.join(claim)}) was chosen after the run, in place of the headline")
    return Evidence(multiverse, path, selection, dataset, claim_map or own, *claim, afterthoughts)


def _same_claims(own: ClaimMap, named: ClaimMap, before: "xr.Dataset", after: "xr.Dataset") -> bool:
    """A function can change under its name, so its keys and sentences are compared too."""
    if replace(named, name=own.name, source=own.source) != own or not before["claim"].equals(after["claim"]):
        return False
    sentences = [json.loads(each.attrs["claim_map"]).get("sentences") for each in (before, after)]
    return not own.function or sentences[0] == sentences[1]
