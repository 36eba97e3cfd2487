"""The `filable` command. A subcommand is imported only when called, so that `--help` starts at once."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from filable.errors import InputError

COMMANDS = {
    "discover": "run one specification, or with -m a whole grid",
    "status": "show what a sweep has done, and gather its results.nc",
    "report": "write the report for a results.nc or a claims table",
    "check": "exit 0 if a claim is filable, 1 if not, 2 on an error",
    "compare": "set two sweeps side by side, and name the components gained and lost",
    "export": "write a circuit, or the grid's claims table, for other tools",
    "lock": "fix PREREG.md, its studies and analysis/ by their hashes, before the runs",
    "publish": "write a sweep's compact results and report, to be committed",
    "verify": "check the lock, the published results and the figures that the docs quote",
}


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # α and π* must not end a finished run on an ASCII terminal
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="filable", description="Is a circuit explanation stable enough to file?")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    command = parser.parse_args(arguments[:1]).command
    try:
        return import_module(f"filable.commands.{command}").main(arguments[1:])
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
