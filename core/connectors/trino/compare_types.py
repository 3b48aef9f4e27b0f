"""Says how each Trino type is transferred to the scratch database, where DuckDB compares the data."""

import re
from dataclasses import replace

from dawnline.core.connectors.shared.warehouses.type_rules import (
    NUMERAL,
    UNREADABLE,
    TypeRule,
    fill,
    find_rule,
)
from dawnline.core.tasks.compare.columns import Spelling, quoted

# Trino would send U+FFFD for any bytes that are not UTF-8, and so make different values look equal.
_VALID_TEXT = "if({} <> from_utf8(to_utf8({})), fail('a text is not valid UTF-8'), {})"
_IN_UTC = "replace(cast(at_timezone({}, 'UTC') as varchar), ' UTC', '+00')"
_WITHOUT_PLUS = "ltrim({}::varchar, '+')"  # A year after 9999 begins with a plus sign.
_MONTHS = "date_diff('month', date '2000-01-01', date '2000-01-01' + {})"
_AS_TEXT = "cast({} as varchar)"

_RULES = (
    TypeRule("boolean", "BOOLEAN", identity="{}"),
    TypeRule("tinyint", "TINYINT", identity="{}"),
    TypeRule("smallint", "SMALLINT", identity="{}"),
    TypeRule("integer", "INTEGER", identity="{}"),
    TypeRule("bigint", "BIGINT", identity="{}"),
    TypeRule("real", "FLOAT", send="cast({} as double)", read="{}::double", identity="{}"),
    TypeRule("double", "DOUBLE", identity="{}"),
    TypeRule(r"decimal\((\d+), ?(\d+)\)", r"DECIMAL(\1,\2)", identity="{}"),
    TypeRule("number", NUMERAL, send=_AS_TEXT),
    # The identity of a text is its bytes, so that no catalog's own database compares it with a collation.
    TypeRule(r"varchar(\(\d+\))?", "VARCHAR", send=_VALID_TEXT, identity="to_utf8({})", has_same_order=True),
    TypeRule(
        r"char\(\d+\)",
        "VARCHAR",
        send=fill(_VALID_TEXT, _AS_TEXT),
        read="rtrim({}::varchar, ' ')",
        identity=f"to_utf8({_AS_TEXT})",
        spelling=Spelling.PADDED,
    ),
    TypeRule("varbinary", "BLOB", send="to_base64({})", read="from_base64({}::varchar)", identity="{}"),
    TypeRule("json", "JSON", send="json_format({})", identity="json_format({})"),
    TypeRule("uuid", "UUID", identity="{}"),
    TypeRule("date", "DATE", read=_WITHOUT_PLUS, identity="{}"),
    TypeRule(r"timestamp\([0-6]\)", "TIMESTAMP", read=_WITHOUT_PLUS, identity="{}"),
    TypeRule(r"timestamp\([7-9]\)", "TIMESTAMP_NS", identity="{}"),
    TypeRule(r"timestamp\([0-6]\) with time zone", "TIMESTAMPTZ", _IN_UTC, _WITHOUT_PLUS, identity="{}"),
    TypeRule(r"timestamp\([7-9]\) with time zone", "TIMESTAMPTZ_NS", _IN_UTC, identity="{}"),
    TypeRule(r"time\([0-6]\)", "TIME", identity="{}"),
    TypeRule(r"time\([7-9]\)", "TIME_NS", identity="{}"),
    TypeRule(r"ipaddress|time\(\d+\) with time zone", "VARCHAR", send=_AS_TEXT, identity=_AS_TEXT),
    TypeRule(
        "interval day to second",
        "INTERVAL",
        send="to_milliseconds({})",
        read="to_microseconds({}::bigint * 1000)",
        identity="{}",
    ),
    TypeRule("interval year to month", "INTERVAL", _MONTHS, "to_months({}::integer)", identity="{}"),
    TypeRule("unknown", '"NULL"', send=_AS_TEXT),
)
_NESTED = re.compile(r"(array|map|row)\((.*)\)", re.DOTALL)
_FIELD = re.compile(r'(?:"((?:[^"]|"")*)"|(\w+)) (.*)', re.DOTALL)


def rule_for(declared: str) -> TypeRule:
    """Return the rule for a type. An array, a map or a row is sent as JSON."""
    if not _NESTED.fullmatch(declared):
        return find_rule(_RULES, declared)
    rule = _json_rule(declared, depth=0)
    if rule is None:
        return TypeRule("", UNREADABLE)
    text = f"json_format({rule.send})"
    return replace(rule, send=text, read=fill(rule.read, "{}::json"), identity=text)


def _json_rule(declared: str, depth: int) -> TypeRule | None:
    """Return a rule that sends the value as JSON, or None if a part of it cannot be read.

    Each plain value becomes a JSON string, because a JSON number could lose digits.
    """
    nested = _NESTED.fullmatch(declared)
    if not nested:
        plain = find_rule(_RULES, declared)
        if plain.type in (UNREADABLE, NUMERAL):
            return None
        type = plain.column("", declared).type
        read = "(" + fill(plain.read, "({} ->> '$')") + f")::{type}"
        return TypeRule("", type, f"cast(cast({plain.send} as varchar) as json)", read)
    kind = nested[1]
    types = _arguments(nested[2])
    names = ["key", "value"]
    if kind == "row":
        fields = [found for found in map(_FIELD.fullmatch, types) if found]
        if len(fields) < len(types):
            return None
        names = [field[2] or field[1].replace('""', '"') for field in fields]
        types = [field[3] for field in fields]
    parts = [rule for each in types if (rule := _json_rule(each, depth + 1))]
    if len(parts) < len(types):
        return None
    if kind == "array":
        return _list_rule(parts[0], depth)
    row = _row_rule(names, parts)
    if kind == "row":
        return row
    entries = _list_rule(row, depth)
    map_type = f"MAP({parts[0].type}, {parts[1].type})"
    return TypeRule("", map_type, fill(entries.send, "map_entries({})"), f"map_from_entries({entries.read})")


def _list_rule(item: TypeRule, depth: int) -> TypeRule:
    name = f"item{depth}"
    send = f"cast(transform({{}}, {name} -> {fill(item.send, name)}) as json)"
    read = f"list_transform({{}}::json[], lambda {name}: {fill(item.read, name)})"
    return TypeRule("", f"{item.type}[]", send, read)


def _row_rule(names: list[str], fields: list[TypeRule]) -> TypeRule:
    """Return a rule that sends a row as a JSON array of its fields."""
    row_type = "STRUCT(" + ", ".join(f"{quoted(names[n])} {rule.type}" for n, rule in enumerate(fields)) + ")"
    sent = ", ".join(fill(rule.send, f"{{}}[{n + 1}]") for n, rule in enumerate(fields))
    values = ", ".join(
        f"{quoted(names[n])} := {fill(rule.read, f'({{}} -> {n})')}" for n, rule in enumerate(fields)
    )
    send = f"if({{}} is not null, cast(array[{sent}] as json))"
    return TypeRule("", row_type, send, f"case when json_type({{}}) = 'ARRAY' then struct_pack({values}) end")


def _arguments(text: str) -> list[str]:
    """Split the text at the commas that are outside brackets and quotes."""
    arguments = [""]
    depth = 0
    for token in re.findall(r'"[^"]*"|.', text, re.DOTALL):
        depth += {"(": 1, ")": -1}.get(token, 0)
        if token == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += token
    return [argument.strip() for argument in arguments]
