"""Writes SQL that reads a column's values as numbers, timestamps and so on.

A text that cannot be read as the wanted type stops the comparison with an error.
The SQL functions whose names begin with `dl_` are defined in macros.py.
"""

import re
from dataclasses import dataclass

from dawnline.core.tasks.compare.columns import ColumnKind, Spelling, TableColumn, literal
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase

_MOST_DECIMAL_DIGITS = 38
_DAY = r"[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}"  # 2026-03-01 or 2026/3/1
_DISTANT_DAY = r"[0-9]{4,7}-[0-9]{2}-[0-9]{2}( \(BC\))?"  # 12026-03-01 or 0044-03-15 (BC)
_INCOMPLETE_DAY = r"[0-9]{4}-(0[0-9]|1[0-2])-([0-2][0-9]|3[01])"  # 1980-00-00, which MySQL allows
# This matches 9:30 or 09:30:00.25. Its %d is the most digits that the fraction may have.
_TIME_OF_DAY = r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,%d}0*)?)?"
_OFFSET = r" ?(Z|UTC|[-+][0-9]{2}(:?[0-9]{2}){0,2})"  # Z, UTC, +08 or -05:30
_NESTED_FLOAT = re.compile(r"\bFLOAT(?=[,)\[])")  # the FLOAT in FLOAT[] or in STRUCT(a FLOAT)
_EMPTY_HINT = "', an empty text; if it means NULL, ignore null_vs_empty"
_BOOLEAN_WORDS = {"true": ("true", "t", "yes", "y", "1"), "false": ("false", "f", "no", "n", "0")}


@dataclass(frozen=True, slots=True)
class Conversion:
    """One value of a column. Most methods return SQL that converts it to the type in their name."""

    sql: str  # the value as the scratch database holds it
    column: TableColumn
    role: str  # source or target, for error messages
    name_sql: str | None = None  # SQL for the column's name in error messages, if it is not a constant

    @property
    def is_text(self) -> bool:
        return self.column.is_text

    def shown(self) -> str:
        """Return SQL for the text that a report shows."""
        if self.column.kind is ColumnKind.DATETIME:
            return f"dl_timestamp_text(({self.sql})::varchar)"
        return self.text()

    def text(self) -> str:
        # In a type with no digit before the point, such as DECIMAL(1,1), DuckDB writes 0.5 as .5
        if re.fullmatch(r"DECIMAL\((\d+), ?\1\)", self.column.type):
            return f"replace({self.sql}::varchar, '.', '0.')"
        return f"{self.sql}::varchar"

    def numeral(self) -> str:
        """Return SQL for the number as a numeral: exact text in one plain form, such as 1.5 for +1.50."""
        match self.column.kind:
            case ColumnKind.BOOLEAN:
                return f"{self.sql}::integer::varchar"
            case ColumnKind.EXACT:
                return self.text() if self.column.is_integer else f"dl_trimmed({self.text()})"
            case ColumnKind.FLOATING:
                return f"dl_float_numeral({self.sql})"
            case ColumnKind.NUMERAL:
                # Only NaN and Infinity have an n in them.
                return f"if({self.sql} ilike '%n%', dl_numeral({self.sql}), dl_trimmed({self.sql}))"
        return self._as_number(f"dl_numeral({self._number_text})")

    def decimal_type(self, scratch: ScratchDatabase, relation: str, *, for_sum: bool = False) -> str | None:
        """Return a type that holds all the column's numbers exactly, and with `for_sum` also their sum.

        The type is DOUBLE if some are not finite, and None if they have too many digits.
        """
        # Find the most digits before and after the point. Only `nan` and `inf` contain an n.
        whole, scale, has_nan_or_inf, count = scratch.row(
            f"""select max(length(split_part(ltrim(n, '-'), '.', 1))), max(length(split_part(n, '.', 2))),
            bool_or(contains(n, 'n')), count(n) from (select {self.numeral()} as n from {relation})"""
        )
        if has_nan_or_inf:
            return "DOUBLE"
        digits = (whole or 0) + (scale or 0) + (len(str(count)) if for_sum else 0)
        return f"DECIMAL({_MOST_DECIMAL_DIGITS}, {scale or 0})" if digits <= _MOST_DECIMAL_DIGITS else None

    def holds_only_numbers(self, scratch: ScratchDatabase, relation: str) -> bool:
        """Return whether every text is a number. A blank in a CSV is a NULL."""
        test = f"dl_is_number({self._number_text})"
        if self.column.kind is ColumnKind.UNTYPED:
            test += f" or {self._trimmed} = ''"
        return not scratch.run(f"select 1 from {relation} where not ({test}) limit 1")

    def floating(self, type: str) -> str:
        """Read a text as the nearest float. One that is out of range is an error, not zero or infinity."""
        if not self.is_text:
            return f"{self.sql}::{type}"
        message_start = self._message_start(f" holds a number that no {type} can: ")
        number = self._number_text
        # A number is out of range if it has a digit from 1 to 9, but is read as zero or infinity.
        is_out_of_range = (
            f"{number}::{type} in (0, 'inf', '-inf') and regexp_matches({number}, '^[^eE]*[1-9]')"
        )
        # A short number with no exponent is always in range, so it skips that slow test.
        is_short = f"length({number}) < 38 and not contains({number}, 'e') and not contains({number}, 'E')"
        checked = f"if({is_out_of_range}, error({message_start} || left({number}, 200)), {number}::{type})"
        return self._as_number(f"if({is_short}, {number}::{type}, {checked})")

    def boolean(self) -> str:
        if not self.is_text:
            return self.sql
        cases = " ".join(
            f"when lower({self._trimmed}) in {words} then {truth}" for truth, words in _BOOLEAN_WORDS.items()
        )
        return self._or_error(cases, "true or false")

    def timestamp(self, type: str) -> str:
        """Convert to the timestamp type `type`. A value with no time zone is in the node's zone."""
        if self.column.type == "DATE" and not type.endswith("_NS"):
            return f"coalesce(try_cast({self.sql} as {type}), dl_distant_date({self.sql})::{type})"
        if not self.is_text:
            return f"{self.sql}::{type}"
        word = self._trimmed
        clock = _TIME_OF_DAY % (9 if type.endswith("_NS") else 6)
        zoned = "TIMESTAMPTZ_NS" if type.endswith("_NS") else "TIMESTAMPTZ"
        # A cast alone would ignore an offset, a PM or extra digits, so patterns check the text first.
        # This rewrites 09:30 +08 as 09:30:00+08, which DuckDB can cast.
        with_seconds = rf"""regexp_replace(
            regexp_replace({word}, ' ([-+Z])', '\1'), '([ T][0-9]+:[0-9]+)([-+Z ])', '\1:00\2')"""
        plain = f"'{_DAY}([ T]{clock})?|-?infinity'"
        with_offset = f"'{_DAY}[ T]{clock}{_OFFSET}'"
        parsers = [
            *(f"try_strptime({word}, {literal(each)})" for each in self.column.csv.date_format),
            f"if(regexp_full_match({word}, {plain}), try_cast({word} as {type}), null)",
            f"if(regexp_full_match({word}, {with_offset}), try_cast({with_seconds} as {zoned}), null)",
            f"if(regexp_full_match({word}, '[0-9]{{8}}'), try_strptime({word}, '%Y%m%d'), null)",
            "null" if type.endswith("_NS") else self._unusual_timestamp(type),
        ]
        hint = '; if the file spells them otherwise, say how, as in date_format: "%d/%m/%Y"'
        error_sql = self._or_error("", "a date or a timestamp like the other side's", hint)
        return f"coalesce({', '.join(f'({each})::{type}' for each in parsers)}, {error_sql})"

    def _unusual_timestamp(self, type: str) -> str:
        """Return SQL that reads incomplete dates, and those before the year 1 or after the year 9999."""
        clock = f"([ T]{_TIME_OF_DAY % 6})?"
        cases = {  # Each pattern has the SQL that reads a text which matches it.
            f"{_INCOMPLETE_DAY}{clock}": "dl_incomplete_date(word)",
            _DISTANT_DAY: f"coalesce(try_cast(word as {type}), dl_distant_date(word::date))",
        }
        for offset, read_type in (("", type), (_OFFSET, "TIMESTAMPTZ")):
            # PostgreSQL's last years, up to 294276, are beyond DuckDB's. macros.py gives them stand-ins.
            late = f"dl_late_text(word)::{read_type} - dl_late_shift()"
            cases[f"2942[4-7][0-9]-[0-9-]{{5}}{clock}{offset}"] = (
                f"coalesce(try_cast(word as {read_type}), {late})"
            )
            cases[f"{_DISTANT_DAY}{clock}{offset}"] = f"word::{read_type}"
        whens = " ".join(
            f"when regexp_full_match(word, '{each}') then ({sql})::{type}" for each, sql in cases.items()
        )
        return f"[dl_with_era({self._trimmed})].list_transform(lambda word: try(case {whens} end))[1]"

    def duration(self) -> str:
        """Convert a time or an interval to nanoseconds. A month has 30 days, as it has in databases."""
        if self.column.type == "TIME_NS":
            return f"epoch_ns({self.sql})::hugeint"
        if self.column.type == "INTERVAL":
            return f"dl_nanoseconds({self.sql})"
        if not self.is_text:
            return f"epoch_us({self.sql})::hugeint * 1000"
        word = self._trimmed
        # A cast alone would ignore an offset, a PM or extra digits, so patterns check the text first.
        # This one matches an interval like `1 mon 2 days -03:00:00`.
        interval = f"([-+]?[0-9.]+ ?[a-z]+ ?)*([-+]?[0-9]*{_TIME_OF_DAY % 6})?"
        cases = (
            f"when regexp_full_match({word}, '{_TIME_OF_DAY % 9}')"
            f" and try_cast({word} as time_ns) is not null then epoch_ns({word}::time_ns)::hugeint"
            f" when regexp_full_match({word}, '{interval}', 'i') and dl_interval({word}) is not null"
            f" then list_transform([dl_interval({word})], lambda span: dl_nanoseconds(span))[1]"
        )
        return self._or_error(cases, "a time")

    def as_type_of(self, column: TableColumn) -> str:
        """Return SQL that reads this text, which PostgreSQL wrote, as a value of that column."""
        if column.type == "DATE":
            return f"dl_with_era({self.sql})::date"
        if column.kind is ColumnKind.DATETIME:
            return self.timestamp(column.type)
        if column.type == "INTERVAL":
            error_sql = f"error('cannot read the interval ' || {self.sql})"
            return f"if({self.sql} is null, null, coalesce(dl_interval({self.sql}), {error_sql}))"
        if column.kind is ColumnKind.BINARY:
            return f"unhex(substr({self.sql}, 3))"
        return f"{self.sql}::{column.type}"

    def uuid(self) -> str:
        return f"coalesce(try_cast({self.sql} as uuid)::varchar, {self.sql})" if self.is_text else self.text()

    def binary(self) -> str:
        if self.column.spelling is Spelling.HEX:
            return f"unhex(substr({self.sql}, 3))"
        if self.column.kind is ColumnKind.UNTYPED:
            return f"coalesce(try_cast({self.sql} as blob), encode({self.sql}))"
        return f"encode({self.sql})" if self.is_text else self.sql

    def json(self, other: TableColumn) -> str:
        """Convert to normalised JSON.

        If the other column has doubles, a 32-bit float keeps its exact value, as in 0.10000000149.
        Otherwise it becomes its shortest decimal, as in 0.1.
        """
        if self.column.kind is not ColumnKind.NESTED:
            return f"dl_json({self.sql}::varchar)"
        value = self.sql
        if _NESTED_FLOAT.search(self.column.type) and "DOUBLE" not in (other.item_type or other.type):
            # A cast through text turns the float 0.1 into the double 0.1, and not into 0.10000000149.
            for type in ("VARCHAR", "DOUBLE"):
                value += f"::{_NESTED_FLOAT.sub(type, self.column.type)}"
        return f"dl_json(to_json({value})::varchar)"

    @property
    def _trimmed(self) -> str:
        return f"trim({self.sql})"

    @property
    def _number_text(self) -> str:
        """Return SQL for the trimmed text with a decimal point, even if the file uses a decimal comma."""
        return f"translate({self._trimmed}, ',.', '.,')" if self.column.csv.decimal == "," else self._trimmed

    def _as_number(self, value: str) -> str:
        number = self._number_text
        hint = "" if self.column.csv.decimal == "," else '; for decimal commas, add decimal: ","'
        cases = f"when {self._trimmed} = '' then null when dl_is_number({number}) then {value}"
        return self._or_error(cases, "a number", hint)

    def _message_start(self, words: str) -> str:
        """Return SQL for a text that names the column, and continues with these words."""
        before_name = f"the {self.role}'s column "
        if self.name_sql is None:
            return literal(before_name + self.column.name + words)
        return f"{literal(before_name)} || {self.name_sql} || {literal(words)}"

    def _or_error(self, cases: str, wanted: str, hint: str = "") -> str:
        """Return a CASE that raises an error if none of `cases` applies. A blank is NULL only in a CSV."""
        message_start = self._message_start(" holds '")
        if self.column.kind is ColumnKind.UNTYPED:
            cases = f"when {self._trimmed} = '' then null {cases}"
            hint += "; if it means NULL, add it to null_as"
        else:
            hint = ""
        message_end = literal(f"', which is not {wanted}{hint}")
        error_sql = f"error({message_start} || left({self.sql}, 200) || {message_end})"
        empty = f"when {self.sql} = '' then error({message_start} || {literal(_EMPTY_HINT)})"
        return f"case when {self.sql} is null then null {cases} {empty} else {error_sql} end"
