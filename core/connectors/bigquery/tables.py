"""Finds tables and their columns through BigQuery's API, which scans nothing and is free."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from google.api_core.exceptions import NotFound
from google.cloud import bigquery

from dawnline.core.connectors.bigquery.dialect import DIALECT
from dawnline.core.connectors.shared.warehouses.session import ColumnTypes
from dawnline.core.interfaces.session import DatabaseError, MissingTableError
from dawnline.core.sql.table_names import find_known_name

_MOST_TABLES_LISTED = 5_000
_NAMES_WHAT_IS_MISSING = re.compile(r"\b(table|dataset) ", re.IGNORECASE)
_SQL_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}


class TableCatalog:
    """Looks up the tables that a user names."""

    def __init__(
        self,
        client: bigquery.Client,
        project: str,
        dataset: str | None,
        ask: Callable[..., Any],
        fields_of_query: Callable[[str], list[bigquery.SchemaField]],
    ) -> None:
        """`ask` calls a method of the client. It and `fields_of_query` raise only DatabaseError."""
        self._client = client
        self._project = project
        self._ask = ask
        self._fields_of_query = fields_of_query
        self.default_dataset = self._dataset_named(dataset) if dataset else None

    def default_location(self) -> str | None:
        """Return the location of the default dataset, or None if it cannot be read."""
        if self.default_dataset:
            with suppress(DatabaseError):
                return self._ask(self._client.get_dataset, self.default_dataset).location or None
        return None

    def find(self, parts: tuple[str, ...]) -> bigquery.Table:
        """Return the table, or raise MissingTableError. A part may hold dots, as in `shop.sales.orders`."""
        path, _, name = ".".join(parts).rpartition(".")
        dataset = self._dataset_named(path) if path else self.default_dataset
        if dataset is None:
            raise DatabaseError(f"write the table as DATASET.{name}, or give the connection a 'dataset'")
        if name.endswith("*"):
            return self._from_query(dataset, name)
        found = self._get(dataset, name) or self._get_in_other_case(dataset, name)
        if found is None:
            raise MissingTableError(f"Not found: Table {dataset.project}:{dataset.dataset_id}.{name}")
        if found.table_type == "VIEW":  # Its stored columns are those of the day when it was created.
            with suppress(DatabaseError):  # Its table may require a filter on the partitions.
                found.schema = self._current_schema(found)
        return found

    def _dataset_named(self, path: str) -> bigquery.DatasetReference:
        """Read `sales`, `shop.sales` or `shop:sales`. A project's name may have a domain: `a.com:shop`."""
        end_of_project = max(path.rfind("."), path.rfind(":"))
        project = path[:end_of_project] if end_of_project > 0 else self._project
        return bigquery.DatasetReference(project, path[end_of_project + 1 :])

    def _current_schema(self, table: bigquery.Table) -> list[bigquery.SchemaField]:
        return self._fields_of_query(f"select * from {DIALECT.quote_name(*full_name(table))}")

    def _get(self, dataset: bigquery.DatasetReference, name: str) -> bigquery.Table | None:
        # No table has such a name, and the client would put it in a URL as it is.
        if set(name) & set("/?#%"):
            return None
        try:
            table: bigquery.Table = self._ask(self._client.get_table, dataset.table(name))
        except DatabaseError as error:
            if not isinstance(error.__cause__, NotFound):
                raise
            if _NAMES_WHAT_IS_MISSING.search(str(error)):
                return None
            return self._from_query(dataset, name)  # The project is missing, or an emulator lacks this call.
        return table

    def _from_query(self, dataset: bigquery.DatasetReference, name: str) -> bigquery.Table:
        """Return a table that has only its name and its columns."""
        table = bigquery.Table(dataset.table(name))
        table.schema = self._current_schema(table)
        return table

    def _get_in_other_case(self, dataset: bigquery.DatasetReference, name: str) -> bigquery.Table | None:
        def list_names(**options: Any) -> list[tuple[str, ...]]:
            tables = self._client.list_tables(dataset, _MOST_TABLES_LISTED, page_size=1000, **options)
            return [(table.table_id,) for table in tables]

        try:
            known = find_known_name((name,), self._ask(list_names))
        except DatabaseError:  # The dataset is missing, or the user may not list it.
            return None
        return self._get(dataset, known[0]) if known else None


def full_name(table: bigquery.Table) -> tuple[str, str, str]:
    return table.project, table.dataset_id, table.table_id


def column_types(fields: Iterable[bigquery.SchemaField]) -> ColumnTypes:
    return [(field.name, _type_of(field)) for field in fields]


def _type_of(field: bigquery.SchemaField) -> str:
    """Return the type as SQL writes it, such as ARRAY<STRUCT<`id` INT64>>."""
    name = _SQL_NAMES.get(field.field_type, field.field_type)
    if name == "STRUCT":
        name += f"<{', '.join(f'`{inner}` {type}' for inner, type in column_types(field.fields))}>"
    elif name in ("NUMERIC", "BIGNUMERIC") and field.precision:
        name += f"({field.precision}, {field.scale or 0})"
    elif name == "TIMESTAMP" and int(field.to_api_repr().get("timestampPrecision") or 6) > 6:
        name += "(12)"
    return f"ARRAY<{name}>" if field.mode == "REPEATED" else name
