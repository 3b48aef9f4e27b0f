"""Decides what each kind of statement does to tables.

Queries are parsed in full. Other statements are matched by their words, because their options differ in
every database and name no table, and sqlglot cannot parse many of them. An unknown statement is refused.
The patterns here match words in the form that `Phrase` describes.
"""

import re
from collections.abc import Callable

from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.lineage.calls import argument_tables, find_calls, named_tables, quoted_queries
from dawnline.core.sql.lineage.namespace import Namespace, bare_name
from dawnline.core.sql.lineage.parsed_tables import TableAccess, find_access
from dawnline.core.sql.lineage.parsing import parse
from dawnline.core.sql.lineage.publishing import ALTER, RELATION, SOURCE, TARGET, TableMoves
from dawnline.core.sql.lineage.result import Lineage, UnreadableSqlError, routines_reached
from dawnline.core.sql.lineage.routines import read_routine
from dawnline.core.sql.lineage.search_path import follow_current_database, follow_search_path
from dawnline.core.sql.lineage.table_definitions import TableDefinition, gives_no_rows, query_start
from dawnline.core.sql.lineage.tables import TableTracker
from dawnline.core.sql.lineage.token_patterns import (
    NAME,
    QUERY,
    Phrase,
    is_routine,
    statements,
    word_index,
)
from dawnline.core.sql.lineage.tokenizing import tokenize

# This matches the start of the statements that sqlglot parses.
_PARSED = rf"{QUERY}|(?:INSERT|REPLACE|UPSERT|UPDATE|DELETE|MERGE) "
# These are the things that CREATE can make, other than tables, views and routines.
_OTHER_OBJECTS = (
    "INDEX|SCHEMA|DATABASE|CATALOG|NAMESPACE|SEQUENCE|TYPE|DOMAIN|EXTENSION|MACRO|SECRET|ROLE|USER|GROUP"
    "|SERVER|TABLESPACE|POLICY|AGGREGATE|OPERATOR|CAST|COLLATION|STATISTICS|PUBLICATION|SUBSCRIPTION"
    "|STAGE|FILE_FORMAT|WAREHOUSE|STREAM|SYNONYM|PACKAGE|RESOURCE|VOLUME|WRAPPER|LANGUAGE|VARIABLE"
    "|TEXT SEARCH|CONVERSION|TRANSFORM|CONNECTOR|ACCESS METHOD|DICTIONARY"
)
# These statements use no table, except in a subquery. Example: create unique index
_NO_LINEAGE = (
    r"(?:ABORT|ADD|ADD_\w+|ALTER|ANALY[SZ]E|ATTACH|CHECK|CHECKPOINT|CHECKSUM|CLEAR|CLOSE|CLUSTER|COMMENT|COMMIT"
    r"|COMPUTE|DEALLOCATE|DECLARE|DETACH|DISCARD|DROP|END|EXPORT DATABASE|FETCH|FLUSH|FORCE"
    r"|INSTALL|INVALIDATE|LIST|LISTEN|LOAD|LOCK|LOCK_TABLES|MSCK_REPAIR|MSCK|NOTIFY|OPTIMIZE|PRAGMA|PRINT|PURGE|REFRESH"
    r"|REINDEX|RELEASE|REMOVE|REPAIR|RESET|ROLLBACK|SAVEPOINT|SET|SETPROJECT|START|TRUNCATE"
    r"|UNCACHE|UNLISTEN|UNLOCK|UNLOCK_TABLES|UNSET|UPDATE_STATISTICS|UPDATE EXTENSIONS(?! (?:\S+ ){0,2}SET )"
    r"|CACHE INDEX|CONVERT TO DELTA|GENERATE|HELP|KILL|MOVE|REASSIGN|RELOAD|RENAME USER"
    r"|BACKUP|EXISTS|SYSTEM"
    r"|SECURITY LABEL|UNINSTALL|XA|USE|VACUUM|DELETE (?:JAR|FILE|ARCHIVE)S?(?! FROM )) "
    r"|PUT (?:FILE|')|GET (?:@|')"
    r"|BEGIN (?:$|(?:WORK|TRAN|TRANSACTION|DEFERRED|IMMEDIATE|EXCLUSIVE|ISOLATION|READ|NAME|DISTRIBUTED"
    r"|(?:NOT )?DEFERRABLE) )"
    rf"|CREATE (?:(?!{RELATION} )\w+ ){{0,4}}?(?:{_OTHER_OBJECTS}) "
)
# Example: create or replace temp view if not exists s.v
_CREATE = (
    rf"(?:CREATE|REPLACE(?= TABLE )) (?P<kind>(?:(?!(?:{_OTHER_OBJECTS}) )\S+ ){{0,16}}?)"
    rf"(?P<type>{RELATION}) (?:IF NOT EXISTS )?(?P<name>{NAME}) "
)
# In the middle of a statement, these words show that a semicolon is missing. Example: insert into
_ANOTHER_STATEMENT = (
    r"(?:INSERT (?:INTO|OVERWRITE)|MERGE INTO|DELETE FROM|SELECT|CREATE (?:OR REPLACE )?(?:\w+ )?TABLE"
    rf"|CREATE (?:OR REPLACE )?(?:\w+ )?VIEW|UPDATE {NAME} (?:\w+ ){{0,2}}(?<!NULL )SET(?! NULL| DEFAULT)) "
)
# These are not valid table names. Some grammars would accept them without an error, and miss the table.
# Examples: from {{ a }}, from $db.a, from a_$[yyyymmdd]
_INVALID_NAME = re.compile(
    r"(?<!\S)(?:FROM|JOIN|INTO|TABLE) (\{ \{|\$ ?[A-Z_\[]|\S*(?:\S \. \S*)?(?: ?\$ [\[\x22]|[；，（）]))"
)
# Example: create or alter
_DEFINING = r"(?:CREATE|ALTER) (?:OR (?:REPLACE|ALTER) )?(?:\w*EDITIONABLE |TEMP\w* |SECURE )?"
# This matches a routine whose body has no clear end, so that the statements after it cannot be found.
# Example: create procedure p as insert ...
_BODY_WITHOUT_END = rf"{_DEFINING}(?:PACKAGE |PROC |PROCEDURE {NAME} (?:@ |(?:\( [~ ]*\) )?[AI]S (?!')))"
# Example: create function f() ... begin
_PROCEDURAL = rf"{_DEFINING}(?:PROCEDURE |TRIGGER |TYPE BODY |FUNCTION .*?(?<!\S)(?:BEGIN|IS) )"
# Example: create table identifier('s.t')
_NAME_IN_A_STRING = r"(?:TABLE|VIEW|EXISTS|INTO|OVERWRITE) (?P<whole>IDENTIFIER \( (?P<kept>' )\) )"
_Match = re.Match[str]


class StatementReader:
    """Tells a `TableTracker` what each statement does."""

    def __init__(self, tables: TableTracker, dialect: SqlDialect) -> None:
        self._tables = tables
        self._dialect = dialect
        self._rules = dialect.lineage
        self._moves = TableMoves(tables, dialect)

    def read(self, statement: Phrase) -> None:
        """Record the tables of the statement, or raise UnreadableSqlError."""
        if self._is_procedural(statement):
            raise statement.error("{} is procedural SQL, whose tables cannot be seen here")
        if defined := read_routine(statement, self._read_nested_sql):
            name, routine = defined
            self._tables.routines[name] = routine
        if defined or is_routine(statement):  # Defining a routine runs none of it.
            return
        if invalid := _INVALID_NAME.search(statement.all_words):
            place = statement[word_index(invalid, invalid.start(1)) :]
            raise place.error(
                "{} cannot name a table; write a variable as ${{name}}, and use ASCII punctuation"
            )
        statement = statement.unwrapped(_NAME_IN_A_STRING)
        follow_search_path(statement, self._tables)
        if self._rules.has_current_database:
            follow_current_database(statement, self._tables)
        if self._moves.read(statement):
            self._read_subqueries(statement)
            return
        for pattern, handle in _HANDLERS:
            if found := statement.match(pattern):
                handle(self, statement, found)
                return
        raise statement.error("no statement that can be read begins with {}")

    def _is_procedural(self, statement: Phrase) -> bool:
        if self._rules.has_batches and statement.find("(?<!GRANT )EXEC(?:UTE)? (?!ON |TO )"):
            return True  # EXEC needs no semicolon before it.
        patterns = [_BODY_WITHOUT_END] if self._rules.skips_routines else [_BODY_WITHOUT_END, _PROCEDURAL]
        return any(re.match(pattern, statement.outer_words) for pattern in patterns)

    def _query_tables(self, query: Phrase) -> TableAccess:
        tree = parse(query, self._dialect)
        called = self._called_tables(query)
        access = find_access(tree, self._rules, query.line, called.reads)
        access.writes += called.writes
        return access

    def _called_tables(self, query: Phrase) -> TableAccess:
        """Return the tables that the query uses through the functions and macros that it calls."""
        access = TableAccess()
        routines = self._tables.routines
        for call in find_calls(query):
            self._tables.calls.setdefault(call.function, call.line)
            access.reads += named_tables(call)
            for quoted in quoted_queries(call):
                try:
                    access.reads += self._read_nested_sql(quoted.tokens[0].text).inputs
                except UnreadableSqlError as error:
                    # Only `query` always takes SQL. `crosstab` and the others may take other strings too.
                    if call.function == "query" and self._rules.runs_query_function:
                        raise UnreadableSqlError(call.line, error.cause) from None
            if call.function in routines:
                access.reads += argument_tables(call, routines[call.function])
            for routine in routines_reached(call.function, routines).values():
                access.reads += routine.reads
                access.writes += routine.writes
        return access

    def _read_nested_sql(self, text: str) -> Lineage:
        """Return the lineage of SQL in a string or a routine's body. Its table names stay as written."""
        tables = TableTracker(Namespace(), self._dialect)
        tables.routines.update(self._tables.routines)
        reader = StatementReader(tables, self._dialect)
        for statement in statements(tokenize(text, self._dialect), text):
            reader.read(statement)
        return tables.lineage(())

    def _read_query(self, query: Phrase, _: _Match | None = None, *, own_name: str | None = None) -> None:
        """Record the tables of a query. A recursive view reads itself under `own_name`, which is left out."""
        access = self._query_tables(query)
        for name in access.reads:
            if name != own_name:
                self._tables.read(name, _line_of(name, query))
        for name in access.writes:
            self._tables.write(name, _line_of(name, query))
        for name in access.creates:
            self._tables.create(name, _line_of(name, query), has_rows=not gives_no_rows(query))
        for name in access.temporary:
            self._tables.create_temporary(name)

    def _read_subqueries(self, phrase: Phrase, _: _Match | None = None) -> None:
        """Record the subqueries in a part that is not a query itself, such as the value in a SET."""
        if another := phrase[1:].find(_ANOTHER_STATEMENT):
            raise phrase[1 + word_index(another, another.start()) :].error("a semicolon is missing before {}")
        index = 0
        while index < len(phrase.words):
            if phrase.words[index] == "(":
                end = phrase.closing(index)
                if phrase[index + 1 : index + 2].match("(?:SELECT|WITH|FROM) "):
                    self._read_query(phrase[index + 1 : end])
                    index = end
            index += 1

    def _check_no_insert_follows(self, statement: Phrase, _: _Match) -> None:
        """Record nothing for GRANT, SHOW and the like, but refuse one that runs into an INSERT."""
        if another := statement.find("(?<!^)INSERT (?:INTO|OVERWRITE) "):
            raise statement.part(another).error("a semicolon is missing before {}")

    def _skip(self, statement: Phrase, _: _Match) -> None:
        """Record nothing, because the statement inside this one does not run here."""

    def _read_inner_statement(self, statement: Phrase, found: _Match) -> None:
        self.read(statement.after(found))

    def _read_explain(self, statement: Phrase, found: _Match) -> None:
        if re.search("ANALY[SZ]E (?!FALSE|OFF)", found[0]) and statement.after(found).tokens:
            self._read_inner_statement(statement, found)  # EXPLAIN ANALYZE runs the statement.

    def _read_call(self, statement: Phrase, found: _Match) -> None:
        """Refuse a call of a procedure. In a dialect where CALL runs a table function, read its arguments."""
        if any(statement.match(f"CALL {name} ") for name in self._rules.tableless_procedures):
            return
        if not (self._rules.calls_table_functions and found[0] == "CALL "):
            raise statement.error("{} runs code whose tables cannot be seen here")
        self._read_expression(statement)

    def _read_assignment(self, statement: Phrase, found: _Match) -> None:
        value = statement.after(found)
        if cached := value.match("CACHE ON "):
            value = value.after(cached)
        if value.match(QUERY):
            self._read_query(value)
        else:
            self._read_expression(value)

    def _read_expression(self, phrase: Phrase, _: _Match | None = None) -> None:
        self._read_subqueries(phrase)
        for name in self._called_tables(phrase).reads:
            self._tables.read(name, phrase.line)

    def _read_temporary_load(self, statement: Phrase, found: _Match) -> None:
        self._tables.create_temporary(statement.name(found))

    def _read_export(self, statement: Phrase, found: _Match) -> None:
        rest = statement.after(found)
        self._read_query(rest[1 : rest.closing(0)])
        self._read_subqueries(rest[rest.closing(0) :])

    def _read_definition(self, statement: Phrase, found: _Match) -> None:
        definition = TableDefinition(statement, found)
        name = definition.name
        self._read_subqueries(definition.options)
        if definition.query.tokens:
            self._read_query(definition.query, own_name=bare_name(name) if definition.is_recursive else None)
        elif definition.lacks_query:
            raise statement.error("cannot find the query of {}")
        for copied, line in definition.copied_tables():
            self._tables.read(copied, line)
        if definition.is_temporary:
            self._tables.create_temporary(name)
        elif not definition.is_global_view:
            self._tables.create(name, statement.line, has_rows=definition.has_rows)
            if parent := definition.parent:
                self._tables.add_partition(name, parent)

    def _read_cache(self, statement: Phrase, found: _Match) -> None:
        rest = statement.after(found)
        query = rest[query_start(rest) :]
        if query.tokens:
            self._tables.cache(statement.name(found), self._query_tables(query).reads)

    def _read_transfer(self, statement: Phrase, found: _Match) -> None:
        """Record a read of the pattern's group `source`, and a write of its group `target`."""
        self._read_subqueries(statement)
        for group, record in (("source", self._tables.read), ("target", self._tables.write)):
            if found.groupdict().get(group):
                record(statement.name(found, group), statement.line)


def _line_of(name: str, query: Phrase) -> int:
    """Return the line on which the query first names the table, or else the query's first line."""
    table = bare_name(name)
    return next((token.line for token in query.tokens if token.text.lower() == table), query.line)


_CREATE_ANY = r"CREATE (?:OR REPLACE )?(?:\w+ )?"
# The first pattern that matches counts. Each comment gives an example.
_HANDLERS: list[tuple[str, Callable[[StatementReader, Phrase, _Match], None]]] = [
    # create table t ...
    (_CREATE, StatementReader._read_definition),
    # alter table t exchange partition (d = 1) with table s
    (rf"{ALTER}{TARGET} (?:EXCHANGE .*?WITH TABLE|APPEND FROM) {SOURCE} ", StatementReader._read_transfer),
    # alter table t update x = 1 where ...
    (rf"{ALTER}{TARGET} (?:ON CLUSTER \S+ )?UPDATE {NAME} = ", StatementReader._read_transfer),
    # alter view v as ...
    (
        rf"ALTER (?:\S+ )*?(?P<type>VIEW) (?P<name>{NAME}) (?=(?:\( [^()]*\) )?AS )",
        StatementReader._read_definition,
    ),
    # alter table v modify query select ...
    (rf"{ALTER}{NAME} (?:ON CLUSTER \S+ )?MODIFY QUERY ", StatementReader._read_inner_statement),
    # refresh materialized view v
    (rf"REFRESH MATERIALIZED VIEW (?:CONCURRENTLY )?{TARGET} ", StatementReader._read_transfer),
    # alter materialized view v rebuild
    (rf"ALTER MATERIALIZED VIEW {TARGET} REBUILD ", StatementReader._read_transfer),
    # call p()
    (r"(?:CALL|DO|EXEC|EXECUTE|SOURCE|IMPORT DATABASE|COPY FROM DATABASE) ", StatementReader._read_call),
    # copy into t from @stage
    (rf"COPY INTO {TARGET} ", StatementReader._read_transfer),
    # copy into @stage from t
    (rf"COPY INTO [^(]*?FROM (?:{SOURCE} |\( )", StatementReader._read_transfer),
    # copy t (a, b) from 'x.csv'
    (rf"COPY (?:BINARY )?{TARGET} (?:\( [^()]*\) )?FROM ", StatementReader._read_transfer),
    # copy t to 'x.csv'
    (rf"COPY (?:BINARY )?{SOURCE} (?:\( [^()]*\) )?TO ", StatementReader._read_transfer),
    # copy (select ...) to 'x.csv'
    (rf"(?:COPY|UNLOAD(?: FROM)?) (?=\( (?:{_PARSED}))", StatementReader._read_export),
    # export table t to '/x'
    (rf"(?:UNLOAD FROM|EXPORT TABLE) {SOURCE} ", StatementReader._read_transfer),
    # load data inpath '/x' into table t
    (
        rf"(?:LOAD (?:\S+ )*?(?:INTO|OVERWRITE)|IMPORT(?: EXTERNAL)?) TABLE (?!FROM ){TARGET} ",
        StatementReader._read_transfer,
    ),
    # load data into temp table t ...
    (rf"LOAD DATA (?:INTO|OVERWRITE) TEMP\w* TABLE ({NAME}) ", StatementReader._read_temporary_load),
    # bulk insert t from 'x.csv'
    (rf"(?:LOAD DATA (?:INTO|OVERWRITE)|BULK INSERT) {TARGET} ", StatementReader._read_transfer),
    # clone table s to t
    (rf"CLONE TABLE {SOURCE} (?:\S+ )*?TO {TARGET} ", StatementReader._read_transfer),
    # cache table c as select ...
    (rf"CACHE (?:LAZY )?TABLE ({NAME}) ", StatementReader._read_cache),
    # @x := select ...
    (r"@ ?\w+ (?::=|: =) (?=\S)", StatementReader._read_assignment),
    # @n bigint
    (r"@ ?\w+ (?:TABLE \( .*\) |\w+ )$", StatementReader._read_subqueries),
    # set variable v = (select ...)
    (r"SET (?:VAR|VARIABLE|@) ", StatementReader._read_expression),
    # set statement max_statement_time = 9 for insert ...
    (r"SET STATEMENT (?:\S+ )+?FOR ", StatementReader._read_inner_statement),
    # prepare p (int) as insert ...
    (rf"PREPARE \S+ (?:\( .*?\) )?AS (?={_PARSED})", StatementReader._skip),
    # explain analyze insert ...
    (
        r"EXPLAIN (?:\( (?!SELECT)[^()]*\) |ANALY[SZ]E |VERBOSE |FORMAT = \w+ )*",
        StatementReader._read_explain,
    ),
    # declare c cursor for select ...
    (
        rf"(?:BEGIN |DECLARE \S+ (?:\w+ )*?CURSOR (?:\w+ )*?FOR )(?={_PARSED})",
        StatementReader._read_inner_statement,
    ),
    # grant select on t to r
    (
        rf"(?:SHOW|DESC|DESCRIBE|GRANT|REVOKE|PREPARE|ALTER DEFAULT|{_CREATE_ANY}(?:MACRO|POLICY)) ",
        StatementReader._check_no_insert_follows,
    ),
    # vacuum t
    (rf"(?!LOAD DATA )(?:{_NO_LINEAGE})", StatementReader._read_subqueries),
    # select ...
    (_PARSED, StatementReader._read_query),
]
