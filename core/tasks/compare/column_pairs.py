"""Pairs each column of the source with the target's column that it is compared with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dawnline.core.common.names import fold, unknown_name_message
from dawnline.core.tasks.compare.columns import CompareError, TableColumn
from dawnline.core.tasks.compare.common_types import ComparableValues, comparable_values
from dawnline.core.tasks.compare.conversions import Conversion
from dawnline.core.tasks.compare.definition import Leniency, RowsRule


@dataclass(frozen=True, slots=True)
class ColumnPair:
    """A column of the source and the column of the target that it is compared with."""

    source: TableColumn
    target: TableColumn
    leniency: Leniency = Leniency()
    is_column_leniency: bool = False  # The user set the leniency for this column, not only for all.

    def comparable(
        self, source: str, target: str, source_name: str | None = None, target_name: str | None = None
    ) -> ComparableValues:
        """Return SQL that converts these two SQL expressions to one type.

        `source_name` and `target_name` are SQL for the columns' names, which error messages show.
        """
        conversions = (
            Conversion(source, self.source, "source", source_name),
            Conversion(target, self.target, "target", target_name),
        )
        return comparable_values(*conversions, self.leniency, is_column_leniency=self.is_column_leniency)

    def check_types(self) -> None:
        """Raise CompareError if the two types cannot be compared."""
        self.comparable("c0", "c0")


@dataclass(frozen=True, slots=True)
class ColumnLayout:
    """The columns that a `rows` rule compares, and those that only one side has."""

    pairs: list[ColumnPair]  # The key's columns come first.
    key_width: int  # the number of columns in the key
    only_source: list[str]
    only_target: list[str]
    warnings: list[str]

    def columns_of(self, role: str) -> list[TableColumn]:
        """Return the compared columns of the source or of the target."""
        return [getattr(pair, role) for pair in self.pairs]


def find_column_or_none(name: str, columns: Sequence[TableColumn]) -> TableColumn | None:
    """Return the column that is spelt the same, or else the one that differs only in case."""
    alike = [column for column in columns if fold(column.name) == fold(name)]
    same = [column for column in alike if column.name == name] or alike
    if len(same) > 1:
        raise CompareError(f"the column {name} could be {' or '.join(column.name for column in same)}")
    return same[0] if same else None


def find_column(name: str, columns: Sequence[TableColumn], role: str, what: str = "column") -> TableColumn:
    """Return the column with this name, or raise an error that suggests a similar one."""
    if column := find_column_or_none(name, columns):
        return column
    raise CompareError(f"the {role}: {unknown_name_message(what, name, [each.name for each in columns])}")


def match_columns(
    source: Sequence[TableColumn], target: Sequence[TableColumn], mapped: Mapping[str, str]
) -> dict[str, TableColumn]:
    """Return the target's columns by the source's names.

    The user's mapping is tried first, then the same spelling, then the same name in another case.
    """
    found = {
        find_column(name, source, "source").name: find_column(target_name, target, "target")
        for name, target_name in mapped.items()
    }
    # `str` leaves a name as it is, and `fold` ignores its case.
    for normalize in (str, fold):
        taken = {column.name for column in found.values()}
        unpaired = {normalize(column.name): column for column in reversed(target) if column.name not in taken}
        for column in source:
            if column.name not in found and normalize(column.name) in unpaired:
                found[column.name] = unpaired.pop(normalize(column.name))
    return found


def column_mapping(rule: RowsRule | None) -> dict[str, str]:
    """Return the user's mapping from the source's column names to the target's."""
    return {name: each.target for name, each in rule.columns.items() if each.target} if rule else {}


def plan_columns(
    rule: RowsRule, source: Sequence[TableColumn], target: Sequence[TableColumn]
) -> ColumnLayout:
    """Decide which columns a `rows` rule compares."""
    target_by_source_name = match_columns(source, target, column_mapping(rule))
    key = list(dict.fromkeys(find_column(name, source, "source", "key column") for name in rule.key))
    for column in key:
        if column.name not in target_by_source_name:
            cause = unknown_name_message("key column", column.name, [each.name for each in target])
            raise CompareError(
                f"the target: {cause}; if it has another name there, give that as 'target' under rows.columns"
            )
    leniency_by_column = {
        find_column(name, source, "source").name: each.leniency for name, each in rule.columns.items()
    }
    excluded_source = set()
    excluded_target = set()
    warnings = []
    for name in rule.exclude:
        if found := find_column_or_none(name, source):
            excluded_source.add(found)
        elif found := find_column_or_none(name, target):
            excluded_target.add(found)
        else:
            warnings.append(f"the excluded column {name} is on neither side")
    value_columns = [
        column
        for column in source
        if column not in key
        and column not in excluded_source
        and target_by_source_name.get(column.name) not in excluded_target
    ]
    pairs = []
    for column in (*key, *value_columns):
        if column.name in target_by_source_name:
            own_leniency = leniency_by_column.get(column.name)
            leniency = _combined(rule.leniency, own_leniency)
            pairs.append(ColumnPair(column, target_by_source_name[column.name], leniency, bool(own_leniency)))
    if not pairs:
        raise CompareError("the two sides have no column in common")
    only_source = [column.name for column in value_columns if column.name not in target_by_source_name]
    paired_or_excluded = {*target_by_source_name.values(), *excluded_target}
    only_target = [column.name for column in target if column not in paired_or_excluded]
    key_width = len(key) or len(pairs)  # With no key, the whole row is the key.
    return ColumnLayout(pairs, key_width, only_source, only_target, warnings)


def _combined(for_all: Leniency, for_column: Leniency | None) -> Leniency:
    """Add a column's own leniency to the leniency for all columns. The column's precision wins."""
    if for_column is None:
        return for_all
    precision = for_all.precision if for_column.precision is None else for_column.precision
    return Leniency(for_all.ignore + for_column.ignore, precision)
