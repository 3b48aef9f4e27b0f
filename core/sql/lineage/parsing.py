"""Parses a query, or a statement that changes rows, in one dialect."""

from sqlglot import exp
from sqlglot.errors import ParseError

from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.grammars.base import load_grammar
from dawnline.core.sql.lineage.result import UnreadableSqlError
from dawnline.core.sql.lineage.token_patterns import Phrase
from dawnline.core.sql.lineage.variables import unmask_variables

_KNOWN_STATEMENTS = (
    *(exp.Query, exp.Values, exp.Pivot, exp.Summarize),
    *(exp.Insert, exp.MultitableInserts, exp.Update, exp.Delete, exp.Merge),
)


def parse(phrase: Phrase, dialect: SqlDialect) -> exp.Expr:
    """Return the syntax tree of the statement, or raise UnreadableSqlError."""
    parser = load_grammar(dialect.lineage.grammar).parser()
    try:
        trees = parser.parse(phrase.tokens, phrase.script)
    except ParseError as error:
        place = error.errors[0] if error.errors else {}
        near = unmask_variables(place.get("highlight") or phrase.tokens[0].text)[:40]
        raise UnreadableSqlError(place.get("line") or phrase.line, f"syntax error near {near!r}") from None
    except RecursionError:
        raise phrase.error("the statement {} is nested too deeply") from None
    except Exception:  # on unusual input, sqlglot can raise any kind of error
        raise phrase.error("cannot parse the statement {}") from None
    tree = trees[0] if len(trees) == 1 else None
    if not isinstance(tree, _KNOWN_STATEMENTS) or any(map(_is_incomplete, tree.walk())):
        raise phrase.error("cannot parse the statement {}")
    return tree


def _is_incomplete(node: exp.Expr) -> bool:
    """Return whether sqlglot accepted an unfinished statement, or kept unknown text as a Command."""
    if isinstance(node, exp.Select):
        return not node.expressions and not node.args.get("from_")
    if isinstance(node, exp.Insert | exp.Update) and node.parent is None:
        return not any(node.args.get(key) for key in ("expression", "expressions", "default", "source"))
    return isinstance(node, exp.Command)
