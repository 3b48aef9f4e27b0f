"""Says how the values of each ClickHouse type reach the scratch database, where DuckDB compares them."""

import re
from dataclasses import replace

from dawnline.core.connectors.clickhouse.dialect import DIALECT
from dawnline.core.connectors.clickhouse.responses import plain_type
from dawnline.core.connectors.shared.warehouses.type_rules import (
    NUMERAL,
    UNREADABLE,
    TypeRule,
    fill,
    find_rule,
)
from dawnline.core.sql.lexer import scan_code
from dawnline.core.sql.table_names import name_parts
from dawnline.core.tasks.compare.columns import Spelling, quoted

STRINGS = r"String|FixedString\(\d+\)"
AS_BYTES = " as bytes"  # This is added to the type of a string column that does not hold text.

_TEXT = "toString({})"
_NANOSECONDS = "toDateTime64({}, 9, 'UTC')"
# With no error, the server would replace a time that does not fit by the nearest one that does.
_CHECKED_NANOSECONDS = (
    "if(throwIf(toYear({}) not between 1678 and 2261, 'a DateTime64 with 7 or 8 decimal places can be"
    f" compared only from 1678 to 2261: exclude it, or cast it in a view'), null, {_NANOSECONDS})"
)
_INTEGERS = {"8": "TINYINT", "16": "SMALLINT", "32": "INTEGER", "64": "BIGINT"}
_UP_TO_38 = r"[12]?\d|3[0-8]"
_RULES = (
    *(TypeRule(f"(U?)Int{bits}", rf"\1{type}", identity="{}") for bits, type in _INTEGERS.items()),
    TypeRule(r"(U?)Int128", r"\1HUGEINT", _TEXT, identity="{}"),
    TypeRule(rf"Decimal\(({_UP_TO_38}), (\d+)\)", r"DECIMAL(\1,\2)", _TEXT, identity="{}"),
    TypeRule(r"U?Int256|Decimal\(.*", NUMERAL, _TEXT, identity="{}"),
    # Adding 0 turns -0 into 0. Otherwise the two would be different keys on the server.
    TypeRule(r"Float32|BFloat16", "FLOAT", "toFloat32({})", identity="toFloat64({}) + 0"),
    TypeRule(r"Float64", "DOUBLE", identity="{} + 0"),
    TypeRule(r"Bool", "BOOLEAN", "toUInt8({})", identity="{}"),
    TypeRule(r"String", "VARCHAR", identity="{}", has_same_order=True),
    TypeRule(r"FixedString\(\d+\)|Enum(8|16)\(.*", "VARCHAR", _TEXT, identity=_TEXT),
    TypeRule(rf"({STRINGS}){AS_BYTES}", "BLOB", "hex({})", "unhex({})", identity="hex({})"),
    TypeRule(r"Date|Date32", "DATE", "toDate32({})", identity="{}"),
    TypeRule(r"DateTime64\(9.*", "TIMESTAMPTZ_NS", _NANOSECONDS, identity="{}"),
    TypeRule(r"DateTime64\([78].*", "TIMESTAMPTZ_NS", _CHECKED_NANOSECONDS, identity="{}"),
    TypeRule(r"DateTime(64)?(\(.*)?", "TIMESTAMPTZ", "toDateTime64({}, 6, 'UTC')", identity="{}"),
    TypeRule(r"Time|Time64\([0-6]\)", "INTERVAL", _TEXT, identity="{}"),
    TypeRule(r"UUID", "UUID", _TEXT, identity="{}"),
    TypeRule(r"IPv[46]", "VARCHAR", _TEXT, identity="{}", spelling=Spelling.ADDRESS),
    TypeRule(r"JSON(\(.*)?", "JSON", "toString({})"),
    TypeRule(r"Nothing", '"NULL"', "cast({} as Nullable(String))"),
)
_NAMED_FIELD = re.compile(r"(\w+|`(?:[^`\\]|\\.)*`) (.+)", re.DOTALL)


def rule_for_type(declared: str, depth: int = 0) -> TypeRule:
    """Return the rule for a type. `depth` counts the arrays and maps around it."""
    declared = plain_type(declared)
    found = re.fullmatch(r"(Array|Map|Tuple|SimpleAggregateFunction)\((.+)\)", declared, re.DOTALL)
    if not found:
        return find_rule(_RULES, declared)
    kind = found[1]
    arguments = _arguments(found[2])
    if kind == "SimpleAggregateFunction":
        return rule_for_type(arguments[-1], depth)
    fields = [_NAMED_FIELD.fullmatch(argument) for argument in arguments]
    types = [field[2] if field else argument for field, argument in zip(fields, arguments, strict=True)]
    rules = [_as_item(rule_for_type(type, depth + 1)) for type in types]
    if any(rule.type == UNREADABLE for rule in rules):
        return TypeRule("", UNREADABLE)
    if kind == "Array":
        return _array_rule(rules[0], f"dawnline_item{depth}")
    if kind == "Map":
        # It is sent as an array of pairs.
        pairs = _array_rule(_tuple_rule(["key", "value"], rules), f"dawnline_item{depth}")
        send = fill(pairs.send, "arrayZip(mapKeys({}), mapValues({}))")
        return TypeRule("", f"MAP({rules[0].type}, {rules[1].type})", send, f"map_from_entries({pairs.read})")
    names = [name_parts(field[1])[0] if field else str(n + 1) for n, field in enumerate(fields)]
    return _tuple_rule(names, rules)


def _array_rule(rule: TypeRule, item: str) -> TypeRule:
    send = f"arrayMap({item} -> {fill(rule.send, item)}, {{}})"
    read = f"list_transform({{}}, lambda {item}: {fill(rule.read, item)})"
    return TypeRule("", f"{rule.type}[]", send, read)


def _tuple_rule(names: list[str], rules: list[TypeRule]) -> TypeRule:
    fields = []
    sent = []
    cells = []
    for position, (name, rule) in enumerate(zip(names, rules, strict=True), start=1):
        fields.append(f"{quoted(name)} {rule.type}")
        sent.append(fill(rule.send, f"tupleElement({{}}, {position})"))
        cells.append(f"{quoted(name)} := " + fill(rule.read, f"struct_extract_at({{}}, {position})"))
    send = f"tuple({', '.join(sent)})"
    return TypeRule("", f"STRUCT({', '.join(fields)})", send, f"struct_pack({', '.join(cells)})")


def _as_item(rule: TypeRule) -> TypeRule:
    """Inside a nested value, a number that is too large for DuckDB is compared as text."""
    return replace(rule, type="VARCHAR") if rule.type in (NUMERAL, '"NULL"') else rule


def _arguments(text: str) -> list[str]:
    """Split a type's arguments at the commas that are outside brackets and quotes."""
    arguments = []
    depth = 0
    start = 0
    for token in scan_code(text, DIALECT):
        word = text[token.start : token.end]
        if word == "(":
            depth += 1
        elif word == ")":
            depth -= 1
        elif word == "," and depth == 0:
            arguments.append(text[start : token.start].strip())
            start = token.end
    return [*arguments, text[start:].strip()]
