"""What each kind of statement does to tables.

Queries are parsed in full. Definitions are matched by their words, since their options differ in
every system and name no table. A statement that is not known here is refused.
"""

import re
from collections.abc import Callable

from dawnline.core.project.lineage.calls import argument_tables, find_calls, named_tables, quoted_queries
from dawnline.core.project.lineage.dialects import ANY, DIALECTS
from dawnline.core.project.lineage.namespace import Namespace, bare_name
from dawnline.core.project.lineage.parsing import parse
from dawnline.core.project.lineage.phrases import (
    NAME,
    QUERY,
    Phrase,
    is_routine,
    position,
    statements,
    tokenize,
)
from dawnline.core.project.lineage.publishing import ALTER, RELATION, SOURCE, TARGET, TableMoves
from dawnline.core.project.lineage.result import Lineage, UnreadableSqlError, routines_reached
from dawnline.core.project.lineage.routines import read_routine
from dawnline.core.project.lineage.search_path import follow_search_path
from dawnline.core.project.lineage.table_definitions import TableDefinition, gives_no_rows, query_start
from dawnline.core.project.lineage.tables import Tables
from dawnline.core.project.lineage.trees import Access, access_of

_PARSED = rf"{QUERY}|(?:INSERT|REPLACE|UPSERT|UPDATE|DELETE|MERGE) "
_OTHER_OBJECTS = (
    "INDEX|SCHEMA|DATABASE|CATALOG|NAMESPACE|SEQUENCE|TYPE|DOMAIN|EXTENSION|MACRO|SECRET|ROLE|USER|GROUP"
    "|SERVER|TABLESPACE|POLICY|AGGREGATE|OPERATOR|CAST|COLLATION|STATISTICS|PUBLICATION|SUBSCRIPTION"
    "|STAGE|FILE_FORMAT|WAREHOUSE|STREAM|SYNONYM|PACKAGE|RESOURCE|VOLUME|WRAPPER|LANGUAGE|VARIABLE"
    "|TEXT SEARCH|CONVERSION|TRANSFORM|CONNECTOR|ACCESS METHOD"
)
_NO_LINEAGE = (
    r"(?:ABORT|ADD|ADD_\w+|ALTER|ANALY[SZ]E|ATTACH|CHECK|CHECKPOINT|CHECKSUM|CLEAR|CLOSE|CLUSTER|COMMENT|COMMIT"
    r"|COMPUTE|DEALLOCATE|DECLARE|DETACH|DISCARD|DROP|END|EXPORT DATABASE|FETCH|FLUSH|FORCE"
    r"|INSTALL|INVALIDATE|LIST|LISTEN|LOAD|LOCK|LOCK_TABLES|MSCK_REPAIR|MSCK|NOTIFY|OPTIMIZE|PRAGMA|PRINT|PURGE|REFRESH"
    r"|REINDEX|RELEASE|REMOVE|REPAIR|RESET|ROLLBACK|SAVEPOINT|SET|SETPROJECT|START|TRUNCATE"
    r"|UNCACHE|UNLISTEN|UNLOCK|UNLOCK_TABLES|UNSET|UPDATE_STATISTICS|UPDATE EXTENSIONS(?! (?:\S+ ){0,2}SET )"
    r"|CACHE INDEX|CONVERT TO DELTA|GENERATE|HELP|KILL|MOVE|REASSIGN|RELOAD|RENAME USER"
    r"|SECURITY LABEL|UNINSTALL|XA|USE|VACUUM|DELETE (?:JAR|FILE|ARCHIVE)S?(?! FROM )) "
    r"|BEGIN (?:$|(?:WORK|TRAN|TRANSACTION|DEFERRED|IMMEDIATE|EXCLUSIVE|ISOLATION|READ|NAME|DISTRIBUTED"
    r"|(?:NOT )?DEFERRABLE) )"
    rf"|CREATE (?:(?!{RELATION} )\w+ ){{0,4}}?(?:{_OTHER_OBJECTS}) "
)
_CREATE = (
    rf"(?:CREATE|REPLACE(?= TABLE )) (?P<kind>(?:(?!(?:{_OTHER_OBJECTS}) )\S+ ){{0,16}}?)"
    rf"(?P<type>{RELATION}) (?:IF NOT EXISTS )?(?P<name>{NAME}) "
)
_ANOTHER_STATEMENT = (
    r"(?:INSERT (?:INTO|OVERWRITE)|MERGE INTO|DELETE FROM|SELECT|CREATE (?:OR REPLACE )?(?:\w+ )?TABLE"
    rf"|CREATE (?:OR REPLACE )?(?:\w+ )?VIEW|UPDATE {NAME} (?:\w+ ){{0,2}}(?<!NULL )SET(?! NULL| DEFAULT)) "
)
# Some grammar would take each of these for a value or for part of a name, and lose the table.
_STRAY = re.compile(
    r"(?<!\S)(?:FROM|JOIN|INTO|TABLE) (\{ \{|\$ ?[A-Z_\[]|\S*(?:\S \. \S*)?(?: ?\$ [\[\x22]|[；，（）]))"
)
_DEFINING = r"(?:CREATE|ALTER) (?:OR (?:REPLACE|ALTER) )?(?:\w*EDITIONABLE |TEMP\w* |SECURE )?"
# Nothing here can tell where such a body ends, and so what follows it.
_FOREIGN_BODY = rf"{_DEFINING}(?:PACKAGE |PROC |PROCEDURE {NAME} (?:@ |(?:\( [~ ]*\) )?[AI]S (?!')))"
_PROCEDURAL = rf"{_DEFINING}(?:PROCEDURE |TRIGGER |TYPE BODY |FUNCTION .*?(?<!\S)(?:BEGIN|IS) )"
# A script of unknown dialect that Spark's grammar reads is most often one for Hive or MySQL.
_RENAMES_LIKE = {"spark": "hive"}
_NAME_IN_A_STRING = r"(?:TABLE|VIEW|EXISTS) (?P<whole>IDENTIFIER \( (?P<kept>' )\) )"
_Found = re.Match[str]


class Reader:
    """Tells `tables` what each statement does."""

    def __init__(self, tables: Tables, dialect: str, grammars: list[str]) -> None:
        self._tables = tables
        self._dialect = dialect
        self._grammars = grammars
        self._moves = TableMoves(
            tables, dialect if dialect != ANY else _RENAMES_LIKE.get(grammars[0], grammars[0])
        )

    def read(self, statement: Phrase) -> None:
        if self._is_procedural(statement):
            raise statement.refusal("{} is procedural SQL, whose tables cannot be seen here")
        if defined := read_routine(statement, self._lineage_of):
            name, routine = defined
            self._tables.routines[name] = routine
        if defined or is_routine(statement):  # defining one runs none of it
            return None
        if stray := _STRAY.search(statement.shape):
            place = statement[position(stray, stray.start(1)) :]
            raise place.refusal("{} cannot name a table; write a variable as ${{name}}, and use plain signs")
        statement = statement.unwrapped(_NAME_IN_A_STRING)
        follow_search_path(statement, self._tables)
        if self._moves.read(statement):
            return self._subqueries(statement)
        for pattern, handle in _KINDS:
            if found := statement.match(pattern):
                return handle(self, statement, found)
        raise statement.refusal("no statement that can be read begins with {}")

    def _is_procedural(self, statement: Phrase) -> bool:
        if self._dialect == "tsql" and statement.find("(?<!GRANT )EXEC(?:UTE)? (?!ON |TO )"):
            return True  # it needs no semicolon before it
        patterns = [_FOREIGN_BODY] if self._dialect in (*DIALECTS, ANY) else [_FOREIGN_BODY, _PROCEDURAL]
        return any(re.match(pattern, statement.outline) for pattern in patterns)

    def _access(self, query: Phrase) -> Access:
        tree = parse(query, self._grammars)
        called = self._called_tables(query)
        access = access_of(tree, self._dialect, query.line, called.reads)
        access.writes += called.writes
        return access

    def _called_tables(self, query: Phrase) -> Access:
        access = Access()
        routines = self._tables.routines
        for call in find_calls(query):
            self._tables.calls.setdefault(call.function, call.line)
            access.reads += named_tables(call)
            for quoted in quoted_queries(call):
                try:
                    access.reads += self._lineage_of(quoted.tokens[0].text).inputs
                except UnreadableSqlError as error:
                    # The other functions also take strings that are not queries.
                    if call.function == "query" and self._dialect in ("duckdb", ANY):
                        raise UnreadableSqlError(call.line, error.cause) from None
            if call.function in routines:
                access.reads += argument_tables(call, routines[call.function])
            for routine in routines_reached(call.function, routines).values():
                access.reads += routine.reads
                access.writes += routine.writes
        return access

    def _lineage_of(self, text: str) -> Lineage:
        """Read SQL that stands inside a statement, and does not run there. Its names stay as written."""
        tables = Tables(Namespace(), self._dialect)
        tables.routines.update(self._tables.routines)
        reader = Reader(tables, self._dialect, self._grammars)
        for statement in statements(tokenize(text, self._grammars[0]), text):
            reader.read(statement)
        return tables.lineage(())

    def _query(self, query: Phrase, _: _Found | None = None, *, own_name: str | None = None) -> None:
        """A recursive view reads itself under `own_name`."""
        access = self._access(query)
        for name in access.reads:
            if name != own_name:
                self._tables.read(name, _line_of(name, query))
        for name in access.writes:
            self._tables.write(name, _line_of(name, query))
        for name in access.creates:
            self._tables.create(name, _line_of(name, query), has_rows=not gives_no_rows(query))
        for name in access.temporary:
            self._tables.create_temporary(name)

    def _subqueries(self, phrase: Phrase, _: _Found | None = None) -> None:
        """For a part that is no query itself, such as the value in a SET."""
        if another := phrase[1:].find(_ANOTHER_STATEMENT):
            raise phrase[1 + position(another, another.start()) :].refusal("a semicolon is missing before {}")
        at = 0
        while at < len(phrase.words):
            if phrase.words[at] == "(":
                end = phrase.closing(at)
                if phrase[at + 1 : at + 2].match("(?:SELECT|WITH|FROM) "):
                    self._query(phrase[at + 1 : end])
                    at = end
            at += 1

    def _nothing(self, statement: Phrase, _: _Found) -> None:
        if another := statement.find("(?<!^)INSERT (?:INTO|OVERWRITE) "):
            raise statement.part(another).refusal("a semicolon is missing before {}")

    def _not_run(self, statement: Phrase, _: _Found) -> None:
        """The statement holds another one, which does not run here."""

    def _rest(self, statement: Phrase, found: _Found) -> None:
        self.read(statement.after(found))

    def _explain(self, statement: Phrase, found: _Found) -> None:
        if re.search("ANALY[SZ]E (?!FALSE|OFF)", found[0]) and statement.after(found).tokens:
            self._rest(statement, found)  # it really runs

    def _opaque(self, statement: Phrase, found: _Found) -> None:
        # DuckDB has no procedures: its CALL runs a table function.
        if not (self._dialect == "duckdb" and found[0] == "CALL "):
            raise statement.refusal("{} runs code whose tables cannot be seen here")
        self._expression(statement)

    def _assign(self, statement: Phrase, found: _Found) -> None:
        value = statement.after(found)
        if cached := value.match("CACHE ON "):
            value = value.after(cached)
        if value.match(QUERY):
            self._query(value)
        else:
            self._expression(value)

    def _expression(self, phrase: Phrase, _: _Found | None = None) -> None:
        self._subqueries(phrase)
        for name in self._called_tables(phrase).reads:
            self._tables.read(name, phrase.line)

    def _load_temporary(self, statement: Phrase, found: _Found) -> None:
        self._tables.create_temporary(statement.name(found))

    def _copy_result(self, statement: Phrase, found: _Found) -> None:
        rest = statement.after(found)
        self._query(rest[1 : rest.closing(0)])
        self._subqueries(rest[rest.closing(0) :])

    def _create(self, statement: Phrase, found: _Found) -> None:
        definition = TableDefinition(statement, found)
        name = definition.name
        self._subqueries(definition.options)
        if definition.query.tokens:
            self._query(definition.query, own_name=bare_name(name) if definition.is_recursive else None)
        elif definition.lacks_query:
            raise statement.refusal("cannot find the query of {}")
        for model, line in definition.models():
            self._tables.read(model, line)
        if definition.is_temporary:
            self._tables.create_temporary(name)
        elif not definition.is_global_view:
            self._tables.create(name, statement.line, has_rows=definition.has_rows)
            if parent := definition.parent:
                self._tables.add_partition(name, parent)

    def _cache(self, statement: Phrase, found: _Found) -> None:
        rest = statement.after(found)
        if (query := rest[query_start(rest) :]).tokens:
            self._tables.cache(statement.name(found), self._access(query).reads)

    def _transfer(self, statement: Phrase, found: _Found) -> None:
        """The pattern's groups say which table is the `source`, and which the `target`."""
        self._subqueries(statement)
        for group, tell in (("source", self._tables.read), ("target", self._tables.write)):
            if found.groupdict().get(group):
                tell(statement.name(found, group), statement.line)


def _line_of(name: str, query: Phrase) -> int:
    last = name.rpartition(".")[2]
    return next((token.line for token in query.tokens if token.text.lower() == last), query.line)


_CREATE_ANY = r"CREATE (?:OR REPLACE )?(?:\w+ )?"
_KINDS: list[tuple[str, Callable[[Reader, Phrase, _Found], None]]] = [
    (_CREATE, Reader._create),
    (rf"{ALTER}{TARGET} (?:EXCHANGE .*?WITH TABLE|APPEND FROM) {SOURCE} ", Reader._transfer),
    (rf"ALTER (?:\S+ )*?(?P<type>VIEW) (?P<name>{NAME}) (?=(?:\( [^()]*\) )?AS )", Reader._create),
    (rf"REFRESH MATERIALIZED VIEW (?:CONCURRENTLY )?{TARGET} ", Reader._transfer),
    (rf"ALTER MATERIALIZED VIEW {TARGET} REBUILD ", Reader._transfer),
    (r"(?:CALL|DO|EXEC|EXECUTE|SOURCE|IMPORT DATABASE|COPY FROM DATABASE) ", Reader._opaque),
    (rf"COPY INTO {TARGET} ", Reader._transfer),
    (rf"COPY INTO [^(]*?FROM (?:{SOURCE} |\( )", Reader._transfer),
    (rf"COPY (?:BINARY )?{TARGET} (?:\( [^()]*\) )?FROM ", Reader._transfer),
    (rf"COPY (?:BINARY )?{SOURCE} (?:\( [^()]*\) )?TO ", Reader._transfer),
    (rf"(?:COPY|UNLOAD(?: FROM)?) (?=\( (?:{_PARSED}))", Reader._copy_result),
    (rf"(?:UNLOAD FROM|EXPORT TABLE) {SOURCE} ", Reader._transfer),
    (
        rf"(?:LOAD (?:\S+ )*?(?:INTO|OVERWRITE)|IMPORT(?: EXTERNAL)?) TABLE (?!FROM ){TARGET} ",
        Reader._transfer,
    ),
    (rf"LOAD DATA (?:INTO|OVERWRITE) TEMP\w* TABLE ({NAME}) ", Reader._load_temporary),
    (rf"(?:LOAD DATA (?:INTO|OVERWRITE)|BULK INSERT) {TARGET} ", Reader._transfer),
    (rf"CLONE TABLE {SOURCE} (?:\S+ )*?TO {TARGET} ", Reader._transfer),
    (rf"CACHE (?:LAZY )?TABLE ({NAME}) ", Reader._cache),
    (r"@ ?\w+ (?::=|: =) (?=\S)", Reader._assign),
    (r"@ ?\w+ (?:TABLE \( .*\) |\w+ )$", Reader._subqueries),
    (r"SET (?:VAR|VARIABLE|@) ", Reader._expression),
    (r"SET STATEMENT (?:\S+ )+?FOR ", Reader._rest),
    (rf"PREPARE \S+ (?:\( .*?\) )?AS (?={_PARSED})", Reader._not_run),
    (r"EXPLAIN (?:\( (?!SELECT)[^()]*\) |ANALY[SZ]E |VERBOSE |FORMAT = \w+ )*", Reader._explain),
    (rf"(?:BEGIN |DECLARE \S+ (?:\w+ )*?CURSOR (?:\w+ )*?FOR )(?={_PARSED})", Reader._rest),
    (
        rf"(?:SHOW|DESC|DESCRIBE|GRANT|REVOKE|PREPARE|ALTER DEFAULT|{_CREATE_ANY}(?:MACRO|POLICY)) ",
        Reader._nothing,
    ),
    (rf"(?!LOAD DATA )(?:{_NO_LINEAGE})", Reader._subqueries),
    (_PARSED, Reader._query),
]
