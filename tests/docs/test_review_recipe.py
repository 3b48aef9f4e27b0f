"""The recipe for CI runs as it is written, in a fresh clone with no state and no secrets."""

import os
import shlex
import subprocess

import pytest

from tests.commands import DAWNLINE
from tests.docs.manual import DOCS, blocks_of
from tests.projects import write_project
from tests.repositories import commit, edit, git

SETTINGS = """
    database: ${env:STATE_URL}
    connections: {db: {type: postgres, url: "postgresql://etl:${env:DB_PASSWORD}@127.0.0.1/shop"}}
    external_tables: [raw.*]
    baselines: {morning: {nodes: [report], committed: "06:00"}}
"""
NODES = """
    load: {schedule: daily 02:00, expected: 1h, sql: {connection: db, file: load.sql}}
    report: {schedule: daily 02:00, expected: 1h, sql: {connection: db, file: report.sql}}
"""
FILES = {
    "load.sql": "insert into orders\nselect * from raw.orders\n",
    "report.sql": "insert into totals\nselect count(*) from orders\n",
}


def run_recipe(tmp_path, file, old, new):
    origin = write_project(tmp_path / "origin", NODES, SETTINGS, FILES)
    commit(origin)
    git(origin, "switch", "-qc", "feature")
    edit(origin / file, old, new)
    commit(origin)
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", origin, clone)
    (recipe,) = blocks_of("sh", pages=[DOCS / "reviews.md"])
    script = f'dawnline() {{ {shlex.join(DAWNLINE)} "$@"; }}\n{recipe.text}'
    environment = {"PATH": os.environ["PATH"]}
    done = subprocess.run(
        ["sh", "-c", script], cwd=clone, env=environment, capture_output=True, text=True, check=False
    )
    assert not (clone / ".dawnline").exists()
    return done, clone / "review.md"


@pytest.mark.slow
def test_it_shows_the_changed_sql_and_the_baseline_below_it(tmp_path):
    done, review = run_recipe(tmp_path, "load.sql", "raw.orders", "raw.orders where paid")
    assert (done.returncode, done.stderr) == (0, "")
    text = review.read_text()
    assert "-select * from raw.orders\n+select * from raw.orders where paid\n" in text
    assert "### Nodes downstream\n\n`report`\n\n### Baselines affected\n\n`morning`" in text


@pytest.mark.slow
def test_it_catches_a_misspelt_table(tmp_path):
    done, _ = run_recipe(tmp_path, "report.sql", "from orders", "from ordres")
    assert done.returncode == 2
    assert done.stderr.startswith("report.sql:2: 'report' reads shop.ordres")


@pytest.mark.slow
def test_it_fails_if_a_baseline_becomes_late(tmp_path):
    done, review = run_recipe(tmp_path, "workflows/main.yaml", "02:00", "05:00")
    assert done.returncode == 1
    assert "`morning`: **this change makes it late**" in review.read_text()
