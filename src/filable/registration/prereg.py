"""The studies that PREREG.md registers: each is a command in one of its code blocks."""

import re
import shlex
from collections.abc import Mapping

from filable.config.compose import request_of
from filable.errors import InputError
from filable.registration.design import Design, design_of, rules_of
from filable.registration.files import Round
from filable.rules import RULES
from filable.textfiles import read_text

_COMMAND = re.compile(r"^[ \t]*(?:\$ )?(?:\S*filable discover|(?:\S*python\S* )?\S*discover\.py)[ \t]+(.*)", re.M)


def registered_studies(round_: Round, locked: Mapping[str, Design]) -> dict[str, Design]:
    """A study that is `locked` is resolved under the rules that it was locked with."""
    path = round_.root / round_.prereg
    if not path.is_file():
        raise InputError(f"there is no {round_.prereg} here: run this in the project's root")
    studies: dict[str, Design] = {}
    for arguments in _COMMAND.findall(re.sub(r"\\[ \t]*\n", " ", read_text(path).replace("\xa0", " "))):
        try:
            request = request_of(shlex.split(arguments, comments=True))
        except (InputError, ValueError) as error:
            raise InputError(f"{round_.prereg}, the command with `{arguments.strip()}`: {error}") from None
        name = round_.named(request.study)
        design = design_of(request, rules_of(locked[name]) if name in locked else RULES)
        if studies.setdefault(name, design) != design:
            raise InputError(
                f"{round_.prereg} has two different commands for study={request.study}. "
                "Each needs its own name: make a study file for one of them"
            )
    if not studies:
        raise InputError(
            f"{round_.prereg} registers no study. Give each on a line of its own: filable discover -m study=…"
        )
    return studies
