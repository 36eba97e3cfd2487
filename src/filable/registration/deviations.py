"""DEVIATIONS.md: the append-only record of departures from PREREG.md."""

import re
from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path

from filable.errors import InputError
from filable.registration.files import DEVIATIONS, commits_of, committed_text
from filable.textfiles import read_text

_FIELD = re.compile(r"^[ \t]*(?:[-*+][ \t]+)?\**(reason|result seen|new hash)\**:\**[ \t]*(.*)", re.M | re.I)
_HASH = re.compile(r"(.+?)\s+([0-9a-fA-F]{64}|removed)\s*")


def recorded_hashes(root: Path) -> dict[str, list[str]]:
    """For each changed thing, the hashes that the entries give it, oldest first."""
    recorded: dict[str, list[str]] = {}
    for entry in re.split(r"^##[ \t]+", _text(root).replace("\xa0", " "), flags=re.M)[1:]:
        title = entry.partition("\n")[0].strip()
        where, fields = f"{DEVIATIONS}, the entry {title!r}", [(k.lower(), v.strip()) for k, v in _FIELD.findall(entry)]
        try:
            date.fromisoformat(title[:10])
        except ValueError:
            raise InputError(f"{where}: its heading must start with its date, as YYYY-MM-DD") from None
        if not dict(fields).get("reason"):
            raise InputError(f"{where} needs a line `Reason: …`")
        if not re.match(r"(yes|no)\b", dict(fields).get("result seen", ""), re.I):
            raise InputError(f"{where} needs a line `Result seen: yes` or `Result seen: no`")
        for value in (value for key, value in fields if key == "new hash"):
            if not (found := _HASH.fullmatch(value.replace("`", ""))):
                raise InputError(f"{where}: `New hash:` takes a name and its hash, as `filable verify` prints them")
            recorded.setdefault(found[1], []).append(found[2].lower())
    return recorded


def unrecorded(changes: Mapping[str, str], recorded: Mapping[str, list[str]]) -> dict[str, str]:
    """The changes whose hash is not the last that an entry gives."""
    return {name: new for name, new in changes.items() if recorded.get(name, [""])[-1] != new}


def rewritten(root: Path) -> Iterator[str]:
    """The newest commit whose DEVIATIONS.md is not the start of today's, if there is one."""
    words = _text(root).split()
    for commit in commits_of(root, DEVIATIONS):
        earlier = committed_text(root, commit, DEVIATIONS).split()
        if words[: len(earlier)] != earlier:
            yield f"{DEVIATIONS} is append-only, and text that it had in commit {commit[:10]} is changed or gone"
            return


def entry_for(changes: Mapping[str, str]) -> str:
    advice = f"If that is meant, fill in this entry and append it to {DEVIATIONS}:"
    hashes = (f"- New hash: `{name}` {value}" for name, value in changes.items())
    return "\n".join([advice, "", f"## {date.today()}: TITLE", "", "- Reason:", "- Result seen:", *hashes, ""])


def _text(root: Path) -> str:
    return read_text(root / DEVIATIONS) if (root / DEVIATIONS).is_file() else ""
