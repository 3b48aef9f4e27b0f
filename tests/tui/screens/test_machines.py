from dataclasses import replace

import pytest

from dawnline.core.store import worker_claims, workers
from dawnline.core.store.workers import WorkerRecord
from tests.tui.desk import desk_at

SETTINGS = "executor: {type: celery, broker: 'redis://queue'}\npools: {exports: 2}"
WORKER = WorkerRecord("etl-2:77:a", "etl-2", 77, None, "/srv", ("default",), in_engine=False)


@pytest.fixture
def state_url(postgres_state):
    return postgres_state


async def test_workers_and_their_logs_show_and_so_does_a_pool_that_has_none(night, pinned):
    n = night("load: {shell: x}\nexport: {shell: x, pool: exports}", SETTINGS)
    n.executor.served.add("default")
    n.go_to("01:00")
    with n.workspace.state.database.autocommit() as connection:
        workers.send_heartbeat(connection, WORKER)
        workers.send_heartbeat(connection, replace(WORKER, name="etl-3:5:b", host="etl-3", pools=None))
        connection.exec_driver_sql("update worker set heartbeat = heartbeat + 600 where pools is not null")
        connection.exec_driver_sql("update worker set heartbeat = heartbeat - 7200 where pools is null")
        worker_claims.claim(connection, [worker_claims.AttemptId(n["load"].key, 1)], WORKER)
    n.write_log("load", b"first\n")
    async with desk_at(n) as desk:
        assert "1 worker  ● engine live" in desk.text
        assert "WORKERS: no worker serves the pool exports. Press M to list them." in desk.text
        await desk.press("M")
        assert f"● live  etl-2:77  default  1 running  heard 0s ago\n   {n['load'].id}" in desk.text
        assert "✗ silent  etl-3:5  all pools" in desk.text
        await desk.press("M", *"/load", "enter", "l")
        await desk.until("first")
        n.write_log("load", b"second\n")
        await desk.until("second")
        assert "on etl-2:77" in desk.text
