"""Remembers the lineage of a project's scripts, so that only new and edited scripts are parsed.

An entry's key is a hash of everything that `read_lineage` is given. The entry holds only names and line
numbers. A mistake is never stored, because its message quotes the SQL.
"""

import hashlib
import json
import sys
import time
from collections.abc import Mapping
from dataclasses import astuple, replace
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dawnline.core.common.cache_folder import CacheFile
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql import IMPORTED_AT
from dawnline.core.sql.lineage.namespace import Namespace
from dawnline.core.sql.lineage.result import Lineage, Routine

_CORE = Path(__file__).parents[2]
_SOURCES = (
    "sql/**/*.py",
    "common/*.py",
    "interfaces/sql_dialect.py",
    "connectors/*/dialect.py",
    "connectors/*/lineage.py",
)
# Entries that this command did not use may be those of another environment or branch. The file keeps this
# many of them for each entry that was used.
_UNUSED_FOR_EACH_USED = 4


class LineageCache:
    """Gives the lineage of scripts. Call `save` after the last one."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._used: dict[str, str] = {}  # Each entry stays JSON text, so an unused one costs little.
        self._has_new_entries = False

    def read(
        self, text: str, dialect: SqlDialect, namespace: Namespace, values: Mapping[str, str]
    ) -> Lineage:
        """Do the same as `read_lineage`."""
        arguments = (_describe(dialect), namespace.project, namespace.database, namespace.search_path, values)
        key = hashlib.sha256(f"{arguments!r}\n{text}".encode(errors="surrogatepass")).hexdigest()
        if entry := self._used.get(key) or self._stored.get(key):
            self._used[key] = entry
            return _from_json(entry)
        from dawnline.core.sql.lineage.script import read_lineage

        lineage = read_lineage(text, dialect, namespace, values)
        if _is_built_in(dialect):
            self._used[key] = _to_json(lineage)
            self._has_new_entries = True
        return lineage

    def save(self) -> None:
        if not self._has_new_entries or not self._file or _has_code_changed():
            return
        unused = [(key, entry) for key, entry in self._stored.items() if key not in self._used]
        entries = [*self._used.items(), *unused[: _UNUSED_FOR_EACH_USED * len(self._used)]]
        self._file.write("\n".join(f"{key} {entry}" for key, entry in entries).encode())

    @cached_property
    def _file(self) -> CacheFile | None:
        try:
            return CacheFile("lineage", self._root, _code_version())
        except OSError:
            return None

    @cached_property
    def _stored(self) -> dict[str, str]:
        content = self._file.read() if self._file else None
        lines = content.decode().splitlines() if content else []
        return dict(line.split(" ", 1) for line in lines)


@cache
def _describe(dialect: SqlDialect) -> str:
    """Return a text that differs for each dialect, and is the same in each process."""
    return hashlib.sha256(repr(replace(dialect, is_complete=None)).encode()).hexdigest()


def _is_built_in(dialect: SqlDialect) -> bool:
    """Return False if the dialect has code from another package, whose version is not known here."""
    grammar_module, is_subclass, _ = dialect.lineage.grammar.partition(":")
    modules = [grammar_module] if is_subclass else []
    if dialect.lineage.rewriter:
        modules.append(dialect.lineage.rewriter)
    if dialect.is_complete:
        modules.append(dialect.is_complete.__module__)
    return all(module.startswith("dawnline.core.") for module in modules)


def _code_files() -> list[Path]:
    """Return our sources that lineage depends on, and the file with sqlglot's version."""
    files = sorted(file for pattern in _SOURCES for file in _CORE.glob(pattern))
    sqlglot = find_spec("sqlglot")  # Importing it would take much longer.
    if sqlglot is None or sqlglot.origin is None:
        raise FileNotFoundError("sqlglot")
    return [*files, Path(sqlglot.origin).with_name("_version.py")]


def _code_version() -> str:
    digest = hashlib.sha256(sys.version.encode())
    for file in _code_files():
        digest.update(file.read_bytes())
    return digest.hexdigest()


def _has_code_changed() -> bool:
    """Return whether an upgrade came after this process began, so that it may still run the old code."""
    try:
        return any(IMPORTED_AT <= file.stat().st_ctime <= time.time() for file in _code_files())
    except OSError:
        return True


def _to_json(lineage: Lineage) -> str:
    fields: dict[str, Any] = {name: getattr(lineage, name) for name in Lineage.__slots__}
    fields["renamed_schemas"] = list(lineage.renamed_schemas.items())
    fields["routines"] = {name: astuple(routine) for name, routine in lineage.routines.items()}
    return json.dumps({name: value for name, value in fields.items() if value}, default=sorted)


def _from_json(text: str) -> Lineage:
    field = json.loads(text).get
    return Lineage(
        inputs=field("inputs", {}),
        outputs=field("outputs", {}),
        own=frozenset(field("own", ())),
        moved=frozenset(field("moved", ())),
        defined=frozenset(field("defined", ())),
        defined_and_read=frozenset(field("defined_and_read", ())),
        published=frozenset(field("published", ())),
        swapped=frozenset(field("swapped", ())),
        other_names={name: tuple(others) for name, others in field("other_names", {}).items()},
        renamed_schemas={(old, new): line for (old, new), line in field("renamed_schemas", ())},
        partition_parents=field("partition_parents", {}),
        routines={name: _routine(values) for name, values in field("routines", {}).items()},
        calls=field("calls", {}),
        overridden=frozenset(field("overridden", ())),
    )


def _routine(values: list[Any]) -> Routine:
    fields: list[Any] = [tuple(value) if isinstance(value, list) else value for value in values]
    return Routine(*fields)
