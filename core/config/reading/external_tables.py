"""Checks the tables that SQL reads and no node outputs. A misspelt table is one of them, and has no edge."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import translate

from dawnline.core.common.errors import Mistake
from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.names import fold
from dawnline.core.config.reading.node_tables import NodeTables, TableUse
from dawnline.core.model.definitions import Node
from dawnline.core.sql.lineage.namespace import Namespace

_SEPARATOR = re.compile(r"([._])")
_NUMBER = re.compile(r"\d+")
# Short words often differ by one letter on purpose, as `ods` and `ads` do. So each kind of typing
# mistake counts only in a word of at least this length.
_SHORTEST_WITH_SWAPPED_LETTERS = 3
_SHORTEST_WITH_MISSING_LETTER = 4
_SHORTEST_WITH_WRONG_LETTER = 5
_SHORTEST_WITH_MISSING_FIRST_LETTER = 6


def check_external_tables(
    project: str,
    listed: Sequence[str],
    nodes: Mapping[str, Node],
    tables: Mapping[str, NodeTables],
    report: Mistakes,
) -> tuple[Mistake, ...]:
    """Warn about each external table that is a near miss of an output, unless `external_tables` lists it.

    Return a mistake for each other table that is not listed. Only `validate --strict` reports these.
    """
    namespace = Namespace(fold(project))
    readers = _unlisted_tables(namespace, listed, nodes, tables)
    similar = _similar_outputs(readers, namespace, nodes) if readers else {}
    unlisted = []
    for table, uses in readers.items():
        # A node that is built from the external table is a copy of it, such as `orders` from `order`.
        candidates = [
            (output, producer)
            for output, producer in similar.get(table, ())
            if not _depends_on(producer, uses, nodes)
        ]
        for reader, use in uses.items():
            cause = f"{reader!r} reads {table}, which no node outputs"
            for output, producer in candidates:
                if _could_provide(tables.get(producer), output, use):
                    advice = f"did you mean {output} from {producer!r}? If not, list it in `external_tables`"
                    report.warn(use.place, f"{cause}; {advice}")
                    break
            else:
                advice = "correct the name, or list it in `external_tables` in dawnline.yaml"
                unlisted.append(Mistake(*use.place, f"{cause}; {advice}"))
    return tuple(unlisted)


def is_near_miss(one: str, other: str) -> bool:
    """Return whether two names differ by one typing mistake. Different numbers are never a mistake."""
    if one == other or _NUMBER.findall(one) != _NUMBER.findall(other):
        return False
    if one.replace("_", "") == other.replace("_", ""):
        return True
    words = _SEPARATOR.split(one)
    other_words = _SEPARATOR.split(other)
    if len(words) != len(other_words):
        return False
    differing = [pair for pair in zip(words, other_words, strict=True) if pair[0] != pair[1]]
    return len(differing) == 1 and _is_misspelt(*sorted(differing[0], key=len))


def _is_misspelt(shorter: str, longer: str) -> bool:
    """Return whether two different words differ by a missing letter, a wrong letter or a swap of two."""
    # This is the position of the first letter that differs.
    first = next((place for place, letter in enumerate(shorter) if letter != longer[place]), len(shorter))
    # Another first letter usually makes another word, as in `height` and `weight`, or `rate` and `crate`.
    if len(shorter) != len(longer):
        shortest = _SHORTEST_WITH_MISSING_LETTER if first else _SHORTEST_WITH_MISSING_FIRST_LETTER
        return len(longer) >= shortest and shorter[first:] == longer[first + 1 :]
    if shorter[first + 1 :] == longer[first + 1 :]:
        return first > 0 and len(longer) >= _SHORTEST_WITH_WRONG_LETTER
    swapped = longer[:first] + longer[first + 1] + longer[first] + longer[first + 2 :]
    return len(longer) >= _SHORTEST_WITH_SWAPPED_LETTERS and shorter == swapped


def _unlisted_tables(
    namespace: Namespace, listed: Sequence[str], nodes: Mapping[str, Node], tables: Mapping[str, NodeTables]
) -> dict[str, dict[str, TableUse]]:
    """Return each external table that is not listed, with its first use by each node that reads it."""
    names = {name for entry in map(fold, listed) for name in (entry, namespace.qualify(entry))}
    patterns = [re.compile(translate(name)) for name in names if re.search(r"[*?\[]", name)]
    readers: dict[str, dict[str, TableUse]] = defaultdict(dict)
    for reader, node in nodes.items():
        if not node.external:
            continue
        external = set(node.external) - names
        for use in (*tables[reader].reads, *tables[reader].optional_reads):
            if use.name in external and not any(pattern.match(use.name) for pattern in patterns):
                readers[use.name].setdefault(reader, use)
    return readers


def _similar_outputs(
    external: Iterable[str], namespace: Namespace, nodes: Mapping[str, Node]
) -> dict[str, list[tuple[str, str]]]:
    """Return the outputs that are near misses of each table, each with its node.

    Comparing every pair would be slow. Only names that share a short form are compared.
    """
    tables_by_form = defaultdict(list)
    for table in external:
        for form in _short_forms(table):
            tables_by_form[form].append(table)
    similar = defaultdict(list)
    for node in nodes.values():
        for output in (namespace.qualify(fold(name)) for name in node.outputs):
            for table in {table for form in _short_forms(output) for table in tables_by_form.get(form, ())}:
                if is_near_miss(table, output):
                    similar[table].append((output, node.name))
    return similar


def _short_forms(table: str) -> Iterator[str]:
    """Yield the name without its underscores, and then also without each one of its letters."""
    name = table.replace("_", "")
    yield name
    for position, character in enumerate(name):
        if character.isalpha():
            yield name[:position] + name[position + 1 :]


def _depends_on(name: str, readers: Mapping[str, TableUse], nodes: Mapping[str, Node]) -> bool:
    """Return whether the node is one of the readers, or waits for one, directly or through others."""
    seen = {name}
    pending = [name]
    while pending:
        current = pending.pop()
        if current in readers:
            return True
        parents = {edge.node for edge in nodes[current].after if edge.node in nodes} - seen
        seen |= parents
        pending += parents
    return False


def _could_provide(producer: NodeTables | None, output: str, use: TableUse) -> bool:
    """Return whether the output is on the reader's connection. One that is only declared may be anywhere."""
    writes = (*producer.writes, *producer.publishes) if producer else ()
    connections = {each.connection for each in writes if each.name == output}
    return not connections or use.connection in connections
