"""Fills in a comparison's parameters and secrets, and keeps the secrets out of what it says."""

import os
from pathlib import Path

from dawnline.core.project.compare_definitions import Dataset
from dawnline.core.project.references import fill, reveal, shown
from dawnline.core.project.secrets import Secrets
from dawnline.core.project.sql_text import fill_sql, names_in
from dawnline.core.tasks.compare.sides.side import Origin
from dawnline.core.tasks.compare.work import CompareWork
from dawnline.core.tasks.masking import Mask, secrets_in


class Resolver:
    def __init__(self, work: CompareWork, root: Path) -> None:
        self._work, self._root = work, root
        self._file = Secrets(root, os.environ)
        settings = [text for each in work.connections.values() for text in each.settings.values()]
        self.mask = Mask(secrets_in([repr(work)], os.environ) | self._file.behind(settings))

    def origin(self, role: str, dataset: Dataset, expected: tuple[str, ...] = ()) -> Origin:
        connection = self._work.connections.get(dataset.connection or "")
        kind = connection.type if connection else "parquet" if dataset.format == "parquet" else "csv"
        settings = (
            {key: self._file.reveal(text) for key, text in connection.settings.items()} if connection else {}
        )
        name = dataset.table or dataset.file
        table = name and reveal(fill(name, self._work.values), os.environ)
        where = dataset.where and self.sql(dataset.where, dataset)
        return Origin(role, kind, settings, self._root, table, where, None, dataset.csv, expected)

    def sql(self, text: str, dataset: Dataset) -> str:
        return self._filled(text, dataset, hidden=False)

    def described(self, dataset: Dataset) -> str:
        name = shown(fill(dataset.table or dataset.file or "", self._work.values))
        where = (
            dataset.where and f" where {' '.join(self._filled(dataset.where, dataset, hidden=True).split())}"
        )
        return ": ".join(filter(None, (dataset.connection, name))) + (where or "")

    def _filled(self, text: str, dataset: Dataset, *, hidden: bool) -> str:
        connection = self._work.connections.get(dataset.connection or "")
        dialect = connection.type if connection and connection.type != "paimon" else "duckdb"
        written = {name: self._work.values.get(name, f"${{{name}}}") for name, _ in names_in(text, dialect)}
        values = {name: shown(each) if hidden else reveal(each, os.environ) for name, each in written.items()}
        return fill_sql(text, values, dialect)
