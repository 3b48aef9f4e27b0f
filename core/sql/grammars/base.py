"""Holds the parser rules that every dialect gets, and loads the grammar of a dialect.

Lineage needs only the tables of a query. A rule here may therefore skip a clause in which no table can stand.
Each `_parse_*` method overrides a private method of sqlglot, so pyproject.toml pins its minor version.
In sqlglot, a `_match*` method moves past the tokens if they match, and `_retreat` moves to a given token.
"""

import logging
from collections.abc import Callable, Collection
from functools import cache
from pkgutil import resolve_name
from typing import Any

from sqlglot import Dialect, TokenType, exp
from sqlglot.parser import Parser

from dawnline.core.sql.lineage.variables import is_variable

# Without a handler, sqlglot's warnings about what it could not parse would reach standard error.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())

_MODIFIERS = ("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE")
_QUERY_STARTS = (TokenType.SELECT, TokenType.WITH, TokenType.FROM)
_FUNCTIONS_WITH_TABLE_ARGUMENT = ("QUERY", "QUERY_TABLE", "IDENTIFIER", "TABLE")
_FILE_FORMAT_WORDS = (
    *("CHARACTER SET", "CHARACTER", "SET", "FIELDS", "COLUMNS", "LINES"),
    *("OPTIONALLY", "TERMINATED", "ENCLOSED", "ESCAPED", "STARTING", "BY"),
)


class LineageParser(Parser):
    """Adds the rules that several dialects share. It comes before sqlglot's parser among the base classes."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in (*vars(LineageParser), *vars(cls)):
            if name.startswith("_parse_") and not hasattr(Parser, name):
                raise TypeError(f"this version of sqlglot has no Parser.{name}, which Dawnline overrides")

    # Statements

    def _parse_statement(self) -> exp.Expr | None:
        if self._index == 0 and self._match_texts(("REPLACE", "UPSERT")):
            return self._parse_insert()
        return super()._parse_statement()

    def _parse_insert(self) -> exp.Insert | exp.MultitableInserts:
        self._skip_modifiers()
        return super()._parse_insert()

    def _parse_update(self) -> exp.Update:
        self._skip_modifiers()
        return super()._parse_update()

    def _parse_delete(self, *args: Any, **kwargs: Any) -> exp.Delete:
        self._skip_modifiers()
        return super()._parse_delete(*args, **kwargs)

    def _parse_table(self, *args: Any, **kwargs: Any) -> exp.Expr | None:
        """Parse a table. In `delete from table t`, the name is t."""
        follows_delete = self._index >= 2 and self._tokens[self._index - 2].token_type is TokenType.DELETE
        if follows_delete and self._prev.token_type is TokenType.FROM:
            self._match(TokenType.TABLE)
        return super()._parse_table(*args, **kwargs)

    def _skip_modifiers(self) -> None:
        """Skip words such as IGNORE. Otherwise `update ignore t` would change a table named `ignore`."""
        while self._next.token_type not in (TokenType.SET, TokenType.DOT) and self._match_texts(_MODIFIERS):
            pass
        if self._match_text_seq("TOP", "(", advance=False):
            self._advance()
            self._skip_brackets()
            self._match_text_seq("PERCENT")

    # Clauses

    def _parse_where(self, skip_where_token: bool = False) -> exp.Where | None:
        if self._match_text_seq("WHERE", "CURRENT", "OF"):
            return exp.Where(this=self._parse_id_var())
        return super()._parse_where(skip_where_token)

    def _parse_returning(self) -> exp.Returning | None:
        returning = super()._parse_returning()
        if returning and returning.args.get("into") and self._match(TokenType.COMMA):
            self._parse_csv(self._parse_field)
        return returning

    def _parse_into(self) -> exp.Into | None:
        return None if self._skip_into_file() else super()._parse_into()

    def _parse_query_modifiers(self, this: Any) -> Any:
        this = super()._parse_query_modifiers(this)
        while isinstance(this, exp.Query) and self._skip_final_clause():
            this = super()._parse_query_modifiers(this)
        return this

    def _skip_final_clause(self) -> bool:
        """Skip one clause after FROM that names no table, and say whether there was one."""
        return self._skip_into_file()

    def _skip_into_file(self) -> bool:
        """Skip `INTO OUTFILE 'path'` with its format."""
        start = self._index
        if not (
            self._match(TokenType.INTO)
            and self._match_texts(("OUTFILE", "DUMPFILE"))
            and self._match(TokenType.STRING)
        ):
            self._retreat(start)
            return False
        while self._match_texts(_FILE_FORMAT_WORDS):
            if self._prev.text.upper().endswith(("SET", "BY")):
                self._advance()
        return True

    def _parse_table_alias(self, alias_tokens: Collection[TokenType] | None = None) -> exp.TableAlias | None:
        self._skip_table_options()
        alias = super()._parse_table_alias(alias_tokens)
        self._skip_table_options()
        return alias

    def _skip_table_options(self) -> None:
        """Skip a clause such as `PARTITION (...)` or `INDEXED BY i` before or after the alias of a table."""
        if self._match_pair(TokenType.PARTITION, TokenType.L_PAREN, advance=False):
            self._advance()
            self._skip_brackets()
        elif self._match_text_seq("INDEXED", "BY"):
            self._parse_id_var()

    def _parse_wrapped_select(self, table: bool = False) -> exp.Expr | None:
        """Parse a query in brackets. `(summarize t)` must not be taken for a table with the alias t."""
        if self._match_text_seq("SUMMARIZE", advance=False) and self._next.token_type is TokenType.VAR:
            self._curr.token_type = TokenType.SUMMARIZE
        return super()._parse_wrapped_select(table)

    def _parse_table_sample(self, as_modifier: bool = False) -> exp.TableSample | None:
        if not self._match(TokenType.TABLE_SAMPLE, advance=False):
            return super()._parse_table_sample(as_modifier)
        if sample := self._try_parse(super()._parse_table_sample):
            return sample
        # The size may be a `${name}`, or have a unit, as in Hive's TABLESAMPLE (100M).
        self._advance()
        self._parse_var(tokens=(TokenType.ROW,))
        self._skip_brackets()
        if self._match_texts(("SEED", "REPEATABLE")):
            self._skip_brackets()
        return exp.TableSample()

    def _parse_pivot(self) -> exp.Pivot | None:
        if not self._match_set((TokenType.PIVOT, TokenType.UNPIVOT), advance=False):
            return None
        if self._next.token_type is not TokenType.L_PAREN:
            return super()._parse_pivot()
        pivot = self._read_call(super()._parse_pivot)
        if pivot is None or isinstance(pivot, exp.Pivot):
            return pivot
        return exp.Pivot(expressions=[pivot], alias=self._parse_table_alias())

    # Expressions

    def _parse_interval(self, *args: Any, **kwargs: Any) -> Any:
        """Parse an interval. Its length may be a `${name}`, where sqlglot expects a number."""
        if self._curr.token_type is TokenType.INTERVAL and is_variable(self._next.text):
            self._next.token_type = TokenType.NUMBER
            self._next.text = "1"
        return super()._parse_interval(*args, **kwargs)

    def _parse_type(
        self, parse_interval: bool = True, fallback_to_identifier: bool = False
    ) -> exp.Expr | None:
        """Parse a value. Any word can give the type of a string, as in `box '(0,0),(1,1)'` or `x'ff'`."""
        if self._next.token_type is TokenType.STRING:
            self._match(TokenType.VAR)
        return super()._parse_type(parse_interval, fallback_to_identifier)

    def _parse_function_call(self, *args: Any, **kwargs: Any) -> exp.Expr | None:
        parse_call = super()._parse_function_call
        name = self._curr.text.upper()
        is_call = self._next.token_type is TokenType.L_PAREN and name not in self.NO_PAREN_FUNCTION_PARSERS
        if not is_call or name in _FUNCTIONS_WITH_TABLE_ARGUMENT:
            return parse_call(*args, **kwargs)
        call = self._read_call(lambda: parse_call(*args, **kwargs))
        return self._parse_window(call) if call else None

    def _read_call(self, parse_call: Callable[[], exp.Expr | None]) -> exp.Expr | None:
        """Parse `name(...)`. If sqlglot cannot parse the arguments, parse only the tables among them."""
        start = self._index
        try:
            call = parse_call()
            if call is None or self._index > self._closing_bracket(start + 1):
                return call
        except RecursionError:
            raise
        except Exception:  # sqlglot's builders of functions raise any kind of error on unusual arguments
            self._retreat(start)
        self._retreat(start + 1)
        return exp.Anonymous(this=self._prev.text, expressions=self._read_tables_in_brackets())

    def _read_tables_in_brackets(self) -> list[exp.Expr]:
        """Move past the brackets that open here. Return each subquery and each `TABLE t` inside them."""
        closing = self._closing_bracket(self._index)
        found: list[exp.Expr | None] = []
        while self._index < closing:
            if self._curr.token_type is TokenType.L_PAREN and self._next.token_type in _QUERY_STARTS:
                found.append(self._parse_wrapped(self._parse_select))
            elif self._match(TokenType.TABLE):
                found.append(self._read_table_argument())
            elif self._match_texts(("SELECT", "JOIN", *_FUNCTIONS_WITH_TABLE_ARGUMENT), advance=False):
                self.raise_error("A table may stand here")
            else:
                self._advance()
        self._retreat(closing + 1)
        return [each for each in found if each]

    def _read_table_argument(self) -> exp.Expr | None:
        if self._next.token_type in _QUERY_STARTS:
            return self._parse_wrapped(self._parse_select)
        return self._parse_wrapped(self._parse_table_parts, optional=True)

    def _skip_brackets(self) -> None:
        """Move past the brackets that open here. It is a syntax error if they hold a table."""
        opening = self._curr
        if self._read_tables_in_brackets():
            self.raise_error("A table cannot stand here", opening)

    def _closing_bracket(self, opening: int) -> int:
        """Return the index of the bracket that closes the one at `opening`."""
        depth = 0
        for index in range(opening, len(self._tokens)):
            kind = self._tokens[index].token_type
            if kind is TokenType.L_PAREN:
                depth += 1
            elif not depth:
                break
            elif kind is TokenType.R_PAREN:
                depth -= 1
                if not depth:
                    return index
        raise self._make_error("Expected brackets")


@cache
def load_grammar(name: str) -> Dialect:
    """Return the grammar that `LineageRules.grammar` names."""
    grammar_class: type[Dialect]
    if ":" in name:
        grammar_class = resolve_name(name)
    else:
        base = type(Dialect.get_or_raise(name))
        parser = type(f"{base.__name__}LineageParser", (LineageParser, base.parser_class), {})
        overrides = {"Parser": parser, "SUPPORTS_USER_DEFINED_TYPES": True}
        grammar_class = type(f"{base.__name__}Lineage", (base,), overrides)
    return grammar_class()
