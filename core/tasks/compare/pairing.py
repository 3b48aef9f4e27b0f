"""Which column of the target stands for which of the source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dawnline.core.project.compare_definitions import Leniency, RowsRule
from dawnline.core.project.names import fold, unknown
from dawnline.core.tasks.compare.columns import Column, CompareError
from dawnline.core.tasks.compare.forms import Forms, forms_of
from dawnline.core.tasks.compare.readings import Reading


@dataclass(frozen=True, slots=True)
class Pair:
    source: Column
    target: Column
    leniency: Leniency = Leniency()
    own: bool = False  # the leniency was asked for this column, not only for all

    def forms(self, source: str, target: str) -> Forms:
        """Of the values that these two pieces of SQL give."""
        readings = Reading(source, self.source, "source"), Reading(target, self.target, "target")
        return forms_of(*readings, self.leniency, own=self.own)


@dataclass(frozen=True, slots=True)
class Layout:
    pairs: list[Pair]  # the key's first
    key: int  # how many those are
    only_source: list[str]
    only_target: list[str]
    warnings: list[str]


def look_up(name: str, columns: Sequence[Column]) -> Column | None:
    """The one that is spelt the same, or else the one that differs only in case."""
    alike = [column for column in columns if fold(column.name) == fold(name)]
    same = [column for column in alike if column.name == name] or alike
    if len(same) > 1:
        raise CompareError(f"the column {name} could be {' or '.join(column.name for column in same)}")
    return same[0] if same else None


def find(name: str, columns: Sequence[Column], role: str, what: str = "column") -> Column:
    if column := look_up(name, columns):
        return column
    raise CompareError(f"the {role}: {unknown(what, name, [each.name for each in columns])}")


def counterparts(
    source: Sequence[Column], target: Sequence[Column], mapped: Mapping[str, str]
) -> dict[str, Column]:
    """By the source's names. A mapping comes first, then the same spelling, then another case."""
    found = {find(name, source, "source").name: find(to, target, "target") for name, to in mapped.items()}
    for spelling in (str, fold):
        taken = {column.name for column in found.values()}
        free = {spelling(column.name): column for column in reversed(target) if column.name not in taken}
        for column in source:
            if column.name not in found and spelling(column.name) in free:
                found[column.name] = free.pop(spelling(column.name))
    return found


def mapping_of(rule: RowsRule | None) -> dict[str, str]:
    return {name: each.target for name, each in rule.columns.items() if each.target} if rule else {}


def lay_out(rule: RowsRule, source: Sequence[Column], target: Sequence[Column]) -> Layout:
    others = counterparts(source, target, mapping_of(rule))
    key = list(dict.fromkeys(find(name, source, "source", "key column") for name in rule.key))
    for column in key:
        if column.name not in others:
            cause = unknown("key column", column.name, [each.name for each in target])
            raise CompareError(
                f"the target: {cause}; another name is given under rows.columns, as its 'target'"
            )
    own = {find(name, source, "source").name: each.leniency for name, each in rule.columns.items()}
    excluded, unwanted, warnings = set(), set(), []  # of the source, and of the target
    for name in rule.exclude:
        if found := look_up(name, source):
            excluded.add(found)
        elif found := look_up(name, target):
            unwanted.add(found)
        else:
            warnings.append(f"the excluded column {name} is on neither side")
    rest = [c for c in source if c not in key and c not in excluded and others.get(c.name) not in unwanted]
    pairs = [
        Pair(c, others[c.name], _combined(rule.leniency, own.get(c.name)), bool(own.get(c.name)))
        for c in (*key, *rest)
        if c.name in others
    ]
    if not pairs:
        raise CompareError("the two sides have no column in common")
    return Layout(
        pairs,
        len(key) or len(pairs),
        [column.name for column in rest if column.name not in others],
        [column.name for column in target if column not in others.values() and column not in unwanted],
        warnings,
    )


def _combined(for_all: Leniency, own: Leniency | None) -> Leniency:
    if own is None:
        return for_all
    return Leniency(
        for_all.ignore + own.ignore, for_all.precision if own.precision is None else own.precision
    )
