"""Fills in a comparison's parameters and secrets, and keeps the secrets out of its messages."""

import os
from pathlib import Path

from dawnline.core.common.env_references import fill_parameters, for_display, resolve_env_references
from dawnline.core.common.masking import Mask, secrets_in
from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.sql.parameters import fill_sql, names_in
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
        name = dataset.table or dataset.file
        return Origin(
            role,
            connector=CONNECTORS[connection.type] if connection else None,
            settings={key: self._secrets.reveal(text) for key, text in stored.items()},
            dialect=dialect_of(connection),
            root=self._root,
            table=name and resolve_env_references(fill_parameters(name, self._work.values), os.environ),
            where=dataset.where and self.sql(dataset.where, dataset),
            file_format="parquet" if dataset.format == "parquet" else "csv",
            csv=dataset.csv,
            expected=expected,
        )

    def sql(self, text: str, dataset: Dataset) -> str:
        """Return a user's SQL with its parameters and secrets filled in."""
        return self._filled(text, dataset, hidden=False)

    def describe(self, dataset: Dataset) -> str:
        """Describe a side for a report, without its secrets."""
        name = for_display(fill_parameters(dataset.table or dataset.file or "", self._work.values))
        text = ": ".join(filter(None, (dataset.connection, name)))
        if dataset.where:
            condition = self._filled(dataset.where, dataset, hidden=True)
            text += f" where {' '.join(condition.split())}"
        return text

    def _filled(self, text: str, dataset: Dataset, *, hidden: bool) -> str:
        """Fill in the SQL's parameters. With `hidden`, the result is safe to show: it has no secrets."""
        dialect = dialect_of(self._work.connections.get(dataset.connection or ""))
        written = {name: self._work.values.get(name, f"${{{name}}}") for name, _ in names_in(text, dialect)}
        values = {
            name: for_display(each) if hidden else resolve_env_references(each, os.environ)
            for name, each in written.items()
        }
        return fill_sql(text, values, dialect)
