"""Two PostgreSQL tables with unique keys are joined on their server, half on each side's connection."""

import pytest

from dawnline.core.connectors.postgres import compare_join
from dawnline.core.connectors.postgres.compare_side import PostgresSide

ROWS = "select i * 100, {} from generate_series({}, {}) i".format
pytestmark = pytest.mark.slow


@pytest.fixture
def sides(places, postgres):
    """Each half of the keys has a changed row. The lower half lacks one row, and the upper has one more."""
    source = places.table("postgres", "id int unique, v int", ROWS(0, 1, 3000))
    target = places.table("postgres", "id bigint unique, v int", ROWS("(i in (5, 1501))::int", 2, 3001))
    # A real server chooses to merge only for larger tables.
    places.rows("postgres", "alter role current_user set enable_hashjoin = off")
    places.rows("postgres", "alter role current_user set enable_sort = off")
    yield source, target
    places.rows("postgres", "alter role current_user reset all")


@pytest.fixture
def joins(monkeypatch):
    """Return the roles of the connections that have run a join."""
    roles = []
    fetch = compare_join.ServerJoin._fetch

    def recorded(self, connection, join_clause):
        roles.append(connection.role)
        return fetch(self, connection, join_clause)

    monkeypatch.setattr(compare_join.ServerJoin, "_fetch", recorded)
    return roles


def test_the_two_halves_miss_no_row(compare, sides, joins):
    assert compare.counts(*sides) == (1, 1, 2, 2997)
    assert sorted(joins) == ["source", "target"]


def test_null_keys_are_in_neither_half_so_there_is_one_join(compare, places, sides, joins):
    places.rows("postgres", f"insert into {sides[1]['table']} values (null, 1), (null, 2)")
    assert compare.counts(*sides) == (1, 3, 2, 2997)
    assert joins == ["source"]


def test_both_halves_see_one_snapshot(compare, places, sides, monkeypatch):
    enter_snapshot_of = PostgresSide.enter_snapshot_of

    def after_a_change(self, other):
        places.rows("postgres", f"update {sides[1]['table']} set v = 9")
        return enter_snapshot_of(self, other)

    monkeypatch.setattr(PostgresSide, "enter_snapshot_of", after_a_change)
    assert compare.counts(*sides) == (1, 1, 2, 2997)


def test_a_snapshot_that_cannot_be_shared_gives_one_join(compare, sides, joins, monkeypatch):
    monkeypatch.setattr(PostgresSide, "_exported_snapshot", lambda _: "00000009-00000009-1")
    report = compare(*sides, rows={"key": "id"}, metrics=[{"column": "v", "of": "sum"}])
    assert (report.rows.changed, report.rows.equal, report.metrics[0].target) == (2, 2997, "2")
    assert joins == ["source"]
