"""Checks on partitions and on queries tell the truth, and never write."""

import pytest

from dawnline.core.interfaces.prober import ProbeError, ProbeTarget
from tests.commands import wait_until


def test_a_partition_is_ready_only_if_it_is_there(system):
    def is_ready(table, **partition):
        return prober.probe(ProbeTarget(table=table, partition=partition)).ready

    orders, odd_table = system.orders, system.odd_table
    with system.prober() as prober:
        assert is_ready(orders, dt="20260228")
        assert is_ready(orders.upper(), DT="20260227")
        assert not is_ready(orders, dt="20260301")
        assert not is_ready(orders, dt="2026022%")
        assert is_ready(odd_table, **{system.entry.odd_column: "x"})
        missing = prober.probe(ProbeTarget(table="later", partition={"dt": "1"}))
        assert (missing.ready, "does not exist" in missing.detail) == (False, True)
        with pytest.raises(ProbeError, match="unknown"):
            is_ready(orders, ds="20260228")


def test_a_query_is_ready_when_its_first_value_is_true(system):
    orders = f"{system.orders} where dt = '20260227'"
    true = ["1 = 1, 0", f"count(*) from {orders}; -- the end"]
    false = ["1 = 2, 1", "0.00", f"amount from {orders} and id = 4", f"1 from {orders} and id = 0"]
    with system.prober() as prober:
        ready = [
            each for each in true + false if prober.probe(ProbeTarget(sql=f"/* ? */ select {each}")).ready
        ]
        assert ready == true
        with pytest.raises(ProbeError, match=r"(?i)nowhere"):
            prober.probe(ProbeTarget(sql="select 1 from nowhere"))


def test_a_check_never_writes(system):
    table = system.create_table("untouched", {"id": "bigint"}, [("1",)])
    writes = [
        "insert into {table} values (2)",
        "select 1; insert into {table} values (2)",
        "/* select */ drop table {table}",
        "with one as (select 2 as id) insert into {table} select id from one",
        *system.entry.hidden_writes,
    ]
    for write in writes:
        with system.prober() as prober, pytest.raises(ProbeError):
            prober.probe(ProbeTarget(sql=write.format(table=table)))
    assert [str(id) for (id,) in system.run(f"select id from {table}")] == ["1"]


def test_a_slow_check_is_cancelled(system):
    seconds = 3 if "server" in system.entry.marks else 0.5  # The limit applies to the login too.
    with system.prober(seconds) as prober, pytest.raises(ProbeError, match="timed out"):
        prober.probe(ProbeTarget(sql=system.entry.slow_query))
    if system.connector.runs_on_server:
        wait_until(lambda: not system.entry.running_tags(), 10)
