"""Says what the contract suite must know about one type of SQL connection.

Each file in `entries/` is named after a type, and sets `ENTRY` to a subclass of `Entry`.
"""

from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from tests.servers.running import free_port

WRONG_SECRET = "Wr0ngWombat"


class EdgeValues(NamedTuple):
    """Values of one column type, which all differ from each other. The suite adds NULL."""

    type: str
    duckdb_type: str
    values: list  # Each is SQL for both systems, or a pair: SQL for this system, and SQL for DuckDB.


class Entry:
    """One instance serves all the cases in a test process. The defaults are standard SQL."""

    driver = ""  # the module whose absence must give the install command
    product = ""  # a regular expression for what `connections --test` says
    marks = ("server",)
    skips = {}  # the name of a test: the reason why it cannot run on this type

    text_type = "varchar"
    booleans = ("true", "false")  # as `result: true` gives them
    edge_values = ()  # of EdgeValues

    string_forms = ("'${v}'",)  # each way to write a string around a parameter
    refused_in_names = ""  # the characters that the system allows in no quoted name
    odd_table = "Big Order's"  # the hardest names that the system allows
    odd_column = "From 100%?"
    # Queries with this system's own quotes and comments, and the one value that each gives.
    tricky_queries = {}
    # Statements that begin like a query, but write to {table}. It has one column, `id`, and one row.
    hidden_writes = ()

    slow_query = ""  # It runs until it is cancelled, and should use little processor time.
    why_no_tag = ""  # Set this if the system cannot show which instance sent a query.
    wrong_login = {"password": WRONG_SECRET}  # These keys replace those of the settings.

    def start(self, request, folder, cleanup):
        """Return the connection's keys, as text. Its default schema must be empty.

        Ask `request.getfixturevalue` only for session fixtures. `cleanup` is an ExitStack.
        """
        raise NotImplementedError

    def running_tags(self):
        """Ask the server, without the connector. Return the tag of each `slow_query` that it is running."""
        raise NotImplementedError

    def tag_for(self, instance):
        """Return what the tag of this instance's queries holds, if the system restricts its characters."""
        return instance

    def unreachable(self):
        """Return the keys to replace so that the connection leads to a closed port on loopback."""
        return {"port": str(free_port())}

    def date(self, text):
        return f"date '{text}'"

    def create_table(self, system, table, columns, rows, partition=None):
        """`table` and the keys of `columns` are SQL, and so are the values in `rows`.

        `partition` names the last column, which a system with partitions should use as their key.
        """
        declared = ", ".join(f"{name} {type}" for name, type in columns.items())
        system.run(f"create table {table} ({declared})", f"insert into {table} values {values_sql(rows)}")


def values_sql(rows):
    return ", ".join(f"({', '.join(row)})" for row in rows)


def all_entries():
    files = sorted(Path(__file__).with_name("entries").glob("*.py"))
    return {file.stem: import_module(f"{__package__}.entries.{file.stem}").ENTRY for file in files}
