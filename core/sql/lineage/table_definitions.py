"""Finds the parts of a statement that creates a table or a view.

The patterns here match words in the form that `Phrase` describes.
"""

import re

from dawnline.core.sql.lineage.token_patterns import NAME, QUERY, Phrase, word_index

# These options may follow the query. Example: with no data
_AFTER_QUERY = (
    r"(?:WITH (?:NO )?DATA |WITH (?:CASCADED |LOCAL )?CHECK OPTION |WITH NO SCHEMA BINDING |WITH READ ONLY "
    r"|DISTRIBUTED (?:BY \( [~ ]*\) |RANDOMLY |REPLICATED )|LIFECYCLE \d+ )+$"
)
# These words show a query that was not recognised. Example: the `from` in `as selct x from a`
_UNREAD_QUERY = r"(?<!STORED )(?<!DEFINED )AS (?:$|\( |EXECUTE )|(?:FROM|JOIN) (?!\( |LOCATION )"
# This finds the table whose columns a new table takes. Example: like s.orders
_COPIED_TABLE = (
    r"(?:LIKE(?! FILE \w+ ')|CLONE(?: AS)?|COPY(?! GRANTS)"
    r"|^\S+ (?:ON CLUSTER \S+ )?AS(?: DESCRIBE)?) (?:TABLE )?"
    rf"(?!'|DESCRIBE |(?<=AS )\w+ \( )({NAME}) "
)
# Without AS, `with (fillfactor = 70)` is an option, but `with w as (` begins the query.
_QUERY_WITHOUT_AS = r"(?:\( )*(?:SELECT |WITH (?:RECURSIVE )?\S+ (?:\( [^()]*\) )?AS (?:\w+ )*\( )"


class TableDefinition:
    """Gives the name, the options and the query of a CREATE TABLE or CREATE VIEW statement."""

    def __init__(self, statement: Phrase, opening: re.Match[str]) -> None:
        """`opening` is the match of the statement up to and including the name.

        In `create temp view v`, its group `kind` (optional) is TEMP, `type` is VIEW and `name` is V.
        """
        self._statement = statement
        self._modifiers = opening.groupdict().get("kind", "").split()
        self._is_view = opening["type"] == "VIEW"
        self._after_name = statement.after(opening)
        if ending := self._after_name.find(_AFTER_QUERY):
            self._after_name = self._after_name[: word_index(ending, ending.start())]
        start = query_start(self._after_name)
        self.name = statement.name(opening, "name")
        self.query = self._after_name[start:]  # empty if there is none
        # The options run from the last token of the name up to the query.
        self.options = statement[word_index(opening, opening.end()) - 1 :][: start + 1]

    @property
    def is_recursive(self) -> bool:
        return "RECURSIVE" in self._modifiers

    @property
    def is_global_view(self) -> bool:
        """Return whether it is a global temporary view. Spark keeps those in a separate schema."""
        return self._is_view and "GLOBAL" in self._modifiers

    @property
    def is_temporary(self) -> bool:
        return not self.is_global_view and not {"TEMP", "TEMPORARY", "VOLATILE"}.isdisjoint(self._modifiers)

    @property
    def lacks_query(self) -> bool:
        """Return whether the statement seems to need a query. Ask this only if `query` is empty."""
        if self._after_name.find(_UNREAD_QUERY):
            return True
        return self._is_view and not self._after_name.find("LIKE |CLONE |USING ")

    @property
    def has_rows(self) -> bool:
        if self.query.tokens:
            return not (self._statement.find("WITH NO DATA ") or gives_no_rows(self.query))
        return bool(self.options.find(r"CLONE |COPY (?!GRANTS)"))

    @property
    def parent(self) -> str | None:
        """Return the table that this one is a partition of."""
        found = self.options.find(r"PARTITION OF |INHERITS \( ")
        return next(iter(self.options.after(found).names()), None) if found else None

    def copied_tables(self) -> list[tuple[str, int]]:
        """Return the tables after LIKE or CLONE, each with its line."""
        options = self.options
        matches = [options.find(_COPIED_TABLE), *re.finditer(rf"[(,] LIKE ({NAME}) ", options.all_words)]
        return [(options.name(found), options.part(found).line) for found in matches if found]


def query_start(rest: Phrase) -> int:
    """Return the index at which the query begins among the options, or their end if there is none."""
    for found in re.finditer(r"(?<!\S)(?:AS |(?=SELECT |WITH |\( ))", rest.outer_words):
        index = word_index(found, found.end())
        if rest[index:].match(QUERY if found[0] else _QUERY_WITHOUT_AS):
            return index
    return len(rest.tokens)


def gives_no_rows(query: Phrase) -> bool:
    """Return whether the query only copies the columns of a table, with `where 1 = 0` or `limit 0`."""
    if query.find("LIMIT 0 $"):
        return True
    is_never_true = query.find("WHERE (?:FALSE|1 = [02]|0 = 1|1 (?:<>|!=) 1) $")
    return bool(is_never_true and not query.find("UNION |EXCEPT "))
