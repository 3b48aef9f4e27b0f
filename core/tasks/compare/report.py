"""Holds what a comparison found.

The report is stored as JSON beside the attempt's log, so a new field needs a default.
"""

import json
from dataclasses import asdict, dataclass, field

from pydantic import TypeAdapter

# These suffixes replace the `.log` of an attempt's log.
REPORT_SUFFIX = ".report.json"
DIFFERENCES_SUFFIX = ".differences.parquet"


@dataclass(frozen=True, slots=True)
class Measure:
    """The result of a rule that compares one value from each side.

    Values are text, so that no digit is lost. None stands for NULL.
    """

    name: str
    source: str | None
    target: str | None
    difference: str | None  # never negative; None unless both are finite numbers
    within: str
    passed: bool


@dataclass(frozen=True, slots=True)
class DuplicateKey:
    """A key that several rows of one side have."""

    key: list[str | None]
    source: int  # how many rows of the source have this key
    target: int


@dataclass(frozen=True, slots=True)
class RowsResult:
    """The result of the `rows` rule."""

    only_source: int
    only_target: int
    changed: int
    equal: int
    duplicate_keys: int
    null_keys: int  # rows with a NULL in the key; a matched pair counts as one
    by_column: dict[str, int]  # the number of changed rows for each column that has any, largest first
    passed: bool
    difference: int  # how many rows are stored as differences
    within: str
    mode: str
    key: list[str]  # the key's columns; all columns are named as in the source
    columns: list[str]  # the compared columns that are not in the key
    only_source_columns: list[str]  # A column that only the source has fails the rule.
    only_target_columns: list[str]
    duplicates: list[DuplicateKey]  # the first few of the duplicate keys


@dataclass(frozen=True, slots=True)
class CompareReport:
    """The results of all the rules of one comparison."""

    passed: bool
    source: str  # a description of what was read
    target: str
    source_rows: int | None = None  # None after an error, or for a side with no table
    target_rows: int | None = None
    min_rows: Measure | None = None
    row_count: Measure | None = None
    metrics: list[Measure] = field(default_factory=list)
    rows: RowsResult | None = None
    warnings: list[str] = field(default_factory=list)
    error: str | None = None  # why it could not compare, or could not store the differences
    seconds: float = 0

    @property
    def measures(self) -> list[Measure]:
        return [each for each in (self.min_rows, self.row_count, *self.metrics) if each]

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str | bytes) -> "CompareReport":
        return TypeAdapter(cls).validate_json(text)
