"""What a report or a check is about: a results file or a claims table, re-sliced as the user asked."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from filable.axes import cell_axes
from filable.circuits.sets import CircuitSet
from filable.claims.circuits import Found
from filable.claims.maps import ADDRESSEES, GRANULARITIES, HEADLINE, ClaimMap, stored_claim_map
from filable.claims.table import column_name, read_claims_table
from filable.errors import InputError
from filable.stats.flips import Labels
from filable.stats.multiverse import Multiverse

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class Evidence:
    """A claims table has no `dataset`, no `claim_map` and no circuits."""

    multiverse: Multiverse
    path: Path | None = None
    slice: Mapping[str, Sequence[str]] = field(default_factory=dict)
    dataset: "xr.Dataset | None" = None
    claim_map: ClaimMap | None = None
    addressee: str = HEADLINE[0]
    granularity: str = HEADLINE[1]
    afterthoughts: Sequence[str] = ()  # the choices made here that the run did not make
    given: Found | None = None  # the circuits of the kept specifications, where there is no dataset

    @classmethod
    def of_circuits(cls, circuits: CircuitSet, levels: Mapping[str, Labels], claim_map: ClaimMap) -> "Evidence":
        """Any circuits of one graph, with each one's level on each axis."""
        found = Found.of(circuits)
        claims = claim_map.claims(found.circuits, *HEADLINE).keys
        sizes = {"n_edges": circuits.sizes, "n_components": found.circuits.n_components}
        return cls(Multiverse.from_claims(claims, **levels, **sizes), claim_map=claim_map, given=found)

    @cached_property
    def found(self) -> Found | None:
        """The circuits of the kept specifications."""
        if self.dataset is None:
            return self.given
        from filable.results.claims import selected

        return selected(self.dataset, self.multiverse.counted.index[self.multiverse.kept].to_numpy(), self.claim_map)

    def where(self, selection: Mapping[str, Sequence[str]]) -> "Evidence":
        multiverse, afterthoughts = self.multiverse.where(selection), list(self.afterthoughts)
        if len(multiverse.table) < len(self.multiverse.table):
            named = " ".join(f"{axis}={','.join(levels)}" for axis, levels in selection.items())
            afterthoughts.append(f"the slice {named} was chosen after the run")
        return replace(self, multiverse=multiverse, slice={**self.slice, **selection}, afterthoughts=afterthoughts)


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
        return Evidence(Multiverse(read_claims_table(path, axes, na)), path).where(selection)
    if axes is not None or na is not None:
        raise InputError("--axes and --na are for a claims table; a results.nc has its own axes, which --where slices")

    # A claims table needs neither xarray nor netCDF, which take most of a check's time to import.
    from filable.results.dataset import JSON_ATTRIBUTES, RESULTS_FILE, open_results

    path = path / RESULTS_FILE if path.is_dir() else path
    dataset = open_results(path)
    for name in JSON_ATTRIBUTES:
        try:
            dict(json.loads(dataset.attrs[name]))
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{path} is damaged: its attribute {name} is missing, or is no JSON object") from None
    return replace(evidence_of(dataset, claim_map, addressee, granularity), path=path).where(selection)


def evidence_of(
    dataset: "xr.Dataset",
    claim_map: ClaimMap | None = None,
    addressee: str | None = None,
    granularity: str | None = None,
) -> Evidence:
    from filable.results.claims import NO_EFFECTS, claims_table, with_claims
    from filable.results.dataset import axes_of

    claim = addressee or HEADLINE[0], granularity or HEADLINE[1]
    for option, value, known in zip(("addressee", "granularity"), claim, (ADDRESSEES, GRANULARITIES), strict=True):
        if value not in known:
            raise InputError(f"the {option} must be one of {', '.join(known)}, not {value!r}")
    afterthoughts, own = [], stored_claim_map(dataset.attrs["claim_map"])
    if claim_map is not None:
        if claim_map.reads_effects(claim[0]) and "segment_effect" not in dataset:
            raise InputError(NO_EFFECTS)
        before, dataset = dataset, with_claims(dataset, claim_map)
        if not _same_claims(own, claim_map, before, dataset):
            afterthoughts.append(f"the claim map {claim_map.name} was chosen after the run")
    if claim != HEADLINE:
        afterthoughts.append(f"the claim ({', '.join(claim)}) was chosen after the run, in place of the headline")
    multiverse = Multiverse(claims_table(dataset, *claim), cell_axes(axes_of(dataset)))
    return Evidence(multiverse, None, {}, dataset, claim_map or own, *claim, afterthoughts)


def _same_claims(own: ClaimMap, named: ClaimMap, before: "xr.Dataset", after: "xr.Dataset") -> bool:
    """A function can change under its name, so its keys and sentences are compared too."""
    if replace(named, name=own.name, source=own.source) != own or not before["claim"].equals(after["claim"]):
        return False
    sentences = [json.loads(each.attrs["claim_map"]).get("sentences") for each in (before, after)]
    return not own.function or sentences[0] == sentences[1]
