"""Tables in DuckDB files, which the workbench attaches."""

import threading

from dawnline.core.connections.database import BusyError
from dawnline.core.connections.table_names import name_parts
from dawnline.core.connections.table_probes import existing_file
from dawnline.core.project.names import unknown
from dawnline.core.tasks.compare.columns import Column, CompareError, Kind, literal, quoted
from dawnline.core.tasks.compare.sides.local import LocalSide

_attaching = threading.Lock()


class DuckDbSide(LocalSide):
    _table = ""
    _is_view = False

    def open(self) -> None:
        database = self._attach()
        self.workbench.run(f"use {quoted(database)}", self.connection)
        if self.origin.table is None:
            return
        wanted = [part.lower() for part in name_parts(self.origin.table)]
        known = self.workbench.run(
            f"""select table_schema, table_name, table_type = 'VIEW' from information_schema.tables
            where table_catalog = {literal(database)}"""
        )
        stem = existing_file(self.origin.settings["path"], self.origin.root).stem.lower()
        for schema, name, is_view in known:
            spellings = [[schema], [stem, schema], *([[], [stem]] if schema == "main" else [])]
            if wanted in [[part.lower() for part in (*each, name)] for each in spellings]:
                self._table, self._is_view = quoted(database, schema, name), is_view
                self.columns = self.described(self._table)
                return
        names = [name if schema == "main" else f"{schema}.{name}" for schema, name, _ in known]
        raise CompareError(unknown("table", self.origin.table, names))

    def relation(self) -> str:
        return self._table

    def as_exported(self, column: Column) -> Column | None:
        is_special = column.kind is Kind.NESTED or column.declared == "VARIANT"
        return column.as_exported_text() if is_special else None

    def is_read_once(self) -> bool:
        return self._is_view or super().is_read_once()

    def _attach(self) -> str:
        """Under the name that its views may use, unless the other side has it."""
        file = existing_file(self.origin.settings["path"], self.origin.root).resolve()
        with _attaching:
            attached = dict(self.workbench.run("select lower(database_name), path from duckdb_databases()"))
            for name, path in attached.items():
                if path == str(file):
                    return str(name)
            name = file.stem.lower() + f"_{self.role}" * (file.stem.lower() in (*attached, "main"))
            try:
                self.workbench.run(f"attach {literal(str(file))} as {quoted(name)} (type duckdb, read_only)")
            except CompareError as error:
                if "Conflicting lock is held" in str(error):
                    raise BusyError(str(error).partition(". See also")[0]) from error
                raise
        return name


SIDE = DuckDbSide
