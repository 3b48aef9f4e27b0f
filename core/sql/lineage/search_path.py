"""Follows the statements that change the search path, such as USE and SET search_path.

The search path lists the schemas in which the database looks for a table that is named without a schema.
The patterns here match words in the form that `Phrase` describes.
"""

import re

from dawnline.core.sql.lineage.tables import TableTracker
from dawnline.core.sql.lineage.token_patterns import NAME, Phrase
from dawnline.core.sql.lineage.variables import table_name

# Example: use schema mart
_USE = rf"USE (?:SCHEMA |DATABASE |NAMESPACE )?({NAME}) $"
# Example: set local search_path to
_SET = (
    r"(?:ALTER SESSION )?SET (?:(?P<local>LOCAL) |SESSION )?"
    r"(?:SEARCH_PATH|SCHEMA|CURRENT.SCHEMA) (?:TO |= )?(?=\S)"
)
# Example: select set_config('search_path', 'mart', false)
_SET_CONFIG = r"SELECT (?:PG_CATALOG \. )?SET_CONFIG \( (') , (') , (\S+) \) $"
# Example: reset search_path
_RESET = r"RESET (?:SESSION )?(?:SEARCH_PATH|SCHEMA|ALL) $|DISCARD ALL $"
# Example: rollback, but not `rollback to savepoint s`
_END_OF_TRANSACTION = r"(?:COMMIT|END|ABORT|ROLLBACK) (?!(?:\w+ )?TO )"
# Pipelines keep no tables in these schemas. "$user" is a schema named after the user, which rarely exists.
_IGNORED_SCHEMAS = ("", "$user", "pg_catalog", "pg_temp")


def follow_search_path(statement: Phrase, tables: TableTracker) -> None:
    """Tell `tables` the new search path, if the statement changes it."""
    if found := statement.match(_USE):
        tables.use([statement.name(found)])
    elif found := statement.match(_SET):
        listed = "".join(token.text for token in statement.after(found).tokens)
        tables.use(_schemas(listed), until_commit=bool(found["local"]))
    elif (found := statement.match(_SET_CONFIG)) and statement.name(found, 1) == "search_path":
        tables.use(_schemas(statement.name(found, 2)), until_commit=found[3] == "TRUE")
    elif statement.match(_RESET):
        tables.use([])
    elif statement.match(_END_OF_TRANSACTION):
        tables.end_transaction()


def follow_current_database(statement: Phrase, tables: TableTracker) -> None:
    """Tell `tables` the new database. A USE that names only a database also chooses its schema PUBLIC."""
    if not (found := statement.match(_USE)):
        return
    database, _, schema = statement.name(found).partition(".")
    if schema or not statement.match("USE SCHEMA "):
        tables.use_database(database)
        tables.use([schema or "public"])


def _schemas(listed: str) -> list[str]:
    names = (table_name(re.sub(r'[\s"]', "", name)) for name in listed.split(","))
    return [name for name in names if name not in _IGNORED_SCHEMAS]
