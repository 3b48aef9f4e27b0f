"""A log is whole, in order and within its limit, whatever the task does with its output."""

import os
import random
import re
from contextlib import suppress

import psutil
import pytest

from dawnline.core.executors.local.limited_log import LimitedLog
from dawnline.core.model.states import State
from dawnline.core.tasks.python.definition import PythonTask
from tests.commands import is_alive, wait_until
from tests.core.executors.site import UNTIL_GO

GAP = re.compile(rb"dawnline: ([\d,]+) bytes are left out here, because [^\n]*\n")
NOTICE = re.compile(rb"dawnline: [^\n]* will follow when the task ends.\n")


def numbers(count):
    return "".join(f"{number}\n" for number in range(1, count + 1))


def assert_keeps_start_and_end(log, output):
    start, left_out, end = GAP.split(NOTICE.sub(b"", log))
    if not output.startswith(start):  # the note begins on a line of its own
        start = start.removesuffix(b"\n")
    assert output.startswith(start)
    assert output.endswith(end)
    assert min(len(start), len(end)) > 0
    assert len(start) + int(left_out.replace(b",", b"")) + len(end) == len(output)


def writer_of(log):
    def has_it_open(process):
        with suppress(psutil.Error):
            return any(file.path == str(log) for file in process.open_files())

    return wait_until(lambda: list(filter(has_it_open, psutil.Process().children())))[0]


@pytest.mark.parametrize(
    "task",
    [
        "echo one; echo two > /dev/stderr; echo three",
        "echo one; echo two > /dev/stdout; echo three",
        "echo one; echo two | tee /dev/stderr > /dev/null; echo three",
        "echo one; echo two > /proc/self/fd/2; echo three",
        PythonTask("a.py", "print('one'); open('/dev/stderr', 'w').write('two\\n'); print('three')"),
    ],
)
def test_a_task_that_opens_its_output_again_appends_to_the_log(site, task):
    assert site.run(task)[1] == "one\ntwo\nthree\n"


def test_the_log_is_complete_when_the_result_is_known(site):
    executor = site.executor()
    for _ in range(10):
        attempt, job = site.commit("sleep 60 & seq 50000; printf 'no line break\\0'")
        executor.start(attempt, job)
        site.outcome(executor)
        assert site.log(attempt).read_text() == f"{numbers(50000)}no line break\0"


def test_part_of_a_line_is_in_the_log_at_once(site):
    _, attempt, _ = site.start(f"printf 'working...'; {UNTIL_GO}")
    wait_until(lambda: site.log(attempt).read_text() == "working...")


def test_a_background_process_can_write_after_the_task_and_the_engine_have_ended(site):
    executor, attempt, _ = site.start(f"({UNTIL_GO}; seq 50000 && echo >survived) & echo done")
    assert site.outcome(executor).state is State.SUCCEEDED
    writer = writer_of(site.log(attempt))
    executor.close()
    site.go()
    site.line("survived")
    wait_until(lambda: not is_alive(writer.pid))
    assert site.log(attempt).read_text() == f"done\n{numbers(50000)}"


def test_a_background_process_that_never_stops_printing_delays_nothing_and_keeps_the_limit(site):
    executor, attempt, _ = site.start("yes & echo $! >printer; seq 50000", max_log=10_000)
    assert site.outcome(executor).state is State.SUCCEEDED
    writer = writer_of(site.log(attempt))
    executor.close()
    psutil.Process(site.pid("printer")).kill()
    wait_until(lambda: not is_alive(writer.pid))
    assert site.log(attempt).stat().st_size <= 10_000


def test_the_limit_holds_with_no_engine(site):
    executor, attempt, job = site.start(f"{UNTIL_GO}; seq 200000; exit 3", max_log=50_000)
    wrapper = site.wrapper(attempt)
    executor.close()
    site.go()
    wait_until(lambda: not is_alive(wrapper))
    log = site.log(attempt).read_bytes()
    assert 45_000 < len(log) <= 50_000
    assert_keeps_start_and_end(log, numbers(200000).encode())
    assert site.outcome(site.adopt(attempt, job)).exit_code == 3


def test_a_log_at_its_limit_says_so_and_gets_the_last_words_of_a_killed_task(site):
    script = f"trap 'echo last words; exit' TERM; seq 50000; {UNTIL_GO}"
    executor, attempt, _ = site.start(script, grace=3600, max_log=10_000)
    wait_until(lambda: NOTICE.search(site.log(attempt).read_bytes()))
    assert site.stop(executor, attempt).state is State.KILLED
    assert site.log(attempt).read_text().endswith("last words\n")


@pytest.mark.parametrize("signal", ["terminate", "kill"])
def test_tasks_and_their_logs_outlive_a_signal_to_the_log_writer(site, signal):
    executor, attempt, _ = site.start(f"echo before; {UNTIL_GO}; seq 50000")
    wait_until(lambda: site.log(attempt).read_text())
    getattr(writer_of(site.log(attempt)), signal)()
    site.go()
    assert site.outcome(executor).state is State.SUCCEEDED
    wait_until(lambda: site.log(attempt).read_text() == f"before\n{numbers(50000)}")
    later, job = site.commit("seq 50000", max_log=10_000)
    executor.start(later, job)
    site.outcome(executor)
    assert_keeps_start_and_end(site.log(later).read_bytes(), numbers(50000).encode())


def test_a_task_does_not_get_the_wrappers_descriptors(site):
    assert site.run("[[ -e /dev/fd/2 && ! -e /dev/fd/3 && ! -e /dev/fd/4 ]]")[0].exit_code == 0


@pytest.mark.parametrize("seed", range(40))
def test_any_output_is_kept_whole_or_with_an_exact_count_of_what_is_left_out(tmp_path, seed):
    chance = random.Random(seed)
    limit = chance.choice([1000, 5000, 100_000])
    letters = chance.choice([b"ab\n", b"ab", b"abcdefghijklmnopqrstuvwxyz" * 9 + b"\n"])
    output = bytes(chance.choices(letters, k=int(limit * chance.choice([0.4, 0.7, 0.99, 1.01, 3]))))
    with (tmp_path / "log").open("ab") as file:
        log, offset = LimitedLog(file.fileno(), limit), 0
        while piece := output[offset : offset + chance.randint(1, limit // 2)]:
            log.add(piece)
            offset += len(piece)
        log.finish()
    kept = (tmp_path / "log").read_bytes()
    assert len(kept) <= limit
    if kept != output:
        assert len(output) > limit * 0.5
        assert_keeps_start_and_end(kept, output)


def test_an_attempt_that_writes_straight_to_its_log_as_in_earlier_releases_is_adopted_and_killed(site):
    attempt, job = site.commit("touch ran")
    site.log(attempt).parent.mkdir(parents=True)
    script = 'trap : TERM; echo "pid $$" >"$1"; (setsid env -i sleep 60 &); echo >ready; sleep 60'
    with site.log(attempt).open("a") as log:
        options = {"cwd": site.root, "stdout": log, "stderr": log, "start_new_session": True}
        site.bystander("sh", "-c", script, "load", os.fspath(site.claim(attempt)), **options)
    site.line("ready")
    executor = site.adopt(attempt, job)
    assert executor.wait(0, site.doorbell.fd) == []
    assert site.stop(executor, attempt).state is State.KILLED
    assert site.survivors() == []
