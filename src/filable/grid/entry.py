"""Hydra's entry point, with its errors turned into messages."""

import argparse
import io
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from filable.errors import InputError
from filable.grid.conf import CONF
from filable.grid.levels import AXES

PATH_KEYS = ("task.path", "model.name", "store", "hydra.sweep.dir", "hydra.run.dir")


def run_hydra(argv: list[str]) -> int:
    Plugins.instance()  # its scan registers the stock launchers, which ours then replace
    from filable.grid.launchers import register

    register()
    statuses, errors = [0], list[Exception]()

    @hydra.main(version_base="1.3", config_path=str(CONF), config_name="config")
    def one_specification(config: DictConfig) -> None:
        from filable.grid.sweeper import run_one

        try:
            statuses.append(run_one(config, cast(DictConfig, HydraConfig.get())))
        except Exception as error:  # raised below, without the banner that Hydra would put before it
            errors.append(error)

    original, sys.argv = sys.argv, ["filable discover", *as_hydra_reads(argv)]
    try:
        # Without this variable Hydra prints a traceback for every error, and exits.
        with explained(), lazy_help(), env_override({"HYDRA_FULL_ERROR": "1"}):
            one_specification()
            if errors:
                raise errors[0]
        return max(statuses)
    except SystemExit as stop:
        return cast(int, stop.code or 0)
    except KeyboardInterrupt:
        print("\nInterrupted. Finished work is kept: run the same command again to resume.", file=sys.stderr)
        return 130
    finally:
        sys.argv = original


@contextmanager
def lazy_help() -> Iterator[None]:
    """From Python 3.14, argparse checks each help text when it is added. One of Hydra's is no string, and fails."""
    argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    try:
        yield
    finally:
        del argparse.ArgumentParser._check_help  # type: ignore[attr-defined]  # the original is a base class's


def unknown_sweeper_key(key: str) -> str:
    return (
        f"there is no setting hydra.sweeper.{key}. List an axis's levels under `study:` in a study file, "
        "or on the command line, as in seed=7,8,9"
    )


@contextmanager
def explained() -> Iterator[None]:
    """Turns an error in the config into an InputError."""
    try:
        yield
    except Exception as error:
        kinds = (HydraException, OmegaConfBaseException, YAMLError, UnicodeDecodeError)
        in_config = isinstance(error, kinds) or str(error).startswith("Config group override")  # a plain ValueError
        if not in_config or os.environ.get("HYDRA_FULL_ERROR") == "1":
            raise
        raise InputError(_explain(error)) from None


def as_hydra_reads(argv: list[str]) -> list[str]:
    """Hydra wants its overrides in one run, and a path in quotes unless it is plain ASCII."""
    overrides = [argument for argument in argv if re.match(r"~\w|[+\w][\w+./@-]*=", argument)]
    flags = [argument for argument in argv if argument not in overrides]
    if any(len(flag) > 2 and "--experimental-rerun".startswith(flag.partition("=")[0]) for flag in flags):
        raise InputError("--experimental-rerun would load a pickle, which can run code. Run the same command again")
    if {"--cfg", "-c", "--info", "-i"} & set(flags):  # Hydra refuses these beside -m, with a traceback
        flags = [flag for flag in flags if flag not in ("-m", "--multirun")]
    return [*flags, *map(_quoted, overrides)]


def _quoted(override: str) -> str:
    key, _, value = override.partition("=")
    if key in AXES and (value.startswith("[") or value == "null"):  # Hydra would merge the listed files into one
        raise InputError(f"{override}: name one level or more, as in {key}=a,b")
    if key in AXES and key != "seed" and value.isdigit():
        return f"{key}='{value}'"
    if key in PATH_KEYS and not value:
        raise InputError(f"{key} is empty")
    is_list = "," in value and not Path(value).expanduser().exists()
    if key not in PATH_KEYS or value == "null" or value[0] in "'\"" or "\\" in value or is_list:
        return override
    return f"{key}={QuotedString(value, Quote.single).with_quotes()}"


def _file_being_read(error: UnicodeDecodeError) -> str:
    """Hydra does not say, but the file is still open in one of the frames."""
    values = (value for frame, _ in traceback.walk_tb(error.__traceback__) for value in frame.f_locals.values())
    return next((str(value.name) for value in values if isinstance(value, io.TextIOWrapper)), "a config file")


def _explain(error: Any) -> str:
    if isinstance(error, MissingConfigException) and error.options and "/" in (error.missing_cfg_file or ""):
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return f"there is no {group} {name!r}; the choices are {', '.join(error.options)}"
    if isinstance(error, OverrideParseException):
        return f"cannot read {error.override!r}. Write key=value; quote a value with commas or signs: \"key='a,b'\""
    if isinstance(error, UnicodeDecodeError):
        return f"{_file_being_read(error)} is not UTF-8 text ({error}): save it as UTF-8"
    if sweeper := re.search(r"Could not override 'hydra\.sweeper\.(\w+)", str(error)):
        return unknown_sweeper_key(sweeper[1])
    text = str(error).partition("\nConfig search path")[0].strip()
    if unknown := re.match(r"Could not override '([^']+)'", text):
        return f"there is no setting {unknown[1]}; `--cfg job` lists the settings, and --help the groups"
    if isinstance(error.__cause__, OmegaConfBaseException):
        text = f"{text}: {str(error.__cause__).splitlines()[0]}".removeprefix(": ")
    return text
