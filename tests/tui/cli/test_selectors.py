"""The commands that take selectors instead of ids."""

import pytest

from tests.commands import PAST

pytestmark = pytest.mark.slow
WORKFLOWS = {
    "sales": """
        load: {shell: 'test -e fixed', uses: [dw], owner: ingest}
        query: {sql: {connection: dw, text: select * from absent}}
        once: {shell: 'false', rerun: never, owner: ingest}
        report: {shell: 'true', after: [load]}
    """,
    "stock": "count: {shell: 'false', owner: Ingest}",
}
SETTINGS = "connections: {dw: {type: sqlite, path: dw.db}, other: {type: sqlite, path: other.db}}"
FAILED = ("--state", "failed", "--day", PAST)


@pytest.fixture
def dawnline(shell):
    dawnline = shell(WORKFLOWS, SETTINGS)
    dawnline("run", "--day", PAST)
    return dawnline


def nodes(ids):
    return {each.partition("@")[0] for each in ids}


def test_ls_and_rerun_select_the_same_with_one_audit_entry(dawnline):
    for selectors, expected in [
        (("--connection", "DW"), {"load", "query"}),
        (("--owner", "ingest"), {"load", "once", "count"}),
        (("--owner", "ingest", "--workflow", "stock"), {"count"}),
        (("--workflow", "sales", "--workflow", "stock"), {"load", "query", "once", "count"}),
    ]:
        assert nodes(each["id"] for each in dawnline.json("ls", *FAILED, *selectors)) == expected
        preview = dawnline.json("rerun", *FAILED, *selectors, "--dry-run")
        assert nodes(preview["affected"]) == expected - {"once"}
    before = len(dawnline.json("audit"))
    reply = dawnline("rerun", *FAILED, "--workflow", "sales", "--downstream", "--all-items", "--yes")
    assert "Left out" in reply.out
    assert "may not run twice" in reply.out
    assert nodes(node for node, state in dawnline.states().items() if state == "failed") == {"once", "count"}
    audit = dawnline.json("audit")
    assert len(audit) == before + 1
    assert any(f"--state failed --workflow sales --day {PAST}" in each["subject"] for each in audit)
    for verb in ("freeze", "unfreeze", "kill", "mark-success"):
        done = dawnline.json(verb, "--day", PAST, "--connection", "dw", "--yes")
        assert nodes(done["affected"]) == {"load", "query"}


def test_a_bad_or_empty_selection_says_so_and_changes_nothing(dawnline):
    before = dawnline.json("audit")
    for arguments, code, text in [
        ((), 2, "give the ID of an instance, or select"),
        (("load", "--state", "failed"), 2, "not both"),
        (("--state", "failed", "--item", "x"), 2, "--item needs the id"),
        (("--state", "faild"), 2, "did you mean 'failed'"),
        (("--workflow", "sale"), 2, "did you mean 'sales'"),
        (("--workflow", ""), 2, "unknown workflow"),
        (("--owner", "nobody"), 2, "unknown owner"),
        (("--connection", "dww"), 2, "did you mean 'dw'"),
        (("--day", ""), 2, "is not a date"),
        ((*FAILED, "--connection", "other"), 3, "no instance matches"),
        (("--state", "waiting", "--day", PAST), 3, "cannot rerun any instance that matches"),
    ]:
        reply = dawnline("rerun", *arguments, "--yes")
        assert (reply.code, text in reply.err) == (code, True), reply
    assert dawnline.json("audit") == before
