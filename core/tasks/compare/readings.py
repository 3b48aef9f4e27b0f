"""SQL that reads a column's values as numbers, moments and so on. Text that is none stops the comparison."""

import re
from dataclasses import dataclass

from dawnline.core.tasks.compare.columns import Column, Kind, Spelling, literal
from dawnline.core.tasks.compare.workbench import Workbench

_MOST_DIGITS = 38
_DAY = r"[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}"
_DISTANT_DAY = r"[0-9]{4,7}-[0-9]{2}-[0-9]{2}( \(BC\))?"
_INCOMPLETE_DAY = r"[0-9]{4}-(0[0-9]|1[0-2])-([0-2][0-9]|3[01])"
_CLOCK = r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,%d}0*)?)?"
_OFFSET = r" ?(Z|UTC|[-+][0-9]{2}(:?[0-9]{2}){0,2})"
_SINGLE = re.compile(r"\bFLOAT(?=[,)\[])")  # in a nested type
_EMPTY_HINT = "', an empty text; if it means NULL, ignore null_vs_empty"
_TRUTHS = {"true": ("true", "t", "yes", "y", "1"), "false": ("false", "f", "no", "n", "0")}


@dataclass(frozen=True, slots=True)
class Reading:
    sql: str  # the value as it is carried
    column: Column
    role: str

    @property
    def is_text(self) -> bool:
        return self.column.is_text

    def shown(self) -> str:
        if self.column.kind is Kind.MOMENT:
            return f"dl_moment_text(({self.sql})::varchar)"
        return self.text()

    def text(self) -> str:
        if re.fullmatch(r"DECIMAL\((\d+), ?\1\)", self.column.type):  # DuckDB writes it as .5
            return f"replace({self.sql}::varchar, '.', '0.')"
        return f"{self.sql}::varchar"

    def numeral(self) -> str:
        match self.column.kind:
            case Kind.BOOLEAN:
                return f"{self.sql}::integer::varchar"
            case Kind.EXACT:
                return self.text() if self.column.is_integer else f"dl_trimmed({self.text()})"
            case Kind.FLOATING:
                return f"dl_float_numeral({self.sql})"
            case Kind.NUMERAL:
                return f"if({self.sql} ilike '%n%', dl_numeral({self.sql}), dl_trimmed({self.sql}))"
        return self._as_number(f"dl_numeral({self._number})")

    def decimal_type(self, workbench: Workbench, relation: str, *, adding: bool = False) -> str | None:
        """Return a type that holds all its numbers exactly, and with `adding` also their sum.

        The type is DOUBLE if some are not finite, and None if they have too many digits.
        """
        whole, scale, is_special, count = workbench.row(
            f"""select max(length(split_part(ltrim(n, '-'), '.', 1))), max(length(split_part(n, '.', 2))),
            bool_or(contains(n, 'n')), count(n) from (select {self.numeral()} as n from {relation})"""
        )
        if is_special:
            return "DOUBLE"
        digits = (whole or 0) + (scale or 0) + (len(str(count)) if adding else 0)
        return f"DECIMAL({_MOST_DIGITS}, {scale or 0})" if digits <= _MOST_DIGITS else None

    def holds_only_numbers(self, workbench: Workbench, relation: str) -> bool:
        """Return whether every text is a number. A blank in a CSV is a NULL."""
        test = f"dl_is_number({self._number})"
        if self.column.kind is Kind.UNTYPED:
            test += f" or {self._word} = ''"
        return not workbench.run(f"select 1 from {relation} where not ({test}) limit 1")

    def floating(self, type: str) -> str:
        """A text is read as the nearest float, but never as zero or infinity because it is out of range."""
        if not self.is_text:
            return f"{self.sql}::{type}"
        refusal = literal(f"the {self.role}'s column {self.column.name} holds a number that no {type} can: ")
        number = self._number
        is_lost = f"{number}::{type} in (0, 'inf', '-inf') and regexp_matches({number}, '^[^eE]*[1-9]')"
        is_short = f"length({number}) < 38 and not contains({number}, 'e') and not contains({number}, 'E')"
        checked = f"if({is_lost}, error({refusal} || left({number}, 200)), {number}::{type})"
        return self._as_number(f"if({is_short}, {number}::{type}, {checked})")

    def boolean(self) -> str:
        if not self.is_text:
            return self.sql
        cases = " ".join(
            f"when lower({self._word}) in {words} then {truth}" for truth, words in _TRUTHS.items()
        )
        return self._or_refused(cases, "true or false")

    def moment(self, type: str) -> str:
        """`type` is a timestamp's. One with no zone is in the workbench's, which is the node's."""
        if self.column.type == "DATE" and not type.endswith("_NS"):
            return f"coalesce(try_cast({self.sql} as {type}), dl_distant_date({self.sql})::{type})"
        if not self.is_text:
            return f"{self.sql}::{type}"
        word, clock = self._word, _CLOCK % (9 if type.endswith("_NS") else 6)
        zoned = "TIMESTAMPTZ_NS" if type.endswith("_NS") else "TIMESTAMPTZ"
        # The casts alone would overlook an offset, a PM or a seventh digit.
        with_seconds = rf"""regexp_replace(
            regexp_replace({word}, ' ([-+Z])', '\1'), '([ T][0-9]+:[0-9]+)([-+Z ])', '\1:00\2')"""
        plain, with_offset = f"'{_DAY}([ T]{clock})?|-?infinity'", f"'{_DAY}[ T]{clock}{_OFFSET}'"
        readable = [
            *(f"try_strptime({word}, {literal(each)})" for each in self.column.csv.date_format),
            f"if(regexp_full_match({word}, {plain}), try_cast({word} as {type}), null)",
            f"if(regexp_full_match({word}, {with_offset}), try_cast({with_seconds} as {zoned}), null)",
            f"if(regexp_full_match({word}, '[0-9]{{8}}'), try_strptime({word}, '%Y%m%d'), null)",
            "null" if type.endswith("_NS") else self._unusual_moment(type),
        ]
        hint = '; if the file spells them otherwise, say how, as in date_format: "%d/%m/%Y"'
        refusal = self._or_refused("", "a date or a timestamp like the other side's", hint)
        return f"coalesce({', '.join(f'({each})::{type}' for each in readable)}, {refusal})"

    def _unusual_moment(self, type: str) -> str:
        """Return SQL that reads incomplete dates, and those before the year 1 or after the year 9999."""
        clock = f"([ T]{_CLOCK % 6})?"
        cases = {
            f"{_INCOMPLETE_DAY}{clock}": "dl_incomplete_date(word)",
            _DISTANT_DAY: f"coalesce(try_cast(word as {type}), dl_distant_date(word::date))",
        }
        for offset, its_type in (("", type), (_OFFSET, "TIMESTAMPTZ")):
            late = f"dl_late_text(word)::{its_type} - dl_late_shift()"
            cases[f"2942[4-7][0-9]-[0-9-]{{5}}{clock}{offset}"] = (
                f"coalesce(try_cast(word as {its_type}), {late})"
            )
            cases[f"{_DISTANT_DAY}{clock}{offset}"] = f"word::{its_type}"
        whens = " ".join(
            f"when regexp_full_match(word, '{each}') then ({sql})::{type}" for each, sql in cases.items()
        )
        return f"[dl_with_era({self._word})].list_transform(lambda word: try(case {whens} end))[1]"

    def span(self) -> str:
        """In nanoseconds, with a month as 30 days, as databases compare intervals."""
        if self.column.type == "TIME_NS":
            return f"epoch_ns({self.sql})::hugeint"
        if self.column.type == "INTERVAL":
            return f"dl_nanoseconds({self.sql})"
        if not self.is_text:
            return f"epoch_us({self.sql})::hugeint * 1000"
        word = self._word
        # The casts alone would overlook an offset, a PM or a last digit.
        interval = f"([-+]?[0-9.]+ ?[a-z]+ ?)*([-+]?[0-9]*{_CLOCK % 6})?"
        cases = (
            f"when regexp_full_match({word}, '{_CLOCK % 9}')"
            f" and try_cast({word} as time_ns) is not null then epoch_ns({word}::time_ns)::hugeint"
            f" when regexp_full_match({word}, '{interval}', 'i') and dl_interval({word}) is not null"
            f" then list_transform([dl_interval({word})], lambda span: dl_nanoseconds(span))[1]"
        )
        return self._or_refused(cases, "a time")

    def as_type_of(self, column: Column) -> str:
        """Return SQL that reads this text, which PostgreSQL wrote, as a value of that column."""
        if column.type == "DATE":
            return f"dl_with_era({self.sql})::date"
        if column.kind is Kind.MOMENT:
            return self.moment(column.type)
        if column.type == "INTERVAL":
            refusal = f"error('cannot read the interval ' || {self.sql})"
            return f"if({self.sql} is null, null, coalesce(dl_interval({self.sql}), {refusal}))"
        if column.kind is Kind.BINARY:
            return f"unhex(substr({self.sql}, 3))"
        return f"{self.sql}::{column.type}"

    def uuid(self) -> str:
        return f"coalesce(try_cast({self.sql} as uuid)::varchar, {self.sql})" if self.is_text else self.text()

    def binary(self) -> str:
        if self.column.spelling is Spelling.HEX:
            return f"unhex(substr({self.sql}, 3))"
        if self.column.kind is Kind.UNTYPED:
            return f"coalesce(try_cast({self.sql} as blob), encode({self.sql}))"
        return f"encode({self.sql})" if self.is_text else self.sql

    def json(self, other: Column) -> str:
        """A 32-bit float is widened against a double. Against all else it is its shortest decimal."""
        if self.column.kind is not Kind.NESTED:
            return f"dl_json({self.sql}::varchar)"
        value = self.sql
        if _SINGLE.search(self.column.type) and "DOUBLE" not in (other.item_type or other.type):
            for type in ("VARCHAR", "DOUBLE"):
                value += f"::{_SINGLE.sub(type, self.column.type)}"
        return f"dl_json(to_json({value})::varchar)"

    @property
    def _word(self) -> str:
        return f"trim({self.sql})"

    @property
    def _number(self) -> str:
        return f"translate({self._word}, ',.', '.,')" if self.column.csv.decimal == "," else self._word

    def _as_number(self, value: str) -> str:
        number = self._number
        hint = "" if self.column.csv.decimal == "," else '; for decimal commas, add decimal: ","'
        cases = f"when {self._word} = '' then null when dl_is_number({number}) then {value}"
        return self._or_refused(cases, "a number", hint)

    def _or_refused(self, cases: str, wanted: str, hint: str = "") -> str:
        """A blank is NULL only in a CSV."""
        before = literal(f"the {self.role}'s column {self.column.name} holds '")
        if self.column.kind is Kind.UNTYPED:
            cases = f"when {self._word} = '' then null {cases}"
            hint += "; if it means NULL, add it to null_as"
        else:
            hint = ""
        after = literal(f"', which is not {wanted}{hint}")
        refusal = f"error({before} || left({self.sql}, 200) || {after})"
        empty = f"when {self.sql} = '' then error({before} || {literal(_EMPTY_HINT)})"
        return f"case when {self.sql} is null then null {cases} {empty} else {refusal} end"
