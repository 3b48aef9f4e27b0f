"""Finds a task kind, a connector or an executor by its name, and imports it only when it is used."""

from collections.abc import Mapping
from functools import cached_property
from pkgutil import resolve_name
from typing import Generic, TypeVar

from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.common.names import unknown_name_message

Item = TypeVar("Item")


class Registry(Generic[Item]):
    """Maps names to objects that are built in, or that other packages add through an entry point."""

    def __init__(self, label: str, entry_point_group: str | None, built_in: Mapping[str, str]) -> None:
        """`built_in` maps each name to its `module:attribute`. Messages call an item by `label`."""
        self._label = label
        self._entry_point_group = entry_point_group
        self._built_in = built_in
        self._loaded: dict[str, Item] = {}

    def names(self) -> list[str]:
        """Return every name. This reads the installed packages, so avoid it on a command's usual path."""
        return list({**self._built_in, **self._installed})

    def built_in_names(self) -> list[str]:
        return list(self._built_in)

    def __contains__(self, name: str) -> bool:
        return name in self._built_in or name in self._installed

    def __getitem__(self, name: str) -> Item:
        if name not in self._loaded:
            self._loaded[name] = self._load(name)
        return self._loaded[name]

    def _load(self, name: str) -> Item:
        if name not in self:
            raise UsageError(unknown_name_message(self._label, name, self.names()))
        item: Item
        if name in self._built_in:
            item = resolve_name(self._built_in[name])
            return item
        path = self._installed[name]
        try:
            item = resolve_name(path)
        except Exception as error:  # Another package's code can fail in any way.
            raise RefusedError(f"cannot load the {self._label} {name!r} from {path}: {error}") from error
        return item

    @cached_property
    def _installed(self) -> dict[str, str]:
        if self._entry_point_group is None:
            return {}
        from importlib.metadata import entry_points

        return {entry.name: entry.value for entry in entry_points(group=self._entry_point_group)}
