"""A connection that does not work gives a clear failure, and shows no secret."""

import json
import re
import subprocess
import sys

import pytest

from tests.core.connectors.contract.entry import WRONG_SECRET
from tests.projects import write_project

pytestmark = pytest.mark.slow

CHECK = "ready: {schedule: daily 02:00, check: {connection: db, sql: select 1}}"
WITHOUT_DRIVER = """
import json, sys
from pathlib import Path

module, type, settings = json.loads(sys.argv[1])
sys.modules[module] = None
from dawnline.core.common.errors import RefusedError
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.tui.cli.main import execute

assert execute(["validate"]) == 0
connector = CONNECTORS[type]
for connect, more in (connector.open_session, ()), (connector.open_prober, (5,)):
    try:
        connect(settings, Path(), *more)
    except RefusedError as error:
        print(error)
"""


def settings_for(keys):
    return f"connections: {json.dumps({'db': keys})}"


def test_connections_test_names_the_system(system, shell):
    system.run("select 1")  # This creates a database file.
    (tried,) = shell(CHECK, settings_for(system.keys())).json("connections", "--test")
    assert tried["ok"]
    assert re.search(system.entry.product, tried["detail"]), tried


def test_a_missing_driver_gives_its_install_command(system, tmp_path):
    nodes = f"{CHECK}\nload: {{sql: {{connection: db, text: select * from orders}}}}"
    write_project(tmp_path, nodes, settings_for(system.keys()))
    arguments = json.dumps([system.entry.driver, system.type, system.settings])
    command = [sys.executable, "-c", WITHOUT_DRIVER, arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.count(f"pip install 'dawnline[{system.type}]'") == 2, done


def assert_clear_failures(system, shell, compare, changes):
    """A task fails and is not lost, a check cannot tell, and a comparison has an error."""
    dawnline = shell(CHECK, settings_for(system.keys(**changes)))
    task = system.run_task(dawnline.root, "select 1", **changes)
    assert (task.code, "error: " in task.log) == (1, True), task.log
    assert not list(dawnline.root.rglob("*.server")), "the task would be lost, and not failed"
    check = dawnline("check", "ready")
    assert (check.code, "could not tell" in check.out) == (3, True), check
    compare.connections["db"] = system.keys(**changes)
    table = {"connection": "db", "table": "orders"}
    report = compare(table, table, row_count={})
    assert (report.passed, bool(report.error)) == (False, True)
    shown = "\n".join([task.log, check.out, check.err, report.error])
    secrets = [system.settings[key] for key in system.connector.keys.secret_keys if system.settings.get(key)]
    assert [word for word in (WRONG_SECRET, "Traceback", *secrets) if word in shown] == [], shown


def test_a_refused_login_is_a_clear_failure(system, shell, compare):
    assert_clear_failures(system, shell, compare, dict(system.entry.wrong_login))


def test_a_server_that_is_down_is_a_clear_failure(system, shell, compare):
    assert_clear_failures(system, shell, compare, system.entry.unreachable())
