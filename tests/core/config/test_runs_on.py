"""The key `runs_on`, as far as it needs no host."""

import pytest

from tests.commands import PAST

SETTINGS = """
    connections:
      box: {type: ssh, host: 127.0.0.1}
      other: {type: ssh, host: 127.0.0.1, user: etl}
      db: {type: sqlite, path: a.db}
"""


@pytest.mark.parametrize(
    ("keys", "mistake"),
    [
        ("shell: date, runs_on: bux", "box"),
        ("shell: date, runs_on: db", "db is a sqlite connection, which cannot run tasks"),
        ("sql: {connection: db, text: select 1}, runs_on: box", "but 'a' has `sql`"),
        ("runs_on: box", "but 'a' has no task"),
    ],
)
def test_a_mistake_names_its_place_and_its_cause(shell, keys, mistake):
    reply = shell(f"a: {{{keys}}}", SETTINGS)("validate")
    assert reply.code == 2
    assert "workflows/main.yaml:2" in reply.out + reply.err
    assert mistake in reply.out + reply.err


def test_a_default_applies_only_to_the_nodes_that_can_be_hosted(shell):
    nodes = """
        a: {shell: date}
        b: {sql: {connection: db, text: select 1}}
        virtual: {after: a}
        local: {shell: date, runs_on: null}
    """
    user = shell(nodes, SETTINGS)
    file = user.root / "workflows/main.yaml"
    file.write_text("defaults: {runs_on: BOX}\n" + file.read_text())
    nodes = {each["name"]: each["nodes"] for each in user.json("connections")}
    assert nodes == {"box": ["a"], "other": [], "db": ["b"]}


def test_a_pause_of_its_connection_holds_the_node_and_a_deploy_shows_a_move(shell):
    user = shell(f"a: {{shell: date, runs_on: box, valid_until: {PAST}}}", SETTINGS)
    assert user("deploy", "--yes").code == 0
    assert user("pause", "--connection", "box", "--yes").code == 0
    user("run", "--day", PAST)
    assert [each["kind"] for each in user.json("why", f"a@{PAST}")["causes"]] == ["paused"]
    file = user.root / "workflows/main.yaml"
    file.write_text(file.read_text().replace("box", "other"))
    assert "runs_on: box → other" in user("deploy", "--dry-run").out
