"""Runs checks on Apache Paimon tables, and finds those tables for comparisons.

The tables are in a warehouse folder, or behind a REST catalog such as Alibaba Cloud's DLF.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from pypaimon import CatalogFactory
from pypaimon.api.rest_exception import NoSuchResourceException, RESTException
from pypaimon.catalog.catalog_exception import CatalogException, TableNotExistException
from pypaimon.common.identifier import Identifier

from dawnline.core.common.wording import count
from dawnline.core.connectors.paimon.catalog_options import catalog_options
from dawnline.core.connectors.paimon.connector import PaimonSettings
from dawnline.core.connectors.shared.file_probes import digest
from dawnline.core.connectors.shared.partitions import (
    parse_timestamp,
    result_for_missing_table,
    result_for_partitions,
    wanted_values,
)
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget
from dawnline.core.sql.table_names import name_parts

_EPOCH = date(1970, 1, 1)


class PaimonCatalog:
    """Finds the tables of one Paimon catalog."""

    def __init__(self, settings: PaimonSettings, root: Path, seconds: float) -> None:
        options = catalog_options(settings, root, seconds)
        self._database = settings.database
        self._is_rest = "uri" in options
        with _as_probe_error():
            self._catalog = CatalogFactory.create(options)
            if not (self._is_rest or self._catalog.file_io.exists(options["warehouse"])):
                raise ProbeError(f"the warehouse {options['warehouse']} does not exist")

    def table(self, written: str) -> Any:
        """Return pypaimon's table for a name as the user wrote it. Raise ProbeError if it does not exist."""
        name = self._identifier(written)
        with _as_probe_error():
            if self._schema(name) is None:
                self._catalog.get_database(name.get_database_name())  # This raises for a missing database.
                raise ProbeError(f"the table {written} does not exist")
            return self._catalog.get_table(name)

    def close(self) -> None:
        if self._is_rest:
            self._catalog.rest_api.client.session.close()

    def _identifier(self, written: str) -> Identifier:
        parts = name_parts(written)
        database = parts[0] if len(parts) == 2 else self._database
        if database is None or len(parts) > 2 or "/" in "".join(parts):
            raise ProbeError(f"write the table as database.table, not {written}")
        return Identifier.create(database, parts[-1])

    def _schema(self, table: Identifier) -> Any:
        """Return the table's schema, or None if the table does not exist.

        The catalog's own `get_table` would report any 404, even a proxy's, as a missing table.
        """
        try:
            if self._is_rest:
                return self._catalog.rest_api.get_table(table).schema
            return self._catalog.get_table_schema(table)
        except TableNotExistException:
            return None
        except NoSuchResourceException as error:
            if str(error.resource_type).upper() != "TABLE":
                raise
            return None


class PaimonProber(PaimonCatalog):
    """Probes the partitions of a catalog's tables."""

    def probe(self, target: ProbeTarget) -> ProbeResult:
        table = self._identifier(target.table or "")
        with _as_probe_error():
            if (schema := self._schema(table)) is None:
                # This raises if the database is missing. That is a wrong name, so waiting would not help.
                self._catalog.get_database(table.get_database_name())
                return result_for_missing_table(target)
            types = {field.name: str(field.type) for field in schema.fields}
            key_types = {key: types[key] for key in schema.partition_keys or ()}
            wanted = wanted_values(target, key_types)
            found = [
                partition
                for partition in self._partitions(table)
                if all(_is_same_value(partition.spec.get(key), wanted[key], key_types[key]) for key in wanted)
            ]
        versions = [
            (
                sorted(each.spec.items()),
                each.record_count,
                each.file_count,
                each.file_size_in_bytes,
                each.last_file_creation_time,
            )
            for each in found
        ]
        records = sum(each.record_count for each in found)
        has_all_keys = len(wanted) == len(key_types)
        extra_detail = f", with {count(records, 'record')}"
        return result_for_partitions(len(found), has_all_keys, extra_detail, digest(versions))

    def test(self) -> str:
        with _as_probe_error():
            if self._database:
                self._catalog.get_database(self._database)
            databases = len(self._catalog.list_databases())
        return f"a Paimon catalog with {count(databases, 'database')}"

    def _partitions(self, table: Identifier) -> Iterator[Any]:
        token = None
        while True:
            page = self._catalog.list_partitions_paged(table, page_token=token)
            yield from page.elements
            token = page.next_page_token
            if not token:
                return


def open_prober(settings: PaimonSettings, root: Path, seconds: float) -> PaimonProber:
    return PaimonProber(settings, root, seconds)


def _is_same_value(stored: str | None, wanted: str, key_type: str) -> bool:
    if stored is None:
        return False
    if key_type.startswith("DATE") and stored.isdigit():  # Java's writers store a date as days since 1970.
        return str(_EPOCH + timedelta(days=int(stored))) == wanted
    if key_type.startswith("TIMESTAMP") and (moment := parse_timestamp(wanted)):
        return parse_timestamp(stored) == moment
    return stored == wanted or (key_type.startswith("BOOLEAN") and stored.lower() == wanted.lower())


@contextmanager
def _as_probe_error() -> Iterator[None]:
    try:
        yield
    except (RESTException, CatalogException, RuntimeError, ValueError, OSError) as error:
        # The library's own message is often no more than "rest exception".
        cause = f": {error.__cause__}" if error.__cause__ else ""
        raise ProbeError(f"{error}{cause}".removeprefix("rest exception: ")) from error
