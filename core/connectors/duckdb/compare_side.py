"""Reads a table in a DuckDB file as a side of a comparison."""

import threading
from pathlib import Path

from dawnline.core.common.names import unknown_name_message
from dawnline.core.connectors.duckdb.connector import CONNECTOR
from dawnline.core.connectors.shared.database_files import existing_file
from dawnline.core.interfaces.session import BusyError
from dawnline.core.sql.table_names import name_parts
from dawnline.core.tasks.compare.columns import ColumnKind, CompareError, TableColumn, literal, quoted
from dawnline.core.tasks.compare.sides.local import LocalSide

_attach_lock = threading.Lock()  # Source and target are opened at the same time, and may name the same file.


class DuckDbSide(LocalSide):
    """A table or a view in a DuckDB file. The comparison's scratch database attaches the file to read it."""

    _table = ""
    _is_view = False

    def open(self) -> None:
        file = existing_file(CONNECTOR.parse_settings(self.origin.settings).path, self.origin.root)
        database = self._attach(file.resolve())
        self.scratch.run(f"use {quoted(database)}", self.connection)
        if self.origin.table is None:
            return
        wanted_parts = [part.lower() for part in name_parts(self.origin.table)]
        tables = self.scratch.run(
            f"""select table_schema, table_name, table_type = 'VIEW' from information_schema.tables
            where table_catalog = {literal(database)}"""
        )
        file_stem = file.stem.lower()
        for schema, name, is_view in tables:
            # In shop.duckdb, the user may write main.orders, shop.main.orders, orders or shop.orders.
            prefixes = [[schema], [file_stem, schema]]
            if schema == "main":
                prefixes += [[], [file_stem]]
            accepted_names = [[part.lower() for part in (*prefix, name)] for prefix in prefixes]
            if wanted_parts in accepted_names:
                self._table = quoted(database, schema, name)
                self._is_view = is_view
                self.columns = self.described(self._table)
                return
        names = [name if schema == "main" else f"{schema}.{name}" for schema, name, _ in tables]
        raise CompareError(unknown_name_message("table", self.origin.table, names))

    def relation(self) -> str:
        return self._table

    def row_position(self) -> str | None:
        return "rowid"

    def as_exported(self, column: TableColumn) -> TableColumn | None:
        is_exported_as_text = column.kind is ColumnKind.NESTED or column.declared == "VARIANT"
        return column.as_exported_text() if is_exported_as_text else None

    def must_copy_rows(self) -> bool:
        return self._is_view or super().must_copy_rows()

    def _attach(self, file: Path) -> str:
        """Attach the file to the scratch database, and return the name that it has there.

        shop.duckdb is attached as `shop` if that name is free, because views in the file may refer to it.
        """
        with _attach_lock:
            attached = dict(self.scratch.run("select lower(database_name), path from duckdb_databases()"))
            for name, path in attached.items():
                if path == str(file):
                    return str(name)
            name = file.stem.lower()
            if name in (*attached, "main"):
                name += f"_{self.role}"
            try:
                self.scratch.run(f"attach {literal(str(file))} as {quoted(name)} (type duckdb, read_only)")
            except CompareError as error:
                if "Conflicting lock is held" in str(error):  # DuckDB has no error code for this.
                    raise BusyError(str(error).partition(". See also")[0]) from error
                raise
        return name


SIDE = DuckDbSide
