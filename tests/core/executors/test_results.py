"""What a task returns beside its exit code."""

import json

import pytest

from dawnline.core.model.states import State
from tests.commands import wait_until

RESULT = '"$(echo .dawnline/claims/*/)$DAWNLINE_MARKER.result"'


def returning(text, code=0):
    return f"printf '{text}' >> {RESULT}; exit {code}"


def test_most_tasks_return_nothing(site):
    assert site.run("true")[0].result is None


def test_a_repeated_name_makes_a_list_and_a_cut_line_is_left_out(site):
    outcome, _ = site.run(returning(r"region=eu\nregion=a=b\nmode=\377\nhalf=li"))
    assert json.loads(outcome.result) == {"region": ["eu", "a=b"], "mode": ["\ufffd"]}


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
