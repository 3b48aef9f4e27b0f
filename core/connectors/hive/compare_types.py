"""Says how each type of Hive and of Spark is sent to the scratch database with no loss."""

import re
from dataclasses import replace
from typing import NamedTuple

from dawnline.core.connectors.hive.dialect import DIALECT
from dawnline.core.connectors.shared.warehouses.type_rules import UNREADABLE, TypeRule, fill, find_rule
from dawnline.core.sql.parameters import string_literal
from dawnline.core.tasks.compare.columns import Spelling, quoted

_TEXT = "cast({} as string)"
_BYTES = "cast({} as binary)"
_COMMON_RULES = (
    TypeRule("boolean", "BOOLEAN", identity="{}"),
    TypeRule("tinyint", "TINYINT", identity="{}"),
    TypeRule("smallint", "SMALLINT", identity="{}"),
    TypeRule("int", "INTEGER", identity="{}"),
    TypeRule("bigint", "BIGINT", identity="{}"),
    TypeRule(r"decimal\((\d+), ?(\d+)\)", r"DECIMAL(\1,\2)", send=_TEXT, identity="{}"),
    TypeRule("float", "FLOAT", send="cast({} as double)", identity="{}"),
    TypeRule("double", "DOUBLE", identity="{}"),
    TypeRule("binary", "BLOB", identity="{}"),
    TypeRule("void|null", "NULL", send=_TEXT),
)
# A string may hold any bytes. As text, the server would replace each invalid byte with the same character.
_STRING = TypeRule(r"string|varchar(\(\d+\))?", "VARCHAR", _BYTES, "decode({})", _BYTES, has_same_order=True)
_CHAR = TypeRule(
    r"char(\(\d+\))?( collate .*)?", "VARCHAR", _BYTES, "rtrim(decode({}), ' ')", spelling=Spelling.PADDED
)

HIVE_RULES = (
    *_COMMON_RULES,
    _STRING,
    _CHAR,
    TypeRule("date", "DATE", send=_TEXT, identity="{}"),
    # Hive's TIMESTAMP has no zone. DuckDB's type with nanoseconds gives an error outside 1678 to 2261.
    TypeRule("timestamp", "TIMESTAMP_NS", send=_TEXT, identity="{}"),
    # Hive sends nested values as JSON, which is exact only for some types of items.
    TypeRule(r"(array|map|struct)<(?!.*\b(binary|float|double|timestamp|char|uniontype)\b).*", "JSON"),
)
_SPARK_RULES = (
    *_COMMON_RULES,
    _STRING,
    _CHAR,
    replace(_STRING, pattern=r"(string|varchar\(\d+\)) collate .*", has_same_order=False),
    TypeRule("date", "DATE", "unix_date({})", "date '1970-01-01' + {}", "{}"),
    # Spark's TIMESTAMP is an instant. Its text has no zone, so it is the same in an hour that occurs twice.
    TypeRule("timestamp", "TIMESTAMPTZ", "unix_micros({})", "make_timestamptz({})", "{}"),
    TypeRule("timestamp_ntz", "TIMESTAMP", _TEXT, "ltrim({}, '+')", "{}"),
    TypeRule(r"time\([0-6]\)", "TIME", _TEXT, identity="{}"),
    TypeRule(
        "interval (year|month)( to month)?",
        "INTERVAL",
        "cast(cast({} as interval month) as int)",
        "to_months({})",
    ),
    TypeRule(
        r"interval (day|hour|minute|second)( to \w+)?",
        "INTERVAL",
        "cast(cast(cast({} as interval second) as decimal(19,6)) * 1000000 as bigint)",
        "to_microseconds({})",
    ),
    TypeRule("variant", "JSON", "to_json({})"),
)
# Inside a nested value, each item is sent as text that DuckDB can cast to the item's type.
_ITEM_TEXTS = {
    "BLOB": r"regexp_replace(hex({}), '(..)', concat(repeat(chr(92), 2), 'x$1'))",
    "TIMESTAMPTZ": "date_format({}, 'yyyy-MM-dd HH:mm:ss.SSSSSSxxxxx')",
}
_NESTED = re.compile(r"(array|map|struct)<(.*)>", re.DOTALL)


class _NestedPart(NamedTuple):
    """Describes a nested value, or one of its items."""

    type: str  # DuckDB's type
    text_type: str  # the same type, with VARCHAR in place of each item's type
    send: str  # Spark's SQL that turns each item into text


class _UnreadableTypeError(Exception):
    pass


def spark_rule(declared: str) -> TypeRule:
    if not _NESTED.fullmatch(declared):
        return find_rule(_SPARK_RULES, declared)
    try:
        part = _nested_part(declared, "{}", 0)
    except _UnreadableTypeError:
        return TypeRule("", UNREADABLE)
    send = f"to_json({part.send}, map('ignoreNullFields', 'false'))"
    return TypeRule("", part.type, send, f"{{}}::json::{part.text_type}")


def _nested_part(declared: str, value: str, depth: int) -> _NestedPart:
    found = _NESTED.fullmatch(declared)
    if not found:
        rule = find_rule(_SPARK_RULES, declared)
        if rule.type in (UNREADABLE, "INTERVAL", "JSON"):
            raise _UnreadableTypeError
        text = "rtrim({})" if rule.spelling is Spelling.PADDED else _ITEM_TEXTS.get(rule.type, _TEXT)
        return _NestedPart(rule.column("", declared).type, "VARCHAR", fill(text, value))
    inner = _split_types(found[2])
    variable = f"dawnline_item{depth}"
    if found[1] == "array" and len(inner) == 1:
        item = _nested_part(inner[0], variable, depth + 1)
        return _NestedPart(
            f"{item.type}[]", f"{item.text_type}[]", f"transform({value}, {variable} -> {item.send})"
        )
    if found[1] == "map" and len(inner) == 2 and not _NESTED.fullmatch(inner[0]):
        key = _nested_part(inner[0], f"{variable}.key", depth + 1)
        item = _nested_part(inner[1], f"{variable}.value", depth + 1)
        entries = f"transform(map_entries({value}), {variable} -> struct({key.send}, {item.send}))"
        return _NestedPart(
            f"MAP({key.type}, {item.type})", f"MAP(VARCHAR, {item.text_type})", f"map_from_entries({entries})"
        )
    if found[1] == "struct":
        return _struct_part(inner, value, depth)
    raise _UnreadableTypeError


def _struct_part(fields: list[str], value: str, depth: int) -> _NestedPart:
    parts = {}
    for field in fields:
        name, _, declared = field.partition(":")
        parts[name] = _nested_part(declared, f"{value}.{DIALECT.quote_name(name)}", depth)
    types = ", ".join(f"{quoted(name)} {part.type}" for name, part in parts.items())
    text_types = ", ".join(f"{quoted(name)} {part.text_type}" for name, part in parts.items())
    cells = ", ".join(f"{string_literal(name, DIALECT)}, {part.send}" for name, part in parts.items())
    send = f"if({value} is null, null, named_struct({cells}))"
    return _NestedPart(f"STRUCT({types})", f"STRUCT({text_types})", send)


def _split_types(text: str) -> list[str]:
    """Split `int,map<int,decimal(9,2)>` at the commas that are outside all brackets."""
    parts = [""]
    depth = 0
    for character in text:
        if character in "<(":
            depth += 1
        elif character in ">)":
            depth -= 1
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts
