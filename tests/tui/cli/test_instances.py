import pytest

from tests.commands import PAST

A = f"a@{PAST}"


@pytest.fixture
def dawnline(shell):
    made = shell(r"""
        a:
          shell: |
            printf 'try %s \033[31mred\033[0m \033[2J\x80 [/]\n10%%\r99%%\n' $DAWNLINE_ATTEMPT
            [ -e fixed ]
          schedule: daily 02:00
        b: {shell: 'true', after: [a]}
        hourly: {schedule: hourly}
    """)
    made("run", "--day", PAST)
    return made


def test_ls_filters_by_state_and_node(dawnline):
    assert [each["id"] for each in dawnline.json("ls", "--day", PAST, "--state", "failed")] == [f"{A}T02:00"]
    assert len(dawnline.json("ls", "--bizdate", "2025-03-09", "--node", "hourly", "--node", "B")) == 25


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ls", "--state", "faild"], "did you mean 'failed'"),
        (["ls", "--day", "10/03/2025"], "not a date"),
        (["ls", "--day", PAST, "--bizdate", PAST], "not both"),
        (["show", "hourli"], "did you mean 'hourly'"),
        (["show", f"hourly@{PAST}"], "any of 24"),
        (["show", f"{A}T03:00"], f"that day has {A}T02:00"),
        (["show", "a@2020-01-01"], "no instance on 2020-01-01"),
        (["logs", A, "--attempt", "2"], "has had 1 attempt"),
        (["run"], "--day"),
        (["run", "--day", PAST, "--node", "zzz"], "unknown node"),
        (["rerun", A, "--through", PAST], "needs --downstream"),
        (["kil"], "Did you mean 'kill'"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(dawnline, arguments, cause):
    reply = dawnline(*arguments)
    assert (reply.code, reply.out) == (2, "")
    assert cause in reply.err


@pytest.mark.slow
def test_show_gives_parents_attempts_and_causes(dawnline):
    child, parent = dawnline.json("show", f"b@{PAST}"), dawnline.json("show", A)
    assert [(link["id"], link["state"]) for link in child["parents"]] == [(parent["id"], "failed")]
    assert [cause["kind"] for cause in child["causes"]] == ["failed"]
    assert [(each["number"], each["exit_code"]) for each in parent["history"]] == [(1, 1)]
    assert "exit code 1" in dawnline("show", A).out


@pytest.mark.slow
def test_a_log_is_readable_text_unless_asked_for_raw(dawnline):
    assert dawnline("logs", A).out == "try 1 red \\x80 [/]\n99%\n"
    assert dawnline("logs", A, "-n", "1").out == "99%\n"
    assert "\x1b[2J" in dawnline("logs", A, "--raw").out
    assert dawnline.json("logs", A)["text"].startswith("try 1 \x1b[31m")


@pytest.mark.slow
def test_no_log_says_why(dawnline):
    assert "has not started" in dawnline("logs", f"b@{PAST}").err
    assert "virtual" in dawnline("logs", f"hourly@{PAST}T01:00").err
    next(dawnline.root.glob(".dawnline/logs/*/*")).unlink()
    reply = dawnline("logs", A)
    assert (reply.code, "is gone" in reply.err) == (3, True)


@pytest.mark.slow
def test_an_operation_off_a_terminal_needs_yes_and_a_dry_run_changes_nothing(dawnline):
    reply = dawnline("rerun", A)
    assert (reply.code, "will run again" in reply.out) == (2, True)
    assert dawnline.json("rerun", A, code=2)["affected"] == [f"{A}T02:00"]
    assert dawnline.json("rerun", A, "--dry-run", "--yes")["affected"] == [f"{A}T02:00"]
    assert dawnline.states()["a"] == "failed"
    assert [each["action"] for each in dawnline.json("audit")] == ["deploy", "run"]


@pytest.mark.slow
def test_a_rerun_is_a_new_attempt_with_its_own_log_and_an_audit_row(dawnline):
    (dawnline.root / "fixed").touch()
    assert dawnline.json("rerun", A, "--yes", "-m", "fixed [it]")["affected"] == [f"{A}T02:00"]
    assert dawnline.states()["a"] == "waiting"
    assert dawnline("run", "--day", PAST).code == 0
    assert [dawnline("logs", A, *which).out[:5] for which in ([], ["--attempt", "1"])] == ["try 2", "try 1"]
    row = dawnline.json("audit")[2]
    assert (row["action"], row["subject"], row["message"]) == ("rerun", f"{A}T02:00", "fixed [it]")


@pytest.mark.slow
def test_a_refused_operation_exits_3(dawnline):
    reply = dawnline("kill", A, "--yes")
    assert (reply.code, "has already ended (failed)" in reply.err) == (3, True)


@pytest.mark.slow
def test_status_exits_1_without_an_engine(dawnline):
    assert dawnline.json("status", code=1)["engine"]["state"] == "none"
