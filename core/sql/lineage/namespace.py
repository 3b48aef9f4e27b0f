"""Gives a table one standard name, however a script writes it.

In the project `shop`, both `orders` and `public.orders` become `shop.orders`.
"""

from dataclasses import dataclass

_DEFAULT_SCHEMAS = ("public", "main", "default", "dbo")


@dataclass(frozen=True, slots=True)
class Namespace:
    """Says how to complete the name of a table. With no project, names stay as written."""

    project: str | None = None
    database: str | None = None  # the name of the database in `database.schema.table`
    search_path: tuple[str, ...] = ()  # the schemas after USE or SET search_path
    current_database: str | None = None  # the database after USE DATABASE, where databases hold schemas

    def qualify(self, name: str) -> str:
        """Return the name that a table gets if it is created now."""
        return self.candidates(name)[0]

    def candidates(self, name: str) -> list[str]:
        """Return the tables that the name may mean, in the order in which the database looks for them."""
        if self.project is None:
            return [name]
        names = [name]
        if self.search_path and "." not in name:
            names = [f"{schema}.{name}" for schema in self.search_path]
        if self.current_database:
            names = [f"{self.current_database}.{each}" if each.count(".") == 1 else each for each in names]
        return list(dict.fromkeys(self._in_project(each, self.project) for each in names))

    def _in_project(self, name: str, project: str) -> str:
        *path, table = name.split(".")
        if path and path[0] == self.database:
            del path[0]
        schemas = path[1:] if path[:1] == [project] else path
        is_default_schema = not schemas or (len(schemas) == 1 and schemas[0] in _DEFAULT_SCHEMAS)
        return ".".join([project, table] if is_default_schema else [*path, table])


def in_schema_of(table: str, name: str) -> str:
    """Return `name` in the schema that `table` is in."""
    schema, dot, _ = table.rpartition(".")
    return f"{schema}{dot}{name}"


def schema_of(table: str) -> str:
    """Return all that stands before the last dot, or an empty string if the name has no schema."""
    return table.rpartition(".")[0]


def bare_name(table: str) -> str:
    """Return the name without its schema."""
    return table.rpartition(".")[2]
