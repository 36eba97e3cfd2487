"""Hydra's errors as messages."""

import io
import os
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from filable.errors import InputError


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
