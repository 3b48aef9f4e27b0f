"""Fills in a comparison's parameters and secrets, and keeps the secrets out of its messages."""

import glob
import os
from pathlib import Path

from dawnline.core.common.env_references import fill_parameters, for_display, resolve_env_references
from dawnline.core.common.masking import Mask, secrets_in
from dawnline.core.common.outside_data import split_data, without_home_from_data
from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.parameters import fill_stored_values, shown_sql
from dawnline.core.tasks.compare.definition import Dataset
from dawnline.core.tasks.compare.dialects import dialect_of
from dawnline.core.tasks.compare.request import CompareWork
from dawnline.core.tasks.compare.sides.side import Origin


class ParameterResolver:
    """Fills in the table names, filters and settings of one comparison. `mask` hides its secrets."""

    def __init__(self, work: CompareWork, root: Path) -> None:
        self._work = work
        self._root = root
        self._secrets = Secrets(root, os.environ)
        settings = [text for each in work.connections.values() for text in each.settings.values()]
        self.mask = Mask(secrets_in([repr(work)], os.environ) | self._secrets.values_by_reference(settings))

    def origin(self, role: str, dataset: Dataset, expected: tuple[str, ...] = ()) -> Origin:
        """Return where a side's rows are, with parameters and secrets filled in."""
        connection = self._work.connections.get(dataset.connection or "")
        stored = connection.settings if connection else {}
        name = fill_parameters(dataset.table or dataset.file or "", self._work.values)
        if dataset.file:
            name = without_home_from_data(name)
        return Origin(
            role,
            connector=CONNECTORS[connection.type] if connection else None,
            settings={key: self._secrets.reveal(text) for key, text in stored.items()},
            dialect=dialect_of(connection),
            root=self._root,
            table=_reveal(name) if dataset.table or dataset.file else None,
            where=dataset.where and self.sql(dataset.where, dataset),
            file_format="parquet" if dataset.format == "parquet" else "csv",
            csv=dataset.csv,
            expected=expected,
            file_pattern=_file_pattern(name) if dataset.file else None,
        )

    def sql(self, text: str, dataset: Dataset) -> str:
        """Return a user's SQL with its parameters and secrets filled in."""
        return fill_stored_values(text, self._work.values, _reveal, self._dialect(dataset))

    def describe(self, dataset: Dataset) -> str:
        """Describe a side for a report, without its secrets."""
        name = for_display(fill_parameters(dataset.table or dataset.file or "", self._work.values))
        text = ": ".join(filter(None, (dataset.connection, name)))
        if dataset.where:
            condition = shown_sql(dataset.where, self._work.values, self._dialect(dataset))
            text += f" where {' '.join(condition.split())}"
        return text

    def _dialect(self, dataset: Dataset) -> SqlDialect:
        return dialect_of(self._work.connections.get(dataset.connection or ""))


def _reveal(text: str) -> str:
    return resolve_env_references(text, os.environ)


def _file_pattern(name: str) -> str:
    """Return a file's name as a pattern. A `*` that comes from outside data matches only itself."""
    return "".join(glob.escape(text) if is_data else text for text, is_data in split_data(name, _reveal))
