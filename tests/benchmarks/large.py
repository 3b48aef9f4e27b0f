"""A large project at 03:10, with 30 days behind it.

Of each 100 nodes, 40 run hourly and 60 daily, in five layers with up to three parents each: about ten
instances a day for each node. A tenth of the daily nodes' last layer is in ten baselines.
"""

import json
import os
import random
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

from dawnline.core.common.clock import ManualClock, SimulatedClock
from dawnline.core.model.instance_keys import instance_key
from dawnline.core.store.folder import StateFolder
from dawnline.core.workspace.move_state import StateMove
from dawnline.core.workspace.workspace import Workspace
from tests.commands import Shell
from tests.projects import DAY, at, write_project
from tests.servers.databases import Login, new_database

SIZES = tuple(map(int, os.environ.get("SIZES", "1000 10000").split()))
LOGINS = {}  # for each project whose state is in PostgreSQL, by its folder
NOW, KEPT_DAYS, LAYERS = at("03:10"), 30, 5
FAILED, HELD = "h0_0", f"d{LAYERS - 1}_0"  # the last run of the one has failed, and the other is far down


def nodes_of(size):
    pick, nodes = random.Random(1).sample, {}
    hourly, daily = size * 2 // 5 // LAYERS, size * 3 // 5 // LAYERS
    for layer in range(LAYERS):
        for n in range(hourly):
            parents = [f"h{layer - 1}_{p}" for p in pick(range(hourly), 2)] if layer else []
            nodes[f"h{layer}_{n}"] = {"shell": "true", "schedule": "hourly", "after": parents}
        for n in range(daily):
            parents = [f"d{layer - 1}_{p}" for p in pick(range(daily), 3)] if layer else []
            parents += [{"node": f"h{LAYERS - 1}_{n % hourly}", "match": "nearest"}] * (not layer)
            nodes[f"d{layer}_{n}"] = {"shell": "true", "schedule": f"daily 0{layer + 1}:00", "after": parents}
    return nodes


def write_large(root, size, more=None):
    nodes = list(nodes_of(size).items())
    workflows = {f"w{n // 100}": json.dumps(dict(nodes[n : n + 100])) for n in range(0, size, 100)}
    last = [name for name, _ in nodes if name.startswith(f"d{LAYERS - 1}_")]
    baselines = {f"b{n}": {"nodes": last[n::100], "committed": "09:00", "priority": 3} for n in range(10)}
    workflows |= {"more": json.dumps(more)} if more else {}
    return write_project(root, workflows, f"baselines: {json.dumps(baselines)}")


def build(root, size, more=None, days=KEPT_DAYS):
    """Today and tomorrow are planned by the engine. The days before are copies of today."""
    Workspace.open(write_large(root, size, more), clock=ManualClock(at("00:00") - 1)).state.close()
    Workspace.open(root, clock=ManualClock(at("00:00"))).state.close()
    with closing(sqlite3.connect(StateFolder(root).database)) as database, database:
        database.execute("PRAGMA cache_size = -1000000")
        _add_past(database, more or (), days)
    set_clock(root, NOW)
    return root


def set_clock(root, now):
    StateFolder(root).stage_clock(SimulatedClock(now, time.time(), 1))


def copy_of(root, target, now=NOW):
    shutil.copytree(root, target, ignore=shutil.ignore_patterns("doorbell", "output*"))
    if login := LOGINS.get(root):
        maintenance = replace(login, database="postgres")
        maintenance.rows(
            "DROP DATABASE IF EXISTS copy (FORCE)", f"CREATE DATABASE copy TEMPLATE {login.database}"
        )
        LOGINS[target] = replace(login, database="copy")
        settings = target / "dawnline.yaml"
        settings.write_text(settings.read_text().replace(login.url, LOGINS[target].url))
    else:
        LOGINS.pop(target, None)
    query(target, "UPDATE engine SET covered = ?", now)
    set_clock(target, now)
    return target


def query(root, text, *values):
    """Run a statement on the project's state, and return the first column."""
    if login := LOGINS.get(root):
        with login.connect() as database:
            database.execute("SET search_path = dawnline")
            cursor = database.execute(text.replace("?", "%s"), values)
            return [row[0] for row in cursor] if cursor.description else []
    with closing(sqlite3.connect(StateFolder(root).database, timeout=60)) as database, database:
        return [row[0] for row in database.execute(text, values)]


def database_setting(root, schema="dawnline"):
    """Return the line of dawnline.yaml for a state in this project's database. SQLite needs none."""
    return f"database: {LOGINS[root].url}?schema={schema}\n" if root in LOGINS else ""


def move_to_postgres(root, admin):
    admin.rows(f"ALTER ROLE {Login.user} CREATEDB")
    LOGINS[root] = new_database(admin)
    with (root / "dawnline.yaml").open("a") as file:
        file.write(database_setting(root))
    set_clock(root, NOW)
    StateMove(root).apply()
    Shell(root).json("deploy", "--yes")
    for moved in StateFolder(root).path.glob("moved-*"):
        shutil.rmtree(moved)
    LOGINS[root].rows("VACUUM")  # as the server would have done during those 30 days


def _add_past(database, spared, days):
    run, today = database.execute, DAY.isoformat()
    first, last = instance_key(0, int(at("00:00"))), instance_key(0, int(at("00:00")) + 86400) - 1
    run("DELETE FROM instance WHERE key < ?", [first])
    run("DELETE FROM edge WHERE child < ?", [first])
    for back in range(days, 0, -1):
        seconds = back * 86400
        shift = instance_key(0, seconds)
        run(
            f"""INSERT INTO instance (key, node_number, scheduled, day, due, state, cause, attempts,
                retries_used, revision, stamp)
            SELECT key - {shift}, node_number, scheduled - {seconds}, ?, due - {seconds}, state, cause,
                0, 0, 0, 0 FROM instance WHERE key BETWEEN {first} AND {last} AND day = ? ORDER BY key""",
            [(DAY - timedelta(back)).isoformat(), today],
        )
        if back <= KEPT_DAYS:  # The edges of older days would double the time that this takes.
            run(
                f"""INSERT INTO edge SELECT child - {shift}, parent - {shift}, kind, optional, unlinked
                FROM edge WHERE child BETWEEN {first} AND {last}"""
            )
    run(
        """UPDATE instance SET state = 'succeeded', attempts = 1, exit_code = 0, "values" = '{}',
            started = scheduled + node_number % 300, finished = scheduled + node_number % 300 + 1
        WHERE scheduled < ? AND node_number NOT IN
            (SELECT number FROM node WHERE name IN (SELECT value FROM json_each(?)))""",
        [NOW, json.dumps(list(spared))],
    )
    run(
        """UPDATE instance SET state = 'failed', exit_code = 1
        WHERE scheduled = ? AND node_number = (SELECT number FROM node WHERE name = ?)""",
        [at("03:00"), FAILED],
    )
    run(
        """INSERT INTO attempt
            (instance, number, state, cause, version, started, finished, exit_code, log, boot)
        SELECT key, 1, state, cause, 1, started, finished, exit_code,
            'logs/' || day || '/' || key || '.1.' || hex(randomblob(8)) || '.log', 'boot'
        FROM instance WHERE attempts ORDER BY key"""
    )
    run("UPDATE engine SET covered = ?", [NOW])


def compare(folder, measures, postgres=None):
    """Each measure takes a project, and returns its figures by their titles. `postgres` is an admin login."""
    roots = [folder / str(size) for size in SIZES]
    for root, size in zip(roots, SIZES, strict=True):
        build(root, size)
        if postgres:
            move_to_postgres(root, postgres)
    print(f"{'(target)':48}" + "".join(f"{size:>9,}" for size in SIZES) + " nodes")
    for measure in measures:
        results = [measure(root) for root in roots]
        for title in results[0]:
            print(f"{title:48}" + "".join(f"{each[title]:9.2f}" for each in results), flush=True)
