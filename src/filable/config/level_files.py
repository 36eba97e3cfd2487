"""The level files on Hydra's search path: the built-in ones, `--config-dir` and `hydra.searchpath`."""

import posixpath
from collections.abc import Iterator
from typing import Any, cast

from hydra.core.default_element import ConfigDefault, GroupDefault
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from filable.config.hydra_private import loader_of
from filable.errors import InputError


class LevelFiles:
    def __init__(self, hydra: DictConfig) -> None:
        self._loader = loader_of(hydra)

    def names(self, group: str) -> list[str]:
        return self._loader.get_group_options(group)

    def load(self, group: str, name: str) -> DictConfig:
        path = f"{group}/{name}"
        self.check_unambiguous(path)
        file = self._loader.repository.load_config(path)
        if file is None:
            raise unknown_level(group, name, self.names(group))
        if not isinstance(file.config, DictConfig):
            raise InputError(f"{path}.yaml must hold keys and values, and holds a list")
        if file.defaults_list:
            return self._loader.load_configuration(path, [], RunMode.RUN)[group]
        return file.config

    def settings(self, path: str) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
        """This global file, then those that it builds on: each with its own keys and the options that it overrides."""
        file = self._loader.repository.load_config(path)
        if file is None or file.header.get("package") != "_global_" or not isinstance(file.config, DictConfig):
            return
        entries = file.defaults_list or []
        options = {str(each.group).lstrip("/"): each.value for each in entries if isinstance(each, GroupDefault)}
        yield path, cast(dict[str, Any], OmegaConf.to_container(file.config)), options
        for each in reversed(entries):
            if isinstance(each, ConfigDefault) and each.path != "_self_":
                yield from self.settings(posixpath.join("/", posixpath.dirname(path), str(each.path)).lstrip("/"))

    def check_unambiguous(self, path: str) -> None:
        """Hydra would take the built-in file and silently pass over the user's."""
        holders = [source for source in self._loader.get_sources() if source.available() and source.is_config(path)]
        if len(holders) > 1:
            first, *others = (OmegaConf.to_container(source.load_config(path).config) for source in holders)
            if any(other != first for other in others):
                raise InputError(f"{path}.yaml is in both {holders[0].path} and {holders[-1].path}: rename yours")


def unknown_level(axis: str, name: Any, known: list[str]) -> InputError:
    return InputError(f"there is no {axis} {name!r}; the levels are {', '.join(known)}")
