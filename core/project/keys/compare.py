"""The keys of a node's `compare`."""

import codecs
import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from dawnline.core.errors import UsageError
from dawnline.core.project.compare_definitions import Aggregate, Ignore, Leniency, Mode, Threshold
from dawnline.core.project.keys import forms
from dawnline.core.project.keys.forms import OrElse, ShortFor
from dawnline.core.project.keys.section import Section
from dawnline.core.project.keys.values import FilePath, Many, Script, Word, keyword, one_of, parsed_by
from dawnline.core.project.yaml_tree import Blank

_THRESHOLD = re.compile(r"((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,2})?)\s*(%?)", re.IGNORECASE)
_DELIMITERS = {"tab": "\t", r"\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}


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
        raise UsageError(f'{text!r} is not a format of dates; write it like "%d/%m/%Y"')
    return text


Within = Annotated[Threshold, parsed_by(_threshold, forms.THRESHOLD)]
Rows = Annotated[int, Field(ge=0)]


class DatasetSection(Section):
    never_blank = ("table", "file")

    connection: Word | None = None
    table: Word | None = None
    file: FilePath | None = None
    where: Script | None = None
    format: Annotated[str, keyword("format", "parquet", "csv", "tsv")] | None = None
    delimiter: Annotated[str, parsed_by(_delimiter)] | None = None
    header: bool | None = None
    header_line: Annotated[int, Field(ge=1, le=1000)] | None = None
    encoding: Annotated[str, parsed_by(_encoding)] | None = None
    null_as: Many[str] = Field(default_factory=list)
    decimal: Literal[".", ","] = "."
    date_format: Many[Annotated[str, parsed_by(_date_format)]] = Field(default_factory=list)


class _LenientSection(Section):
    ignore: Many[Annotated[Ignore, one_of(Ignore)]] = Field(default_factory=list)
    precision: Annotated[int, Field(ge=0, le=30)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _lift_precision(cls, written: Any) -> Any:
        """`precision: 2` may stand among the things to ignore."""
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
    within: Within = Threshold()
    min_rows: Rows = 0


class MetricSection(_LenientSection):
    name: Word | None = None
    column: Many[Word] = Field(default_factory=list)
    target: Word | None = None
    of: Many[Annotated[Aggregate, one_of(Aggregate)]] = Field(default_factory=list)
    source_sql: Script | None = None
    target_sql: Script | None = None
    within: Within = Threshold()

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
    target: Word | None = None


def _as_column(written: Any) -> Any:
    return {"target": written} if isinstance(written, str) else written


class StoreSection(Section):
    connection: Word
    table: Word | None = None


class RowsSection(_LenientSection):
    never_blank = ("key",)

    key: Many[Word] = Field(default_factory=list, min_length=1)
    mode: Annotated[Mode, one_of(Mode)] = Mode.ROW_BY_ROW
    within: Within = Threshold()
    columns: dict[Word, Annotated[ColumnSection, ShortFor(_as_column, key="target")]] = Field(
        default_factory=dict
    )
    exclude: Many[Word] = Field(default_factory=list)
    min_rows: Rows = 0
    store: StoreSection | None = None


def _as_row_count(written: Any) -> Any:
    if not isinstance(written, str):
        return written
    word = written.strip().lower()
    return None if word in ("false", "no") else {} if word in ("", "true", "yes") else {"within": written}


class CompareSection(Section):
    never_blank = ("row_count", "rows")  # a rule that is named must not vanish

    # Optional here, so that `defaults` may hold a part of them.
    source: DatasetSection | None = None
    target: DatasetSection | None = None
    shard_key: Word | None = None
    min_rows: Rows = 0
    row_count: Annotated[RowCountSection | None, OrElse(_as_row_count, other=Within | bool | Blank)] = None
    metrics: Many[MetricSection] = Field(default_factory=list)
    rows: RowsSection | None = None
