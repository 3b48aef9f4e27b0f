import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dawnline.core.common.identity import boot_id, process_start_id
from dawnline.core.store import lease
from dawnline.core.store.lease import STALE_SECONDS, Health, LeaseLostError, Role


def do(database, step, *arguments, **columns):
    with database.write() as connection:
        return step(connection, *arguments, **columns)


@pytest.mark.parametrize(("role", "health"), [(Role.SERVE, Health.LIVE), (Role.BRIEF, Health.LIMITED)])
def test_it_is_refused_until_its_holder_releases_it(database, role, health):
    assert do(database, lease.read).health() is Health.NONE
    held = do(database, lease.take, role)
    assert held.health() is health
    assert do(database, lease.take, Role.SERVE) is None
    assert do(database, lease.release, held.epoch)
    assert do(database, lease.take, Role.SERVE).epoch == held.epoch + 1


def test_of_many_that_want_it_at_once_one_gets_it(database):
    with ThreadPoolExecutor(8) as threads:
        taken = list(threads.map(lambda _: do(database, lease.take, Role.SERVE), range(8)))
    assert taken.count(None) == 7


@pytest.mark.slow
def test_it_is_taken_over_as_soon_as_its_holder_is_dead(database):
    do(database, lease.take, Role.SERVE)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as holder:
        do(database, lease.set_fields, pid=holder.pid, process_identity=process_start_id(holder.pid))
        assert do(database, lease.take, Role.SERVE) is None
    assert do(database, lease.take, Role.SERVE)


@pytest.mark.parametrize(
    ("age", "columns", "health"),
    [
        (0, {"process_identity": f"{boot_id()}/an earlier process with this pid"}, Health.NONE),
        (STALE_SECONDS + 1, {}, Health.STALLED),
        (0, {"host": "another", "process_identity": "unknown here"}, Health.LIVE),
        (STALE_SECONDS + 1, {"host": "another"}, Health.STALLED),
    ],
)
def test_only_a_holder_that_is_gone_or_silent_loses_it(database, age, columns, health):
    do(database, lease.take, Role.SERVE)
    do(database, lease.set_fields, heartbeat=time.time() - age, **columns)
    assert do(database, lease.read).health() is health
    assert (do(database, lease.take, Role.SERVE) is None) == (health is Health.LIVE)


def test_renewing_revives_it_and_a_limited_engine_covers_no_time(database):
    held = do(database, lease.take, Role.SERVE)
    do(database, lease.set_fields, heartbeat=0)
    do(database, lease.renew, held.epoch, 7, 1000.0)
    do(database, lease.renew, held.epoch, 8, None)
    renewed = do(database, lease.read)
    assert (renewed.health(), renewed.change_number, renewed.last_scheduled_at) == (Health.LIVE, 8, 1000)


def test_a_holder_that_was_fenced_out_commits_nothing_and_releases_nothing(database):
    old = do(database, lease.take, Role.SERVE)
    do(database, lease.set_fields, heartbeat=0)
    new = do(database, lease.take, Role.SERVE)

    def tick(connection):
        lease.set_fields(connection, last_structure_change=5)
        lease.renew(connection, old.epoch, 5, None)

    with pytest.raises(LeaseLostError):
        do(database, tick)
    assert not do(database, lease.release, old.epoch)
    assert do(database, lease.read) == new


def test_once_a_full_engine_wants_it_no_limited_one_slips_in(database):
    do(database, lease.request_yield, Role.CONSOLE)
    assert do(database, lease.take, Role.BRIEF) is None
    assert not do(database, lease.take, Role.SERVE).is_yield_requested()
