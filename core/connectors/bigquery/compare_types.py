"""Says how each BigQuery type is transferred to the scratch database, where DuckDB compares the data."""

import re

from dawnline.core.connectors.shared.warehouses.type_rules import (
    NUMERAL,
    UNREADABLE,
    TypeRule,
    fill,
    find_rule,
)
from dawnline.core.tasks.compare.columns import literal, quoted

_AS_TEXT = "cast({} as string)"
_AS_JSON = "if({} is null, null, to_json_string({}))"
# BigQuery writes minus 14 months, 3 days and 4 hours as `-1-2 3 4:0:0`.
_READ_INTERVAL = r"regexp_replace({}::varchar, '^(-?)(\d+)-(\d+) (\S+) ', '\1\2 years \1\3 months \4 days ')"

_RULES = (
    TypeRule("BOOL", "BOOLEAN", identity="{}"),
    TypeRule("INT64", "BIGINT", identity="{}"),
    # A window cannot be partitioned by a FLOAT64. Seventeen digits tell any two of them apart.
    TypeRule("FLOAT64", "DOUBLE", identity="format('%.17g', {})"),
    TypeRule("NUMERIC", "DECIMAL(38,9)", _AS_TEXT, identity="{}"),
    TypeRule(r"(?:BIG)?NUMERIC\(([12]?\d|3[0-8]), (\d+)\)", r"DECIMAL(\1,\2)", _AS_TEXT, identity="{}"),
    TypeRule("BIGNUMERIC.*", NUMERAL, _AS_TEXT, identity="{}"),
    # Bytes have no collation.
    TypeRule("STRING", "VARCHAR", identity="cast({} as bytes)", has_same_order=True),
    TypeRule("BYTES", "BLOB", identity="{}"),
    TypeRule("DATE", "DATE", _AS_TEXT, identity="{}"),
    TypeRule("TIME", "TIME", _AS_TEXT, identity="{}"),
    TypeRule("DATETIME", "TIMESTAMP", _AS_TEXT, identity="{}"),
    TypeRule("TIMESTAMP", "TIMESTAMPTZ", "unix_micros({})", "make_timestamptz({}::bigint)", identity="{}"),
    TypeRule("INTERVAL", "INTERVAL", _AS_TEXT, _READ_INTERVAL, identity=_AS_TEXT),
    TypeRule("JSON", "JSON", _AS_JSON, identity=_AS_JSON),
    TypeRule("GEOGRAPHY", "VARCHAR", "st_astext({})", identity="st_asbinary({})"),
    TypeRule("RANGE", "VARCHAR", _AS_TEXT, identity=_AS_TEXT),
)
# Inside an array or a struct, these are written in another form. A JSON null would also look like NULL.
_NOT_READ_WHEN_NESTED = ("JSON", "INTERVAL", "RANGE")
_NESTED = re.compile(r"(ARRAY|STRUCT)<(.*)>", re.DOTALL)


def rule_for(declared: str) -> TypeRule:
    """Return the rule for a type. An array or a struct is sent as JSON, which keeps every digit."""
    if not _NESTED.fullmatch(declared):
        return find_rule(_RULES, declared)
    rule = _json_rule(declared, depth=0)
    if rule is None:
        return TypeRule("", UNREADABLE)
    as_bytes = f"cast({_AS_JSON} as bytes)"
    return TypeRule("", rule.type, _AS_JSON, fill(rule.read, "{}::json"), identity=as_bytes)


def _json_rule(declared: str, depth: int) -> TypeRule | None:
    """Return a rule that reads the value from JSON, or None if a part of it cannot be read."""
    nested = _NESTED.fullmatch(declared)
    if not nested:
        plain = find_rule(_RULES, declared)
        if plain.type == UNREADABLE or declared in _NOT_READ_WHEN_NESTED:
            return None
        type = plain.column("", declared).type
        text = "({} ->> '$')"
        return TypeRule("", type, read=f"from_base64({text})" if type == "BLOB" else f"{text}::{type}")
    if nested[1] == "ARRAY":
        item = _json_rule(nested[2], depth + 1)
        if item is None:
            return None
        name = f"item{depth}"
        read = f"list_transform({{}}::json[], lambda {name}: {fill(item.read, name)})"
        return TypeRule("", f"{item.type}[]", read=read)
    types = []
    values = []
    for name, type in _fields(nested[2]):
        field = _json_rule(type, depth + 1)
        if field is None:
            return None
        path = literal(f'$."{name}"')
        types.append(f"{quoted(name)} {field.type}")
        values.append(f"{quoted(name)} := {fill(field.read, f'({{}} -> {path})')}")
    read = f"case when json_type({{}}) = 'OBJECT' then struct_pack({', '.join(values)}) end"
    return TypeRule("", f"STRUCT({', '.join(types)})", read=read)


def _fields(text: str) -> list[tuple[str, str]]:
    """Return the name and the type of each field in the text between a struct's angle brackets."""
    names = []
    depth = 0
    for token in re.finditer(r"`[^`]*`|[<>]", text):
        depth += {"<": 1, ">": -1}.get(token[0], 0)
        if depth == 0 and token[0] != ">":
            names.append(token)
    ends = [*(name.start() for name in names[1:]), len(text)]
    return [
        (name[0][1:-1], text[name.end() : end].strip(", ")) for name, end in zip(names, ends, strict=False)
    ]
