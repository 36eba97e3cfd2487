"""A prompt's answers as tokens, from text, token ids or a year."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from filable.errors import InputError
from filable.tasks.prompts import Tokens
from filable.tasks.settings import Kind, Spacing
from filable.tasks.vocabulary import Encoded, ForeignIds, Vocabulary

WHOLE_NUMBER = re.compile(r"\s*(\d{1,18})(\.0*)?\s*")  # pandas writes 7 as 7.0 in a column that has a gap


class Answers:
    """`spacing` settles an answer that would run on from the prompt's last word; None refuses it."""

    def __init__(self, vocabulary: Vocabulary, spacing: Spacing | None) -> None:
        self._vocabulary, self._spacing = vocabulary, spacing
        self._known: dict[tuple[str, str | int], int] = {}

    def tokens(
        self, prompt: Encoded | None, kind: Kind | None, right: Sequence[Any], wrong: Sequence[Any]
    ) -> tuple[Tokens, Tokens]:
        """The right and the wrong answers. With no `kind`, a number is a token id and a string is text."""
        if not right or not (wrong or kind == "year"):
            raise InputError(f"there is no {'wrong ' if right else ''}answer")
        before = prompt.text if prompt and self._spacing != "keep" else ""
        if kind == "year":
            answers, others = self._around_year(right)
        else:
            answers, others = (tuple(self._token(before, kind, value) for value in side) for side in (right, wrong))
        if prompt and before.endswith(" "):
            self._check_trailing_space(prompt, answers[0])
        if set(answers) == set(others):
            raise InputError(f"the answer and the wrong answer are both {self._vocabulary.spell(answers[0])!r}")
        return answers, others

    def _around_year(self, values: Sequence[Any]) -> tuple[Tokens, Tokens]:
        year = _whole_number(values[0] if len(values) == 1 else values, "year") % 100
        if year == 99:
            raise InputError("the year ends in 99, so no two-digit answer is later")
        return self._two_digits[year + 1 :], self._two_digits[: year + 1]

    @cached_property
    def _two_digits(self) -> Tokens:
        return tuple(self._single(f"{number:02}") for number in range(100))

    def _token(self, before: str, kind: Kind | None, value: Any) -> int:
        if kind == "token_id" or (kind is None and not isinstance(value, str)):
            value = _whole_number(value, "token id")
        elif type(value) in (str, int):
            value = str(value)
        else:
            raise InputError(f"the answer {value!r} is not text")
        key = (before[-1:], value)
        if key not in self._known:
            self._known[key] = (
                self._from_id(before, value) if isinstance(value, int) else self._from_text(before, value)
            )
        return self._known[key]

    def _from_id(self, before: str, token: int) -> int:
        self._vocabulary.check_id(token)
        # Ids of another tokenizer are often in range. They give themselves away by spelling pieces of words.
        if _runs_on(before, text := self._vocabulary.spell(token)):
            raise ForeignIds(
                f"under {self._vocabulary.model} the token id {token} is {text!r}, which would run on from "
                f"{_last_word(before)!r} with no space: the ids seem to come from another tokenizer. "
                "Give the answers as text or, if this token is meant, set task.answer_space=keep"
            )
        return token

    def _from_text(self, before: str, text: str) -> int:
        if not _runs_on(before, text):
            return self._single(text)
        if self._spacing == "add":
            return self._single(" " + text)
        raise InputError(
            f"the answer {text!r} lacks a leading space, so it would run on from {_last_word(before)!r}. "
            f"Write {' ' + text!r}, or set task.answer_space=add to add each missing space, or =keep if none is meant"
        )

    def _single(self, text: str) -> int:
        tokens = self._vocabulary.continuation(text)
        if len(tokens) != 1:
            pieces = [self._vocabulary.spell(token) for token in tokens[:8]]
            raise InputError(
                f"the answer {text[:80]!r} is {len(tokens)} tokens under {self._vocabulary.model}, {pieces}; "
                "an answer must be one token"
            )
        self._vocabulary.check_id(tokens[0])
        return tokens[0]

    def _check_trailing_space(self, prompt: Encoded, token: int) -> None:
        """A final space is right only where the tokenizer itself splits there, as some do before a digit."""
        text = self._vocabulary.spell(token)
        if text.startswith(" ") or self._vocabulary.encode(prompt.text + text).tokens[:-1] != prompt.tokens:
            raise InputError(
                "the prompt ends in a space, which belongs at the start of the answer's token. "
                "Move it there or, if it is meant, set task.answer_space=keep"
            )


def _runs_on(prompt: str, answer: str) -> bool:
    last, first = prompt[-1:], answer[:1]
    if not first.isalnum() or (last.isdigit() and first.isdigit()):
        return False
    return last.isalnum() or last in tuple(".,:;!?")


def _last_word(text: str) -> str:
    return text.split()[-1][-30:]


def _whole_number(value: Any, meaning: str) -> int:
    if not (match := WHOLE_NUMBER.fullmatch(str(value))):
        raise InputError(f"the answer {value!r} is not a {meaning}")
    return int(match[1])
