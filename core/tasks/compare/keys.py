"""Defines the keys of a node's `compare`, and checks each value."""

import codecs
import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from dawnline.core.common.errors import UsageError
from dawnline.core.common.yaml_tree import YamlBlank
from dawnline.core.interfaces.keys import forms
from dawnline.core.interfaces.keys.forms import OrElse, ShortFor
from dawnline.core.interfaces.keys.section import Section
from dawnline.core.interfaces.keys.values import FilePath, Many, Script, Word, keyword, one_of, parsed_by
from dawnline.core.tasks.compare.definition import Aggregate, Ignore, Leniency, Mode, Threshold

# This matches 5, 0.01, 1e-6 or 0.1%. Its groups are the number and the percent sign.
_THRESHOLD = re.compile(r"((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,2})?)\s*(%?)", re.IGNORECASE)
_DELIMITERS = {"tab": "\t", r"\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_MIN_ROWS = "Fail if a side has fewer rows."
_WITHIN = "The difference allowed: exact (the default), a number, or a share like 0.1%."
_CONNECTION = "A connection in dawnline.yaml."


def _threshold(text: str) -> Threshold:
    if text.strip().lower() == "exact":
        return Threshold()
    if found := _THRESHOLD.fullmatch(text.strip()):
        return Threshold(Decimal(found[1]), percent=bool(found[2]))
    raise UsageError(f"{text!r} is not a threshold; write exact, a number like 0.01, or a share like 0.1%")


def _delimiter(text: str) -> str:
    sign = _DELIMITERS.get(text.lower(), text)
    if len(sign) != 1 or sign in '"\r\n':
        raise UsageError(f'{text!r} is not one character; write it like ";" or tab')
    return sign


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise UsageError(f"unknown encoding {text!r}; write it like gbk, cp1252 or utf-16") from None
    return codecs.lookup(text).name


def _date_format(text: str) -> str:
    if not re.search("%[Yy]", text):
        raise UsageError(f'{text!r} is not a date format; write it like "%d/%m/%Y"')
    return text


Within = Annotated[Threshold, parsed_by(_threshold, forms.THRESHOLD)]
RowCount = Annotated[int, Field(ge=0)]
_Ignore = Annotated[Ignore, one_of(Ignore)]
_IgnoreOrPrecision = _Ignore | dict[Annotated[str, forms.keywords("precision")], int]


class DatasetSection(Section):
    """The keys of `source` or `target`."""

    never_blank = ("table", "file")

    connection: Word | None = Field(None, description=_CONNECTION)
    table: Word | None = Field(None, description="A table on that connection.")
    file: FilePath | None = Field(None, description="A Parquet, CSV or TSV file, or a pattern of several.")
    where: Script | None = Field(None, description="A filter, in this side's own SQL.")
    format: Annotated[str, keyword("format", "parquet", "csv", "tsv")] | None = Field(
        None, description="The file's format. Default: taken from the end of its name."
    )
    delimiter: Annotated[str, parsed_by(_delimiter)] | None = Field(
        None, description='The delimiter of a CSV file, like ";" or tab.'
    )
    header: bool | None = Field(
        None, description="Whether a CSV file has a header. With false, its columns are matched by position."
    )
    header_line: Annotated[int, Field(ge=1, le=1000)] | None = Field(
        None, description="The line of a CSV file's header."
    )
    encoding: Annotated[str, parsed_by(_encoding)] | None = Field(
        None, description="The encoding of a CSV file, like gbk. Default: UTF-8."
    )
    null_as: Many[str] = Field(default_factory=list, description="Texts that stand for NULL in a CSV file.")
    decimal: Literal[".", ","] = Field(".", description="The decimal sign in a CSV file.")
    date_format: Many[Annotated[str, parsed_by(_date_format)]] = Field(
        default_factory=list, description='The format of dates in a CSV file, like "%d/%m/%Y".'
    )


class _LenientSection(Section):
    ignore: Annotated[Many[_Ignore], forms.WrittenAs(Many[_IgnoreOrPrecision])] = Field(
        default_factory=list, description="Differences that count as equal."
    )
    precision: Annotated[int, Field(ge=0, le=30)] | None = Field(
        None, description="Numbers are equal if they agree to this many decimal places."
    )

    @model_validator(mode="before")
    @classmethod
    def _lift_precision(cls, written: Any) -> Any:
        """Accept `precision: 2` as an item of the `ignore` list too."""
        if not (isinstance(written, dict) and "ignore" in written):
            return written
        items = written["ignore"] if isinstance(written["ignore"], list) else [written["ignore"]]
        lifted = [item for item in items if isinstance(item, dict) and list(item) == ["precision"]]
        rest = [item for item in items if item not in lifted]
        return {**lifted[-1], **written, "ignore": rest} if lifted else written

    @property
    def leniency(self) -> Leniency:
        return Leniency(tuple(self.ignore), self.precision)


class RowCountSection(Section):
    """The keys of `row_count`."""

    within: Within = Field(Threshold(), description=_WITHIN)
    min_rows: RowCount = Field(0, description=_MIN_ROWS)


class MetricSection(_LenientSection):
    """The keys of one item of `metrics`."""

    name: Word | None = Field(None, description="Its name in the report.")
    column: Many[Word] = Field(
        default_factory=list,
        description="The columns to aggregate. Default: every numeric one that both sides have.",
    )
    target: Word | None = Field(None, description="The column's name in the target, if it is different.")
    of: Many[Annotated[Aggregate, one_of(Aggregate)]] = Field(
        default_factory=list, description="The aggregates to compare."
    )
    source_sql: Script | None = Field(None, description="A query that gives one value for the source.")
    target_sql: Script | None = Field(None, description="A query that gives one value for the target.")
    within: Within = Field(Threshold(), description=_WITHIN)

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.source_sql or self.target_sql:
            if not (self.source_sql and self.target_sql):
                raise ValueError("a custom metric needs both 'source_sql' and 'target_sql'")
            if self.column or self.target or self.of:
                raise ValueError("a metric has either SQL, or 'column' and 'of', not both")
        elif not self.of:
            raise ValueError("a metric needs 'of' (sum, avg, min, max, count), or SQL for each side")
        elif self.target and len(self.column) != 1:
            raise ValueError("'target' is the name in the target of one 'column'")
        return self


class ColumnSection(_LenientSection):
    """The keys of one column under `rows.columns`."""

    target: Word | None = Field(None, description="Its name in the target.")


def _as_column(written: Any) -> Any:
    """Expand the short form: `amount: total` means `amount: {target: total}`."""
    return {"target": written} if isinstance(written, str) else written


class StoreSection(Section):
    """The keys of `rows.store`."""

    connection: Word = Field(description=_CONNECTION)
    table: Word | None = Field(None, description="The table for the differing rows.")


class RowsSection(_LenientSection):
    """The keys of `rows`."""

    never_blank = ("key",)

    key: Many[Word] = Field(
        default_factory=list,
        min_length=1,
        description="The columns by which rows are matched. Default: whole rows.",
    )
    mode: Annotated[Mode, one_of(Mode)] = Field(
        Mode.ROW_BY_ROW, description="With contained, the target may have more rows. Default: row_by_row."
    )
    within: Within = Field(Threshold(), description=_WITHIN)
    columns: dict[Word, Annotated[ColumnSection, ShortFor(_as_column, key="target")]] = Field(
        default_factory=dict,
        description="For a column of the source, its name in the target and what to ignore.",
    )
    exclude: Many[Word] = Field(default_factory=list, description="Columns that are not compared.")
    min_rows: RowCount = Field(0, description=_MIN_ROWS)
    store: StoreSection | None = Field(None, description="Where to write the differing rows.")


def _as_row_count(written: Any) -> Any:
    """Expand the short forms: `row_count: 1%` sets `within`, and true or false turns the rule on or off."""
    if not isinstance(written, str):
        return written
    word = written.strip().lower()
    if word in ("false", "no"):
        return None
    return {} if word in ("", "true", "yes") else {"within": written}


class CompareSection(Section):
    """The keys of `compare`."""

    never_blank = ("row_count", "rows")  # A rule that is named with no value must still run.

    # The sides are optional here, so that `defaults` may hold a part of them.
    source: DatasetSection | None = Field(
        None, description="The side to compare against: a connection and a table, or a file."
    )
    target: DatasetSection | None = Field(None, description="The side that should agree with the source.")
    shard_key: Word | None = Field(
        None, description="A column by which the source is read in four ranges at once."
    )
    min_rows: RowCount = Field(0, description=_MIN_ROWS)
    row_count: Annotated[RowCountSection | None, OrElse(_as_row_count, other=Within | bool | YamlBlank)] = (
        Field(None, description="Compare the numbers of rows.")
    )
    metrics: Many[MetricSection] = Field(
        default_factory=list, description="Compare aggregates of columns, or the values of two queries."
    )
    rows: RowsSection | None = Field(None, description="Compare every row.")
