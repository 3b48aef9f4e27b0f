"""What a task returns beside its exit code."""

import json

import pytest

from dawnline.core.model.states import State
from dawnline.core.tasks.python.definition import PythonTask
from tests.commands import wait_until
from tests.core.executors.site import UNTIL_GO

RESULT = '"$DAWNLINE_RESULT"'


def returning(text, code=0):
    return f"printf '{text}' >> {RESULT}; exit {code}"


def test_most_tasks_return_nothing(site):
    assert site.run("true")[0].result is None


@pytest.mark.parametrize(
    "text",
    [
        r"region=eu\nregion=a=b\n城市=上海\nnote=\n",
        r"region=eu\nregion=a=b\n城市=上海\nnote=",
        r"\357\273\277region=eu\r\nregion=a=b\r\n\357\273\277城市=上海\r\nnote=\r\n",
        r"\n  region=eu\n \nregion = a=b\n\t城市 =上海\nnote = \n\n",
    ],
    ids=["clean", "no final newline", "windows", "spaces"],
)
def test_a_file_as_people_write_it_gives_the_clean_results(site, text):
    outcome, _ = site.run(returning(text))
    assert json.loads(outcome.result) == {"region": ["eu", "a=b"], "城市": ["上海"], "note": [""]}


def test_a_task_may_overwrite_the_file_and_a_value_keeps_its_spaces(site):
    outcome, _ = site.run(f"echo a=1 >> {RESULT}; echo 'b= 2 ' > {RESULT}")
    assert json.loads(outcome.result) == {"b": [" 2 "]}


def test_a_python_task_returns_results(site):
    text = "import os\nprint('rows=3', file=open(os.environ['DAWNLINE_RESULT'], 'a'))"
    assert json.loads(site.run(PythonTask("count.py", text))[0].result) == {"rows": ["3"]}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("done", "has no '='"),
        ("=1", "has no name"),
        ("row count=1", "has a bad name"),
        ("a:b=1", "has a bad name"),
        ("dawnline.mine=1", "has a bad name"),
        (r"a=\377", "is not UTF-8"),
        (r"a=1\rb=2", "has a carriage return"),
        (r"a=\0", "has a NUL byte"),
    ],
)
def test_a_malformed_line_fails_the_attempt_and_is_named(site, line, cause):
    outcome, _ = site.run(returning(rf"a=1\n\n{line}\n"))
    assert (outcome.state, outcome.exit_code, outcome.result) == (State.FAILED, 0, None)
    assert outcome.reason.startswith(f"line 3 of its results ($DAWNLINE_RESULT) {cause}")


def test_a_failed_task_keeps_its_own_failure_first(site):
    outcome, _ = site.run(returning("oops", 7))
    assert (outcome.exit_code, outcome.reason[:27]) == (7, "exit code 7; also, line 1 o")


@pytest.mark.parametrize(("count", "state"), [(10_000, State.SUCCEEDED), (10_001, State.FAILED)])
def test_the_limit_on_values(site, count, state):
    outcome, _ = site.run(f"seq -f n=%g {count} > {RESULT}")
    assert (outcome.state, "10,000 values" in (outcome.reason or "")) == (state, count > 10_000)


@pytest.mark.parametrize("command", ["mkfifo", "mkdir", "ln -s /dev/zero", f"ln -s {RESULT}"])
def test_what_is_not_a_readable_file_fails_the_attempt(site, command):
    outcome, _ = site.run(f"{command} {RESULT}")
    assert (outcome.state, "$DAWNLINE_RESULT" in outcome.reason) == (State.FAILED, True)


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        ("t=Bearer ${env:API}", {}),
        ("t=$T", {"env": {"T": "${env:API}"}}),
        ("$1", {"params": {"t": "${env:API}"}}),
    ],
)
def test_a_secret_is_not_stored_and_the_next_engine_refuses_it_too(site, monkeypatch, line, keys):
    monkeypatch.setenv("API", "Zebra9x-77")
    executor, attempt, job = site.start(f'echo "{line}" >> {RESULT}', **keys)
    for outcome in (site.outcome(executor), site.outcome(site.adopt(attempt, job))):
        assert (outcome.state, outcome.result) == (State.FAILED, None)
        assert outcome.reason == "its results hold the value of ${env:API}, and a secret is never stored"
    assert not any(b"Zebra" in file.read_bytes() for file in site.root.rglob("*.result*"))


@pytest.mark.parametrize(("name", "state"), [("LEVEL", State.SUCCEEDED), ("PASSWORD", State.FAILED)])
def test_a_short_ordinary_value_is_a_secret_only_by_its_name(site, monkeypatch, name, state):
    monkeypatch.setenv(name, "1234")
    assert site.run(returning("rows=1234"), env={"X": f"${{env:{name}}}"})[0].state is state


def test_a_killed_task_has_no_results(site):
    executor, attempt, _ = site.start(f"echo a=1 >> {RESULT}; echo > began; {UNTIL_GO}")
    site.line("began")
    outcome = site.stop(executor, attempt)
    assert (outcome.state, outcome.result, list(site.root.rglob("*.result"))) == (State.KILLED, None, [])


@pytest.mark.parametrize(("code", "reason"), [(0, None), (1, "3 rows differ")])
def test_the_reason_counts_only_for_a_failure(site, code, reason):
    outcome, _ = site.run(returning(r"dawnline.reason=3 rows differ\n", code))
    assert (outcome.exit_code, outcome.reason) == (code, reason)


def test_a_reason_holds_nothing_that_a_database_refuses(site):
    outcome, _ = site.run(returning(r"dawnline.reason=a\0b\n", 1))
    assert outcome.reason.isprintable()


def test_the_next_engine_gets_the_result(site):
    executor, attempt, job = site.start(returning(r"dawnline.reason=3 rows differ\n", 1))
    executor.close()
    wait_until(lambda: site.claim(attempt).exists() and "exit" in site.claim(attempt).read_text())
    outcome = site.outcome(site.adopt(attempt, job))
    assert (outcome.state, outcome.reason) == (State.FAILED, "3 rows differ")


def test_a_result_that_is_too_large_fails_the_attempt(site):
    outcome, _ = site.run(f"head -c 1048577 /dev/zero > {RESULT}")
    assert (outcome.state, outcome.reason, outcome.result) == (
        State.FAILED,
        "its result is larger than 1 MB",
        None,
    )
