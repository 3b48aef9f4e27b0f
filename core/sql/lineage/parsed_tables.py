"""Finds the tables that a query, INSERT, UPDATE, DELETE or MERGE uses, from sqlglot's syntax tree."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from dawnline.core.interfaces.sql_dialect import LineageRules
from dawnline.core.sql.lineage.result import UnreadableSqlError
from dawnline.core.sql.lineage.variables import table_name

# Examples: data/orders, orders.csv.gz
_FILE = re.compile(
    r".*[/\\*].*|.*\.(?:csv|tsv|txt|parquet|orc|avro|json|jsonl|ndjson|xlsx|duckdb|arrow|vortex)(?:\.gz|\.zst)?"
)
_CteNames = frozenset[str]


@dataclass(slots=True)
class TableAccess:
    """Lists the tables that one statement uses."""

    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    creates: list[str] = field(default_factory=list)
    temporary: list[str] = field(default_factory=list)


def find_access(
    tree: exp.Expr, rules: LineageRules, line: int, indirect_reads: Sequence[str] = ()
) -> TableAccess:
    """Return the tables of the statement. `indirect_reads` are those of the functions that it calls."""
    access = TableAccess()
    if indirect_reads:  # A macro can be given the name of a CTE.
        cte_names = {table_name(cte.alias) for cte in tree.find_all(exp.CTE)}
        access.reads += [name for name in indirect_reads if name not in cte_names]
    deleted_from: list[str] = []
    target_ids: set[int] = set()  # the `id` of each node that names a target, and so is not a read
    for node, ctes in _walk(tree, rules):
        for target, mentions in _targets(node):
            target_ids.update(map(id, mentions))
            name = _real_table_name(target, rules, line)
            if not name:
                continue
            if isinstance(node, exp.Delete):
                deleted_from.append(name)
                if node.parent and node.args.get("returning"):  # The rest of the statement reads its rows.
                    access.reads.append(name)
                    access.writes.append(name)
            elif not isinstance(node, exp.Into):
                access.writes.append(name)
            elif node.args.get("temporary"):
                access.temporary.append(name)
            else:
                access.creates.append(name)
        if id(node) not in target_ids:
            names: Sequence[str | None] = _listed_tables(node) or [_table_read_by(node, rules, line)]
            # In DuckDB, `recurring.r` is all the rows so far of the recursive CTE `r`.
            access.reads += [name for name in names if name and name.removeprefix("recurring.") not in ctes]
    # A DELETE makes its table an output only if the statement reads another table.
    # So `delete from t where day < 5` has no input and no output.
    if set(access.reads).difference(deleted_from):
        access.writes += deleted_from
    elif deleted_from and not access.writes:
        access.reads.clear()
    return access


def _walk(tree: exp.Expr, rules: LineageRules) -> Iterator[tuple[exp.Expr, _CteNames]]:
    """Yield each node of the tree before its children, with the names of the CTEs that it can see.

    This uses a stack, because the tree of a long UNION is too deep for recursion.
    """
    stack: list[tuple[exp.Expr, _CteNames]] = [(tree, frozenset())]
    while stack:
        node, ctes = stack.pop()
        clause = node.args.get("with_")
        if isinstance(clause, exp.With):
            names = [table_name(cte.alias) for cte in clause.expressions]
            recursive = clause.args.get("recursive")
            for index, cte in enumerate(clause.expressions):
                visible = {*names[:index], *(names[index + 1 :] if recursive else ())}
                if (recursive or rules.recurses_without_keyword) and cte.this.find(exp.SetOperation):
                    visible.add(names[index])
                stack.append((cte.this, ctes | visible))
            ctes = ctes.union(names)
        yield node, ctes
        for child in node.iter_expressions():
            if child is not clause and not isinstance(child, exp.Lock | exp.Hint):
                stack.append((child, ctes))


def _targets(node: exp.Expr) -> Iterator[tuple[exp.Table, list[exp.Table]]]:
    """Yield each table that the node changes, with the nodes that name it as a target and not as a read."""
    if not isinstance(node, exp.Insert | exp.Into | exp.Merge | exp.Update | exp.Delete):
        return
    this = node.this.this if isinstance(node.this, exp.Schema) else node.this
    if isinstance(node, exp.Merge) and isinstance(this, exp.Subquery):
        this = this.find(exp.Table)
    if not isinstance(node, exp.Update | exp.Delete):
        if isinstance(this, exp.Table):
            yield this, [this]
        return
    joined = _joined_tables(this)
    source = node.args.get("from_")
    from_and_using = (source and source.this, *(node.args.get("using") or ()))
    others = [table for each in from_and_using for table in _joined_tables(each)]
    if isinstance(node, exp.Update) and len(joined) > 1:  # `update a join b ... set b.x = 1` changes only b.
        columns = [each.this for each in node.expressions if isinstance(each.this, exp.Column)]
        assigned = {table_name(column.table) or _alias_or_name(joined[0]) for column in columns}
        changed = [table for table in joined if _alias_or_name(table) in assigned] or joined[:1]
        yield from ((table, [table]) for table in changed)
        return
    # In `delete a, b from ...`, the targets are listed before FROM.
    listed = [table for each in node.args.get("tables") or () for table in _joined_tables(each)]
    for mention in listed or joined:
        if listed:
            table = _resolve_target(mention, joined + others, any_schema=not mention.db)
        else:
            table = _resolve_target(mention, others, any_schema=False)
        yield table, [table, mention]


def _resolve_target(mention: exp.Table, tables: list[exp.Table], *, any_schema: bool) -> exp.Table:
    """Return the table that a target means. In `DELETE o FROM orders o`, the target `o` means `orders`."""
    if mention.alias:
        return mention
    for table in tables:
        if _alias_or_name(table) != _alias_or_name(mention):
            continue
        if table.alias:
            if not mention.db:  # A name with a schema cannot be an alias.
                return table
        elif any_schema or mention.db == table.db:
            return table
    return mention


def _joined_tables(node: object) -> list[exp.Table]:
    """Return the table and all the tables that are joined to it."""
    if not isinstance(node, exp.Table | exp.Subquery):
        return []
    first = [node] if isinstance(node, exp.Table) else _joined_tables(node.this)
    return first + [table for join in node.args.get("joins") or () for table in _joined_tables(join.this)]


def _alias_or_name(table: exp.Table) -> str:
    return table_name(table.alias_or_name)


def _listed_tables(node: exp.Expr) -> list[str]:
    """Return the tables in DuckDB's `query_table(['a', 'b'])` or `histogram(a, column)`."""
    function = node.this if isinstance(node, exp.Table) else None
    if not isinstance(function, exp.Anonymous):
        return []
    name = function.name.lower()
    argument = next(iter(function.expressions), None)
    if name in ("histogram", "histogram_values"):
        if isinstance(argument, exp.Column):
            return [_column_as_table(argument)]
        if isinstance(argument, exp.Literal):
            return [table_name(argument.name)]
    elif name == "query_table" and isinstance(argument, exp.Array):
        items = argument.expressions
        if all(item.is_string for item in items):
            return [table_name(item.name) for item in items]
    return []


def _table_read_by(node: exp.Expr, rules: LineageRules, line: int) -> str | None:
    if isinstance(node, exp.Table):
        if rules.has_array_paths and _is_array_path(node):
            return None
        return None if node.arg_key == "indexed" else _real_table_name(node, rules, line)
    if isinstance(node, exp.TableFromRows) and isinstance(node.this, exp.Literal):
        return table_name(node.this.name)
    if isinstance(node, exp.Anonymous) and node.name.lower() == "table":  # an argument, as in f(TABLE(t))
        argument = next(iter(node.expressions), None)
        return _column_as_table(argument) if isinstance(argument, exp.Column) else None
    if isinstance(node, exp.In) and rules.has_in_table and isinstance(node.args.get("field"), exp.Column):
        return _column_as_table(node.args["field"])
    return None


def _is_array_path(table: exp.Table) -> bool:
    """Return whether the name begins with an outer table's alias, as in `(select 1 from o.items)`."""
    if len(table.parts) < 2 or table.meta.get("quoted_table"):
        return False
    first_part = table.parts[0].name.lower()
    node: exp.Expr = table
    while outer := node.parent:
        if node.arg_key not in ("from_", "joins", "with_"):  # A query there cannot see the outer tables.
            source = outer.args.get("from_")
            sources = [each.this for each in (source, *(outer.args.get("joins") or ())) if each]
            if isinstance(outer, exp.Update | exp.Delete):
                sources.append(outer.this)
            if first_part in (each.alias.lower() for each in sources if each is not table):
                return True
        node = outer
    return False


def _column_as_table(column: exp.Column) -> str:
    """Return the name of a table that sqlglot has parsed as a column, because it stands as a value."""
    return table_name(".".join(part.name for part in column.parts))


def _real_table_name(table: exp.Table, rules: LineageRules, line: int) -> str | None:
    """Return the name of the table, or None for a function, a file or a variable."""
    this = table.this
    function = this.name.lower() if isinstance(this, exp.Anonymous) else None
    if isinstance(this, exp.DynamicIdentifier) or function in ("query", "query_table", "identifier"):
        argument = next(iter(this.expressions), None) if function else this.this
        if not isinstance(argument, exp.Literal):
            raise UnreadableSqlError(line, "this statement chooses its tables only when it runs")
        if function == "query":  # Its string is read as a separate query.
            return None
        return None if _FILE.fullmatch(argument.name) else table_name(argument.name)
    parts = table.parts
    if not parts or not all(isinstance(part, exp.Identifier) for part in parts):
        return None
    name = table_name(".".join(part.name for part in parts))
    last = parts[-1]
    if last.args.get("quoted") and _FILE.fullmatch(last.name.lower()) and rules.reads_quoted_files:
        return None
    if rules.reads_unquoted_files and name.endswith((".csv", ".tsv", ".parquet")):
        return None
    if name == "dual" and rules.has_dual:
        return None
    # sqlglot drops the `#` or `##` that marks a temporary table in T-SQL.
    return f"#{name}" if last.args.get("temporary") or last.args.get("global_") else name
