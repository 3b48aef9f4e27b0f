"""A query is gone from its server when its attempt has ended. These tasks are real processes."""

import psutil
import pytest

from dawnline.core.config.loading import load_project
from dawnline.core.tasks.sql.definition import SqlTask
from tests.commands import wait_until
from tests.core.connectors.contract.system import ALL_DAYS
from tests.core.executors.site import Site

pytestmark = pytest.mark.slow


@pytest.fixture
def site(tmp_path):
    made = Site(tmp_path)
    yield made
    made.close()


def start_slow_task(system, site):
    task = SqlTask("db", f"{system.entry.slow_query};\nselect 'never' as a", "load.sql")
    executor, attempt, job = site.start(task, grace=30, connections=system.connections())

    def has_started():
        assert not executor.wait(0.05, site.doorbell.fd), site.log(attempt).read_text()
        if system.connector.runs_on_server:
            return system.entry.running_tags()
        return site.log(attempt).exists() and "load.sql:1" in site.log(attempt).read_text()

    wait_until(has_started)
    return executor, attempt, job


def shoot_the_task(site, attempt):
    processes = psutil.Process(site.wrapper(attempt)).children(recursive=True)
    [task] = [each for each in processes if {"-m", "task"} & set(each.cmdline())]
    task.kill()


def test_a_query_has_its_instance_as_a_tag_and_a_kill_cancels_it(system, site):
    executor, attempt, job = start_slow_task(system, site)
    if system.connector.runs_on_server and not system.entry.why_no_tag:
        (tag,) = system.entry.running_tags()
        assert system.entry.tag_for(job.instance) in tag
    outcome = site.stop(executor, attempt)
    assert not (system.connector.runs_on_server and system.entry.running_tags())
    assert (outcome.state, outcome.exit_code) == ("killed", 143), outcome
    assert "never" not in site.log(attempt).read_text()


def test_a_query_is_cancelled_after_its_process_got_sigkill(system, site):
    executor, attempt, _ = start_slow_task(system, site)
    shoot_the_task(site, attempt)
    outcome = site.outcome(executor)
    assert not outcome.may_still_run, outcome
    if system.connector.runs_on_server:
        assert not system.entry.running_tags()
        assert (outcome.state, "was cancelled" in outcome.reason) == ("lost", True), outcome


def test_the_query_of_a_comparison_ends_after_its_process_got_sigkill(system, site, compare):
    table = {"connection": "db", "table": system.orders, "where": ALL_DAYS}
    metric = {"name": "slow", "source_sql": system.entry.slow_query, "target_sql": "select 1"}
    project = load_project(compare.write(table, table, metrics=[metric]))
    executor, attempt, _ = site.start(project.nodes["copy"].task, grace=30, connections=system.connections())

    def has_started():
        assert not executor.wait(0.05, site.doorbell.fd), site.log(attempt).read_text()
        return system.entry.running_tags()

    wait_until(has_started)
    shoot_the_task(site, attempt)
    outcome = site.outcome(executor)
    assert (outcome.state, outcome.exit_code) == ("failed", 3), outcome
    wait_until(lambda: not system.entry.running_tags(), 10)
