"""Somebody on call deals with a real PostgreSQL that stops in the middle of a night."""

import time
from types import SimpleNamespace

import pytest

from dawnline.core.common.clock import SystemClock
from tests.commands import wait_until
from tests.servers.databases import new_database, restartable_postgres
from tests.tui.desk import desk_at

FAILING = [f"load_{number}" for number in range(4)]
PAUSE_KEYS = ["C", "p", "y"]
RECOVERY_KEYS = ["C", "p", "y", "r", "y"]


def nodes():
    """Each gate waits for a file of its name, so the test decides when the SQL tasks become ready."""
    lines = [
        f"{gate}: {{shell: 'until [ -e {gate} ]; do sleep 0.05; done', schedule: daily 01:00, expected: 1s}}"
        for gate in ("first_gate", "second_gate")
    ]
    gates = {**dict.fromkeys(FAILING, "first_gate"), "held": "second_gate"}
    for name, gate in gates.items():
        task = f"""sql: {{connection: pg, text: "create table {name} (id int)"}}"""
        lines.append(f"{name}: {{{task}, schedule: daily 01:00, after: [{gate}], expected: 1s}}")
    return "\n".join(lines)


@pytest.mark.slow
@pytest.mark.server
@pytest.mark.parametrize("home", ["board", "list"])
async def test_pausing_takes_three_keys_and_recovering_takes_five(shell, monkeypatch, home):
    assert len(PAUSE_KEYS) <= 5
    assert len(RECOVERY_KEYS) <= 10
    with restartable_postgres() as (admin, server):
        login = new_database(admin)
        monkeypatch.setenv("SHOP_URL", login.url)
        hours = (time.gmtime().tm_hour - 3 + 12) % 24 - 12  # In this zone, it is about 03:00 now.
        settings = f"timezone: Etc/GMT{hours:+}\nconnections:\n"
        settings += "  archive: {type: sqlite, path: a.db}\n  pg: {type: postgres, url: '${env:SHOP_URL}'}\n"
        if home == "board":
            settings += f"baselines: {{morning: {{nodes: [{', '.join(FAILING)}], committed: '06:00'}}}}"
        project = shell(nodes(), settings)
        assert project("deploy", "--yes").code == 0
        engine = project.serve()
        project.start("run", "--day", "today")

        def have_state(names, state):
            states = project.states("today")
            return all(states.get(name) == state for name in names)

        wait_until(lambda: have_state(["first_gate", "second_gate"], "running"))
        server.stop()
        (project.root / "first_gate").touch()
        wait_until(lambda: have_state(FAILING, "failed"))
        night = SimpleNamespace(root=project.root, clock=SystemClock(), engine=None)

        async with desk_at(night) as desk:
            assert "C pause pg" in desk.lines[-1]
            assert home == "board" or "▸ 4 failed" in desk.text
            await desk.press(*PAUSE_KEYS)
            await desk.until("PAUSED  connection pg by")
        (project.root / "second_gate").touch()
        wait_until(lambda: have_state(["second_gate"], "succeeded"))
        engine.terminate()
        engine.wait()
        project.serve()
        server.start()

        async with desk_at(night) as desk:
            assert "C resume pg" in desk.lines[-1]
            assert desk.console.workspace.instances.find("held").attempts == 0
            await desk.press(*RECOVERY_KEYS)
            await desk.until("Will run again: 4 instances")
        wait_until(lambda: have_state([*FAILING, "held"], "succeeded"))
        tables = login.rows("select tablename from pg_tables where schemaname = 'public' order by 1")
        assert tables == [(name,) for name in ["held", *FAILING]]
