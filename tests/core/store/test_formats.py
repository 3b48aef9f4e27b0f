"""Each file in formats/ is the dump of a state that the code of that format wrote."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from dawnline.core.store.migrations import FORMATS
from tests.commands import PAST


@pytest.mark.slow
@pytest.mark.parametrize("stored", FORMATS)
def test_state_of_every_format_opens_whole_and_goes_on(shell, state_url, stored):
    dawnline = shell("a: {}", f"database: {state_url or ''}")
    (dawnline.root / ".dawnline").mkdir()
    with closing(sqlite3.connect(dawnline.root / ".dawnline/state.db")) as connection:
        connection.executescript((Path(__file__).parent / f"formats/{stored}.sql").read_text("utf-8"))
    if state_url:
        dawnline.json("move-state", "--yes")
    assert dawnline.states().items() >= {"load": "succeeded", "订单": "failed", "report": "waiting"}.items()
    assert [each["exit_code"] for each in dawnline.json("show", f"订单@{PAST}")["history"]] == [3, 3]
    assert dawnline.json("show", f"load@{PAST}")["params"] == {"day": "20250309"}
    assert "wait for the partner" in [each["message"] for each in dawnline.json("audit")]
    assert [each["state"] for each in dawnline.json("backfills")] == ["succeeded"]
    dawnline.json("mark-success", f"订单@{PAST}", "--yes")
    dawnline.json("unfreeze", f"report@{PAST}", "--yes")
    assert dawnline("run", "--day", PAST).code == 0


def test_state_is_not_migrated_under_a_live_engine_of_an_earlier_release(shell):
    dawnline = shell("a: {}")
    (dawnline.root / ".dawnline").mkdir()
    with closing(sqlite3.connect(dawnline.root / ".dawnline/state.db", isolation_level=None)) as connection:
        connection.executescript((Path(__file__).parent / "formats/0005.sql").read_text("utf-8"))
        holder = "update engine set role = 'serve', host = 'elsewhere', pid = 7, heartbeat = ?"
        connection.execute(holder, [time.time() + 3600])
        reply = dawnline("ls")
        assert reply.code == 3
        assert "an earlier release of Dawnline is running this project's engine (pid 7" in reply.err
        assert connection.execute("select * from alembic_version").fetchall() == [("0005",)]
        connection.execute("update engine set role = null")
    assert dawnline("ls").code == 0
