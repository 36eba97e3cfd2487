"""Figures in Markdown that name their source: `<!--= paper.flip_rate -->0.73<!--/-->`.

A source is a published study and a path into its report, or a module of analysis/, a function in it and a path into
what that returns. The function is given the published studies. A list of rows is shown as a table.
"""

import re
import runpy
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filable.errors import InputError
from filable.registration.files import ANALYSIS
from filable.registration.published import Studies
from filable.report.words import MISSING, VERDICTS
from filable.textfiles import read_text

DIGITS = 3

_OPENING = re.compile(r"<!--\s*=")
_QUOTE = re.compile(r"<!--\s*=\s*(?P<source>(?:(?!-->).)*?)\s*-->(?P<text>(?:(?!<!--).)*)<!--\s*/\s*-->", re.S)
_CODE = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?^[ \t]*\1|`[^`\n]*`", re.M | re.S)


@dataclass(frozen=True)
class Quote:
    source: str
    text: str
    line: int
    span: tuple[int, int]  # of the text


def documents(root: Path) -> list[Path]:
    return sorted([*root.glob("*.md"), *root.glob("docs/**/*.md")])


def quotes_in(path: Path) -> Iterator[Quote]:
    """Those in code are examples, and no quotes."""
    text = read_text(path)
    for opening in _OPENING.finditer(_CODE.sub(lambda code: " " * len(code[0]), text)):
        line = text.count("\n", 0, opening.start()) + 1
        if not (found := _QUOTE.match(text, opening.start())):
            raise InputError(f"{path}, line {line}: a quoted figure is written <!--= SOURCE -->FIGURE<!--/-->")
        yield Quote(found["source"], found["text"], line, found.span("text"))


class Figures:
    def __init__(self, root: Path, studies: Studies) -> None:
        self._root, self._studies = root, studies
        self._computed: dict[tuple[str, str], Any] = {}

    def text(self, quote: Quote) -> str:
        """What the quote should say: to as many decimals as it has now, and as a percentage if it is one now."""
        value = self.value(quote.source)
        if _is_table(value):
            return f"\n\n{table(value)}\n\n"
        if not (typed := re.search(r"\d[\d,]*(?:\.(\d+))?(\s?%)?", quote.text)):
            return shown(value)
        return shown(value, len(typed[1] or ""), typed[2] or "")

    def value(self, source: str) -> Any:
        first, *path = (part.strip('"') for part in re.findall(r'"[^"]*"|[^.]+', source) or [""])
        if path and (self._root / ANALYSIS / f"{first}.py").is_file():
            value = self._analyse(first, path.pop(0))
        else:
            value = self._studies[first].report
        for key in path:
            keyed = dict(enumerate(value)) if isinstance(value, list | tuple) else value
            options = {str(name): each for name, each in keyed.items()} if isinstance(keyed, Mapping) else {}
            if key not in options:
                raise InputError(f"there is no {key!r} there, only {', '.join(options) or 'one value'}")
            value = options[key]
        if isinstance(value, Mapping):
            raise InputError(f"that is no one figure: add one of {', '.join(map(str, value))}")
        return value

    def _analyse(self, module: str, function: str) -> Any:
        if (module, function) not in self._computed:
            sys.path.insert(0, folder := str(self._root.resolve() / ANALYSIS))  # as when it is run as a script
            try:
                names = runpy.run_path(str(self._root / ANALYSIS / f"{module}.py"))
                result = names[function](self._studies)
                self._computed[module, function] = list(result) if isinstance(result, Iterator) else result
            except InputError:
                raise
            except Exception as error:
                raise InputError(f"{function} of {ANALYSIS}/{module}.py failed: {error!r}") from error
            finally:
                sys.path.remove(folder)
        return self._computed[module, function]


def shown(value: Any, digits: int = DIGITS, percent: str = "") -> str:
    if value is None:
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return VERDICTS.get(value, value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(shown(each, digits, percent) for each in value)}]"
    if isinstance(value, int) and not percent:
        return f"{value:,}"
    return f"{value * (100 if percent else 1):z,.{digits}f}{percent}"


def table(rows: Sequence[Mapping[str, Any]], digits: int = DIGITS) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, *([shown(row.get(column), digits) for column in columns] for row in rows)]
    header, *body = (f"| {' | '.join(map(_as_text, line))} |" for line in lines)
    return "\n".join([header, "|---" * len(columns) + "|", *body])


def _as_text(cell: str) -> str:
    return re.sub(r"([\\|<`*]|\](?=\())", r"\\\1", " ".join(cell.split()))


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, Mapping) for row in value)


def print_tables(*functions: Callable[[Studies], Any]) -> None:
    """The command line of a script in analysis/, which is run in the project's root."""
    studies = Studies.of(Path())
    for function in functions:
        print(f"## {function.__name__}\n")
        try:
            print(table(list(function(studies))), end="\n\n")
        except InputError as error:
            print(f"{error}\n", file=sys.stderr)
