"""Reads a Snowflake table for a comparison."""

from dawnline.core.connectors.shared.warehouses.compare_side import WarehouseSide
from dawnline.core.connectors.shared.warehouses.type_rules import TypeRule
from dawnline.core.tasks.compare.columns import TableColumn

# DuckDB's timestamps with nanoseconds hold only these years. With microseconds, they hold all of Snowflake's.
_NANOSECOND_YEARS = range(1678, 2262)
_FAR_DATES = " with far dates"  # This is added to the type of a column that has other years, such as 9999.
_WITHOUT_NANOSECONDS = (
    "case when {} not like '%000' then error('cannot compare ' || {} || ', because its column has both"
    " nanoseconds and a year outside 1678 to 2261; use a `where`, or leave the column out') else {} end"
)

# Times and wide numbers travel as text, because the driver would drop their nanoseconds or be slow.
_TEXT = "to_varchar({})"
_TIME = "to_varchar({}, 'HH24:MI:SS.FF9')"
_TIMESTAMP = "to_varchar({}::timestamp_ntz, 'YYYY-MM-DD HH24:MI:SS.FF9')"
_IN_UTC = _TIMESTAMP.format("convert_timezone('UTC', {})")
_JSON = "to_json({}::variant)"
# Snowflake writes an array's SQL NULL as `undefined`, which is not JSON. This changes it to `null`.
# It puts a mark after each string and after each bare `undefined`, so that no string's content changes.
_READ_JSON = (
    r"""replace(replace(regexp_replace({}, '"(?:[^"\\]|\\.)*"|undefined', '\0' || chr(1), 'g'),"""
    " 'undefined' || chr(1), 'null'), chr(1), '')"
)


def _timestamp_rules(pattern: str, type: str, send: str, zone: str = "") -> list[TypeRule]:
    return [
        TypeRule(rf"{pattern}\([0-6]\)", type, send, f"{{}} || '{zone}'", identity="{}"),
        TypeRule(rf"{pattern}\(\d\)", f"{type}_NS", send, f"{{}} || '{zone}'", identity="{}"),
        TypeRule(
            f"{pattern}.*{_FAR_DATES}", type, send, f"{_WITHOUT_NANOSECONDS} || '{zone}'", identity="{}"
        ),
    ]


class SnowflakeSide(WarehouseSide):
    """A table or a view in Snowflake."""

    type_rules = (
        TypeRule(r"NUMBER\((\d|1[0-8]),0\)", "BIGINT", identity="{}"),
        TypeRule(r"NUMBER\(\d+,0\)", "HUGEINT", _TEXT, identity="{}"),
        TypeRule(r"NUMBER\((\d+),(\d+)\)", r"DECIMAL(\1,\2)", _TEXT, identity="{}"),
        TypeRule("FLOAT", "DOUBLE", identity="{}"),
        TypeRule("BOOLEAN", "BOOLEAN", identity="{}"),
        TypeRule("VARCHAR", "VARCHAR", identity="hex_encode({})"),  # A collation may ignore case or spaces.
        TypeRule("BINARY", "BLOB", identity="{}"),
        TypeRule("DATE", "DATE", "to_varchar({}, 'YYYY-MM-DD')", identity="{}"),
        TypeRule(r"TIME\([0-6]\)", "TIME", _TIME, identity="{}"),
        TypeRule(r"TIME\(\d\)", "TIME_NS", _TIME, identity="{}"),
        *_timestamp_rules("TIMESTAMP_NTZ", "TIMESTAMP", _TIMESTAMP),
        *_timestamp_rules("TIMESTAMP_L?TZ", "TIMESTAMPTZ", _IN_UTC, "+00"),
        TypeRule("VARIANT|OBJECT|ARRAY|MAP", "JSON", _JSON, _READ_JSON, identity=f"hex_encode({_JSON})"),
    )
    bigint_type = "NUMBER(18,0)"
    double_type = "FLOAT"
    is_nan = "{} = 'NaN'::double"

    def open(self) -> None:
        super().open()
        far = self._columns_with_far_dates()
        self.columns = [
            self.column_of(column.name, column.declared + _FAR_DATES) if column in far else column
            for column in self.columns
        ]

    def _columns_with_far_dates(self) -> list[TableColumn]:
        """Return the columns that do not fit DuckDB's timestamps with nanoseconds."""
        columns = [column for column in self.columns if column.type in ("TIMESTAMP_NS", "TIMESTAMPTZ_NS")]
        if not columns:
            return []
        ends = [f"year({end}({self.name_of(column)}))" for column in columns for end in ("min", "max")]
        years = self.query(f"select {', '.join(ends)} {self.from_clause}")[0]
        return [
            column
            for column, first, last in zip(columns, years[::2], years[1::2], strict=True)
            if first is not None and not (first in _NANOSECOND_YEARS and last in _NANOSECOND_YEARS)
        ]
