"""The request that a multirun's command line makes, without running it."""

from pathlib import Path

# Hydra's public compose() refuses a sweep such as seed=0,1.
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_search_path import SearchPathQuery
from hydra.types import RunMode

from filable.errors import InputError
from filable.grid.conf import CONF
from filable.grid.entry import as_hydra_reads, explained, lazy_help
from filable.grid.overrides import read_request
from filable.grid.request import Request

_LAUNCH = ("hydra/launcher", "hydra.launcher", "hydra.sweep")


def request_of(argv: list[str]) -> Request:
    with lazy_help():
        arguments, unknown = get_args_parser().parse_known_args(as_hydra_reads(argv))
    if unknown:
        raise InputError(f"cannot read {unknown[0]!r}")
    if not arguments.multirun:
        raise InputError("a study is a multirun, so it needs -m")
    search_path = create_config_search_path(str(CONF))
    if arguments.config_dir:
        folder = f"file://{Path(arguments.config_dir).resolve()}"
        search_path.prepend("command-line", folder, SearchPathQuery(provider="schema"))
    # Where and how it is launched changes no result.
    overrides = [each for each in arguments.overrides if not each.lstrip("+~").startswith(_LAUNCH)]
    with explained():
        config = ConfigLoaderImpl(search_path).load_configuration("config", overrides, RunMode.MULTIRUN)
        return read_request(config, config.hydra, multirun=True)
