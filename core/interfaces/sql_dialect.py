"""States how the SQL of one database differs, as data.

Splitting, parameters and lineage read a `SqlDialect`, and never test the name of a database.
There is no default dialect, because a value that is escaped for the wrong database gives no error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto


class Escape(Enum):
    """Says how quoted text can hold its own closing quote."""

    DOUBLED = auto()  # 'it''s'. A backslash is an ordinary character.
    DOUBLED_OR_BACKSLASH = auto()  # 'it''s' or 'it\'s'
    BACKSLASH = auto()  # only 'it\'s'. A line break is written as \n.
    KEPT_BACKSLASH = auto()  # In r'it\'s', the backslash protects the quote, and stays in the text.
    NONE = auto()  # The text cannot hold its closing quote, as in [name] or in a raw string.


@dataclass(frozen=True, slots=True)
class Quote:
    """Describes one way to write a string or a quoted name."""

    opening: str  # a regular expression
    closing: str  # plain text; one character if `escape` allows doubling
    escape: Escape
    continues_on_next_line: bool = False  # A string at the start of the next line continues this string.

    def escaped(self, text: str) -> str:
        """Return the text as it is written in these quotes. Raw text stays as it is, and may end them."""
        if self.escape in (Escape.NONE, Escape.KEPT_BACKSLASH):
            return text
        if self.escape is not Escape.DOUBLED:
            text = text.replace("\\", "\\\\")
        if self.escape is Escape.BACKSLASH:
            mark = self.closing[0]
            return text.replace(mark, f"\\{mark}").replace("\n", "\\n").replace("\r", "\\r")
        return text.replace(self.closing, self.closing * 2)


@dataclass(frozen=True, slots=True)
class LineageRules:
    """Says how to find the tables in a dialect's statements."""

    # One of sqlglot's dialects, such as "trino", or a subclass of one as "module:Class".
    grammar: str
    temporary_schemas: tuple[str, ...] = ()
    has_dual: bool = False  # `dual` is no real table.
    reads_quoted_files: bool = False  # In `from "orders.csv"`, the name is a file.
    reads_unquoted_files: bool = False  # In `from orders.csv`, the name is a file.
    runs_query_function: bool = False  # `query('select ...')` always runs its string.
    recurses_without_keyword: bool = False  # A CTE can read itself without RECURSIVE.
    has_in_table: bool = False  # `x in t` reads the table t.
    has_array_paths: bool = False  # In a subquery, `from o.items` reads an array of the outer table `o`.
    has_current_database: bool = False  # After `use database d`, the name `s.t` means `d.s.t`.
    rename_keeps_schema: bool = True  # After `alter table s.a rename to b`, the table is s.b.
    calls_table_functions: bool = False  # CALL runs a table function, because there are no procedures.
    tableless_procedures: tuple[
        str, ...
    ] = ()  # A CALL of one of these reads and writes no rows. In capitals.
    # The end of a procedure or a trigger can be found, so lineage skips it. If not, the script is refused.
    skips_routines: bool = True
    has_batches: bool = False  # A line with GO ends a statement, and EXEC needs no semicolon before it.
    # A function, as "module:name". It turns each statement, a `Phrase`, into those that lineage then reads.
    rewriter: str | None = None


@dataclass(frozen=True, slots=True)
class SqlDialect:
    """Describes the quotes, comments and statements of one database. It imports no driver or parser."""

    name: str
    quotes: tuple[Quote, ...]  # The first one that matches counts.
    name_quote: str  # Dawnline writes this character around a name.
    lineage: LineageRules
    has_dollar_quotes: bool = False  # $$text$$ and $tag$text$tag$
    has_upper_case_names: bool = False  # `orders` without quotes means "ORDERS", and never "orders".
    may_read_names_as_strings: bool = False  # "amount" can be a string, but `amount` is always a name.
    line_comment: str = "--"  # a regular expression for the start of one
    has_nested_comments: bool = False
    has_executable_comments: bool = False  # The server runs the SQL in /*! ... */.
    has_delimiter_command: bool = False  # A line such as `DELIMITER //` changes what ends a statement.
    has_hive_commands: bool = False  # The value in `set name=value` is plain text, and sets a variable.
    # This is given a statement up to a semicolon. It returns False inside the body of a trigger or routine.
    is_complete: Callable[[str], bool] | None = None
    # This is given a script. It returns True if the script works only when it is sent whole.
    is_one_statement: Callable[[str], bool] | None = None

    def __hash__(self) -> int:
        """Hash only the name. A dialect is the key of caches that each scan of SQL looks up."""
        return hash(self.name)

    def quote_name(self, *parts: str) -> str:
        """Return a quoted name, such as `"sales"."orders"`."""
        mark = self.name_quote
        quote = next(
            (each for each in self.quotes if each.opening == mark), Quote(mark, mark, Escape.DOUBLED)
        )
        return ".".join(mark + quote.escaped(part) + mark for part in parts)


STANDARD_STRING = Quote("'", "'", Escape.DOUBLED)
STANDARD_NAME = Quote('"', '"', Escape.DOUBLED)
BACKTICK_NAME = Quote("`", "`", Escape.DOUBLED)
ESCAPE_STRING = Quote("[eE]'", "'", Escape.DOUBLED_OR_BACKSLASH, continues_on_next_line=True)
