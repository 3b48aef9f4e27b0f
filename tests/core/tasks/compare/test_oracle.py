"""Random tables, with NULLs and shared keys, against a comparison in plain Python."""

import random
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction

import pytest

from dawnline.core.tasks.compare import key_ranges, row_order
from tests.servers.running import driver

PLACES = ("duckdb", "sqlite", "postgres", "mysql", "parquet", "csv")
VALUES = {
    "bigint": [0, 1, -1, 7, 2**53, 2**53 + 1, -(2**62)],
    "decimal(12,2)": [Decimal(text) for text in ("0.00", "0.10", "-1.50", "1.51", "9999999999.99")],
    "double precision": [0.0, 0.1, 0.30000000000000004, 0.3, -1e-300, 1e22, 0.36640625],
    "varchar(20)": ["", "a", "A", "a ", "é", "订单", "it's", 'a,"b"', "x\ny", "\\", "007", "%s"],
    "date": [date(1969, 12, 31), date(2026, 3, 1), date(9999, 12, 31)],
    "timestamp(6)": [datetime(2026, 3, 1), datetime(2026, 3, 1, 0, 0, 0, 1), datetime(1900, 1, 1, 12)],  # noqa: DTZ001
}


def random_tables(chance):
    types = ["bigint" if chance.random() < 0.5 else chance.choice(list(VALUES))]
    types += chance.choices(list(VALUES), k=chance.randint(1, 4))

    def cell(kind):
        return None if chance.random() < 0.15 else chance.choice(VALUES[kind])

    source = [[*map(cell, types), 1] for _ in range(chance.choice([0, 3, 12, 30]))]
    key = chance.randint(0, min(3, len(types)))
    if chance.random() < 0.5:
        source = list({tuple(row[:key]): row for row in source}.values())
    target = [list(row) for row in source if chance.random() < 0.9]
    for row in target:
        if chance.random() < 0.25:
            at = chance.randrange(len(types))
            row[at] = cell(types[at])
    target += [[*map(cell, types), 1] for _ in range(chance.choice([0, 0, 3]))]
    chance.shuffle(target)
    return [*types, "bigint"], key, source, target


def oracle(source, target, key):
    groups = defaultdict(lambda: (Counter(), Counter()))
    for side, rows in enumerate((source, target)):
        for row in rows:
            groups[tuple(row[: key or None])][side][tuple(row)] += 1
    found, by_column = Counter(), Counter()
    for values, (mine, theirs) in groups.items():
        shared = mine.total() > 1 or theirs.total() > 1
        counts = Counter(equal=(mine & theirs).total())
        if not shared and mine and theirs and mine != theirs:
            counts["changed"] = 1
            by_column.update(f"c{n}" for n, (a, b) in enumerate(zip(*mine, *theirs, strict=True)) if a != b)
        else:
            counts.update(only_source=(mine - theirs).total(), only_target=(theirs - mine).total())
        found.update(counts, duplicate_keys=shared, null_keys=counts.total() * bool(key and None in values))
    return found, by_column


def stored(places, place, types, rows):
    spelt = [kind.replace("timestamp", "datetime") if place == "mysql" else kind for kind in types]
    if place == "sqlite":
        rows = [[str(v) if isinstance(v, date | Decimal) else v for v in row] for row in rows]
    return places.table(place, ", ".join(f"c{n} {kind}" for n, kind in enumerate(spelt)), rows)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(48))
def test_random_tables_get_the_oracles_answer(compare, places, seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(key_ranges, "_SLICE_CELLS", chance.choice([20, 10**6]))
    for name, value in (("_ROW_GROUP", 2), ("_BLOCK_CELLS", 1), ("_LEAST_SHARE", 0)):
        monkeypatch.setattr(row_order, name, value)
    types, key, source, target = random_tables(chance)
    where = (PLACES[seed % 6], PLACES[seed // 6 % 6]) if seed < 35 else ("postgres", "postgres")
    sides = [stored(places, place, types, rows) for place, rows in zip(where, (source, target), strict=True)]
    if where == ("postgres", "postgres") and key:
        for side in sides:  # where the rows allow one, since the server then joins in another way
            with suppress(driver("psycopg").IntegrityError):
                names = ", ".join(f"c{n}" for n in range(key))
                places.rows("postgres", f"create unique index on {side['table']} ({names})")
    mode = chance.choice(["row_by_row", "contained"])
    exact = [n for n, kind in enumerate(types) if kind in ("bigint", "decimal(12,2)")]
    report = compare(
        *sides,
        rows={"mode": mode, **({"key": [f"c{n}" for n in range(key)]} if key else {})},
        metrics=[{"column": [f"c{n}" for n in exact], "of": ["sum", "min", "max", "count"]}],
        **chance.choice([{}, {"shard_key": "c0"}]),
    )
    assert report.error is None
    expected, by_column = oracle(source, target, key)
    names = ("only_source", "only_target", "changed", "equal", "duplicate_keys", "null_keys")
    assert {name: getattr(report.rows, name) for name in names} == {name: expected[name] for name in names}
    assert (report.rows.by_column, report.source_rows, report.target_rows) == (
        by_column,
        len(source),
        len(target),
    )
    kinds = ("only_source", "changed", *["only_target"] * (mode == "row_by_row"))
    assert Counter(row.difference for row in compare.differences) == +Counter({k: expected[k] for k in kinds})
    assert report.rows.passed == (not compare.differences)
    for metric in report.metrics:
        function, column = metric.name.rstrip(")").split("(c")
        for text, rows in ((metric.source, source), (metric.target, target)):
            values = [row[int(column)] for row in rows if row[int(column)] is not None]
            value = {"sum": sum, "min": min, "max": max, "count": len}[function](values) if values else None
            if text is None or value is None:
                assert text == ("0" if function == "count" else None)
            else:  # SQLite keeps decimals as floats
                assert abs(Fraction(Decimal(text)) - Fraction(value)) <= 1e-4 * ("sqlite" in where)
