"""The segments that a file names for its prompts."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from filable.errors import InputError
from filable.tasks.prompts import OTHER
from filable.tasks.records import Records, Row, composed
from filable.tasks.vocabulary import Encoded

BOOKKEEPING = ("end", "starts", "punct")  # positions that auto-circuit's files list beside the parts of a prompt
KEYS = ("segments", "word_idxs", "seq_labels")
COLUMN = "segments."
NEIGHBOUR = re.compile(r".+[+-]\d+")  # auto-circuit's word_idxs has `S1+1` and `IO-1` beside `S1` and `IO`
ADVICE = "; task.segments=none ignores the file's segments"

Places = Mapping[str, Any]  # by segment: a text of the prompt, or token positions counted from 0 after BOS


def names_in(records: Records) -> list[str]:
    rows = records.rows if any(column.startswith(KEYS) for column in records.columns) else records.rows[:1]
    return list(dict.fromkeys(name for row in rows for name in _parts(next(_statements(row, records.shared), []))))


def _parts(named: Places | list[str]) -> Any:
    """Without the bookkeeping. A text of the prompt is a part under any name."""
    if isinstance(named, list):
        return [OTHER if name in BOOKKEEPING else name for name in named]
    return {name: place for name, place in named.items() if name not in BOOKKEEPING or isinstance(place, str)}


def _statements(row: Row, shared: Mapping[str, Any]) -> Iterator[Places | list[str]]:
    """What the row says, then the whole file: the places of each name, or a name for each token."""
    for source in (row.cells, shared):
        columns = {name.removeprefix(COLUMN): cell for name, cell in source.items() if name.startswith(COLUMN)}
        for named in filter(None, (columns, *map(source.get, KEYS))):
            if isinstance(named, dict):
                yield {name: place for name, place in named.items() if not NEIGHBOUR.fullmatch(name)}
            elif isinstance(named, list):
                yield [str(label or "").strip() or OTHER for label in named]


def by_name(row: Row, shared: Mapping[str, Any], n_tokens: int, prompt: Encoded | None) -> tuple[str, ...]:
    """For the `n_tokens` after BOS. The first statement counts, and a token that two names claim goes to the first."""
    statements = list(_statements(row, shared))
    if not statements:
        raise InputError(f"it names no segments, though other rows do{ADVICE}")
    # Positions hold for one tokenizer only. A label for each token, or auto-circuit's `end`, shows whether it is this.
    for named in statements:
        last = len(named) - 1 if isinstance(named, list) else named.get("end")
        if type(last) is int and last != n_tokens - 1:
            raise InputError(
                f"the file's segments are for a prompt of {last + 1} tokens after BOS, and this one has {n_tokens}"
                + ADVICE
            )
    if isinstance(named := _parts(statements[0]), list):
        return tuple(named)
    segments, taken = [OTHER] * n_tokens, Counter[str]()
    for name, places in named.items():
        for place in places if isinstance(places, list) else [] if places in (None, "") else [places]:
            if isinstance(place, str) and prompt:
                positions = [at - len(prompt.tokens) for at in _find(name, place, taken[place], prompt)]
                taken[place] += 1
            elif type(place) is int and 0 <= place < n_tokens:
                positions = [place]
            else:
                raise InputError(
                    f"the segment {name!r} is at {place!r}, but the tokens after BOS are 0 to {n_tokens - 1}{ADVICE}"
                )
            for position in positions:
                if segments[position] == OTHER:
                    segments[position] = name
    return tuple(segments)


def _find(name: str, text: str, taken: int, prompt: Encoded) -> range:
    """Names that give the same text take its occurrences in turn. Whole words count before parts of words."""
    word = composed(text).strip()
    spans, start = [], prompt.text.find(word) if word else -1
    while start >= 0:
        spans.append((start, start + len(word)))
        start = prompt.text.find(word, start + len(word))
    whole = [(a, b) for a, b in spans if not (prompt.text[a - 1 : a].isalnum() or prompt.text[b : b + 1].isalnum())]
    if taken >= len(spans := whole or spans):
        raise InputError(f"the segment {name!r} is {text!r}, but the prompt has no {'further ' * bool(taken)}such text")
    return prompt.positions(spans[taken])
