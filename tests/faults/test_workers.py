"""Real Celery workers, on real PostgreSQL and Redis, with no disk in common."""

import json
import re
import signal
from collections import Counter
from contextlib import closing

import pytest

from dawnline.core.executors.shared import executor
from dawnline.core.store import worker_claims, workers
from dawnline.core.store.database import OutageError
from dawnline.core.store.postgres import PostgresDatabase
from dawnline.core.workspace import operations, requests, runs
from dawnline.core.workspace.samples import copy_shop
from dawnline.core.workspace.workspace import Workspace
from tests.benchmarks.dispatch import layered
from tests.commands import PAST, is_alive, wait_until
from tests.servers.databases import Login, restartable_postgres
from tests.servers.redis import PASSWORD

A = f"a@{PAST}"
GATED = """
    a:
      shell: echo began; echo $$ >> $out/started; until [ -e $out/go ]; do sleep 0.02; done; echo ended
      valid_until: 2025-12-31
    b: {shell: echo ran >> $out/child, after: [a], valid_until: 2025-12-31}
"""


def begin(site):
    run = site.desk.start("run", "--day", PAST)
    return run, int(site.out.read("started")[0])


def finish(site, run):
    (site.out.root / "go").touch()
    assert run.wait(60) == 0, run.output.read_text()
    assert (len(site.out.read("started")), site.out.read("child")) == (1, ["ran"])
    assert site.desk("logs", A).out == "began\nended\n"


def test_two_workers_run_each_of_a_thousand_tasks_once(cluster):
    graph = layered()
    site = cluster(json.dumps({n: {"shell": f"echo {n} >> $out/runs", "after": p} for n, p in graph.items()}))
    both = [site.worker(), site.worker()]
    pids = {worker.pid for worker in both}
    assert site.desk("run", "--day", PAST).code == 0
    assert Counter(site.out.read("runs")) == Counter(graph.keys())
    assert {int(name.split(":")[1]) for (name,) in site.sql("select worker from attempt")} == pids
    assert {each["pid"] for each in site.desk.json("status", code=1)["workers"]} == pids
    assert sum(worker.output.read_text().count("no message has come") for worker in both) < 20


def test_a_pool_waits_for_its_worker_and_messages_hold_only_ids(cluster, redis):
    site = cluster("a: {shell: echo $PPID, pool: exports, valid_until: 2025-12-31}", "pools: {exports: 1}")
    site.worker("--pool", "default")
    run = site.desk.start("run", "--day", PAST)
    wait_until(lambda: site.desk.states().get("a") == "queued")
    assert "waits for a worker: none serves pool exports" in site.desk("why", A).out
    assert "no worker serves the pool exports" in site.desk("status").out
    client = pytest.importorskip("redis").Redis("127.0.0.1", redis.port, password=PASSWORD)
    with client, client.monitor() as monitor:
        worker = site.worker("--pool", "Exports")
        sent = next(each["command"] for each in monitor.listen() if each["command"].startswith("LPUSH"))
    assert run.wait() == 0
    assert "dawnline.shop.exports" in sent
    assert ("application/json" in sent, "echo" in sent) == (True, False)
    assert site.desk.json("show", A)["history"][0]["worker"].endswith(f":{worker.pid}")
    stored = str(site.sql("select settings from version")) + worker.output.read_text()
    assert (PASSWORD in stored, "Quokka" in stored) == (False, False)


def test_a_message_that_comes_again_starts_nothing(cluster, redis):
    from dawnline.core.executors.celery.broker import Publisher
    from dawnline.core.store.worker_claims import AttemptId

    site = cluster(GATED)
    site.worker(), site.worker()
    run, _ = begin(site)
    publisher = Publisher(site.desk.root)
    for _ in range(6):
        publisher.send(
            redis.url, "dawnline.shop.default", AttemptId(*site.sql("select instance, 1 from attempt")[0])
        )
    publisher.close()
    finish(site, run)


def test_logs_kills_timeouts_checks_and_reports_work_from_another_machine(cluster):
    nodes = f"""{GATED}
    slow: {{shell: sleep 600, timeout: 1s}}
    arrived: {{check: {{path: a.csv}}}}
    copy: {{compare: {{source: {{file: a.csv}}, target: {{file: b.csv}}, rows: {{key: id}}}}}}
    """
    site = cluster(nodes, "", {"a.csv": "id,v\n1,x\n", "b.csv": "id,v\n1,y\n"})
    site.worker()
    run, pid = begin(site)
    away = site.machine()
    follower = away.start("logs", A, "-f")
    wait_until(lambda: follower.output.read_text() == "began\n")
    assert away("kill", A, "--yes").code == 0
    assert (is_alive(pid), away.states()["a"], follower.wait(), run.wait()) == (False, "killed", 0, 1)
    assert away.json("show", f"slow@{PAST}")["reason"] == "timed out after 1s"
    assert "probe 1  ready" in away("logs", f"arrived@{PAST}").out
    report = away("report", f"copy@{PAST}")
    assert (report.code, "v: x ≠ y" in report.out) == (1, True)
    assert not list(away.root.glob(".dawnline/logs"))


def test_a_result_comes_back_from_a_worker(cluster):
    command = r'printf "rows=0\ndawnline.reason=no rows\n" >> "$DAWNLINE_RESULT"; exit 1'
    site = cluster(json.dumps({"a": {"shell": command}}))
    site.worker()
    assert site.desk("run", "--day", PAST).code == 1
    assert site.desk.json("show", A)["reason"] == "no rows"
    assert site.sql("select result from attempt") == [('{"rows": ["0"]}',)]


@pytest.mark.parametrize("restart", [False, True])
def test_a_deploy_changes_the_executor_while_a_task_runs(cluster, restart):
    site = cluster(GATED)
    site.worker()
    engine = site.serve()
    run, _ = begin(site)
    file = site.desk.root / "dawnline.yaml"
    file.write_text(re.sub("executor: .*", "", file.read_text()))
    assert site.desk("deploy", "--yes").code == 0
    if restart:
        site.serve(says="standing by")
        engine.terminate()
    finish(site, run)
    # If the engine that ran `b` has stopped since, the row of its own worker is gone.
    joined = "attempt left join worker on name = worker"
    ran = f"select executor, coalesce(in_engine, true) from {joined} order by started"
    assert site.sql(ran) == [("celery", False), ("local", True)]


def test_a_worker_that_comes_back_adopts_its_task(cluster):
    site = cluster(GATED)
    worker = site.worker()
    run, _ = begin(site)
    worker.kill()
    worker.wait()
    assert "which has sent no heartbeat for" in site.desk("why", A).out
    again = site.worker(on=worker.machine)
    assert [(each["pid"], each["running"]) for each in site.desk.json("status", code=1)["workers"]] == [
        (again.pid, [f"{A}T{site.desk.json('show', A)['scheduled'][11:16]}"])
    ]
    finish(site, run)


def test_the_task_of_a_silent_worker_is_lost_and_not_rerun_and_dies_when_that_returns(cluster, monkeypatch):
    monkeypatch.setattr(workers, "LOST_SECONDS", 4)
    site = cluster(GATED)
    worker = site.worker()
    run, pid = begin(site)
    worker.send_signal(signal.SIGSTOP)
    with Workspace.open(site.desk.root) as workspace:
        workspace.hosting.start()
        assert run.wait(60) == 1
    assert "it may still be running there" in site.desk.json("show", A)["reason"]
    worker.send_signal(signal.SIGCONT)
    wait_until(lambda: "came back and killed it" in site.desk("logs", A).out)
    assert (is_alive(pid), site.desk.states()["a"], len(site.out.read("started"))) == (False, "lost", 1)


def test_an_attempt_that_no_worker_takes_goes_back_to_the_queue(cluster):
    site = cluster(GATED)
    paused = site.worker()
    paused.send_signal(signal.SIGSTOP)
    site.sql("update worker set heartbeat = heartbeat + 3600")
    run = site.desk.start("run", "--day", PAST)
    wait_until(lambda: "no worker has taken it yet" in site.desk("why", A).out)
    site.sql("update worker set heartbeat = 0")
    wait_until(lambda: site.desk.states()["a"] == "queued")
    paused.send_signal(signal.SIGCONT)
    finish(site, run)


def test_the_night_completes_while_redis_is_down_and_once_it_is_back_empty(cluster, redis):
    site = cluster(GATED)
    worker = site.worker()
    redis.stop()
    run, _ = begin(site)
    assert "no message has come for 1 task" in worker.output.read_text()
    redis.start()
    finish(site, run)
    assert ("Traceback" in worker.output.read_text(), PASSWORD in worker.output.read_text()) == (False, False)


@pytest.mark.parametrize("celery", [True, False])
def test_the_night_completes_across_a_restart_of_postgres(cluster, celery):
    with restartable_postgres() as (admin, server):
        admin.rows(f"create database shop owner {Login.user}")
        site = cluster(GATED, celery=celery, database=Login("postgres", admin.port, "shop").url)
        processes = [site.serve(), *[site.worker() for _ in range(celery)]]
        run, pid = begin(site)
        server.stop()
        (site.out.root / "go").touch()
        wait_until(lambda: not is_alive(pid) and "trying again" in processes[0].output.read_text())
        assert "cannot use the state database" in site.desk("ls").err
        server.start()
        finish(site, run)
        assert not any("Traceback" in each.output.read_text() for each in processes)


@pytest.mark.parametrize("celery", [True, False])
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_standby_takes_over_and_the_task_is_neither_lost_nor_repeated(cluster, celery, blow):
    site = cluster(GATED, celery=celery)
    leader, standby = site.serve(), site.serve(says="standing by")
    if celery:
        site.worker()
    run, _ = begin(site)
    leader.send_signal(blow)

    def taken_over():
        if blow is signal.SIGSTOP and "engine started" not in standby.output.read_text():
            site.sql("set lock_timeout = 0; update worker set heartbeat = 0 where in_engine")
            site.sql(f"update engine set heartbeat = 0 where pid = {leader.pid}")
        return site.desk("status", "--json").json["engine"]["pid"] == standby.pid

    wait_until(taken_over)
    finish(site, run)
    if blow is signal.SIGSTOP:
        leader.send_signal(signal.SIGCONT)
        wait_until(lambda: "standing by" in leader.output.read_text())
    assert site.sql("select state from attempt") == [("succeeded",)] * 2


def test_with_no_engine_a_task_on_this_machine_is_recorded_or_killed(cluster):
    site = cluster(GATED, celery=False)
    run, pid = begin(site)
    run.kill()
    run.wait()
    assert site.desk.states()["a"] == "running"
    assert site.desk("kill", A, "--yes").code == 0
    assert (is_alive(pid), site.desk.states()["a"]) == (False, "killed")


def test_two_workers_with_their_own_state_folders_finish_the_sample_project(shell, postgres_state, redis):
    dawnline = shell()
    dawnline.root.rmdir()
    copy_shop(dawnline.root)
    with (dawnline.root / "dawnline.yaml").open("a") as file:
        file.write(f"database: {postgres_state}\nexecutor: {{type: celery, broker: '{redis.url}'}}\n")
    both = [dawnline.start("worker", "--state", dawnline.root / name) for name in ("one", "two")]
    wait_until(lambda: all("waiting for the first deploy" in each.output.read_text() for each in both))
    dawnline("deploy", "--yes")
    wait_until(lambda: all("worker started" in each.output.read_text() for each in both))
    done = dawnline.json("run", "--day", PAST)
    logs = [len(list(dawnline.root.glob(f"{name}/logs/*/*.log"))) for name in ("one", "two", ".dawnline")]
    assert {each["attempts"] for each in done} == {0, 1}
    assert [bool(number) for number in logs] == [True, True, False]


def test_run_gives_up_on_a_worker_that_never_comes(cluster, monkeypatch):
    monkeypatch.setattr(runs, "WORKER_PATIENCE_SECONDS", 0.2)
    reply = cluster(GATED).desk("run", "--day", PAST)
    assert (reply.code, "waits for a worker: none serves pool default" in reply.out) == (1, True)


def test_an_offer_that_no_live_worker_claims_is_taken_back(cluster, monkeypatch):
    monkeypatch.setattr(executor, "UNCLAIMED_SECONDS", 0)
    site = cluster(GATED)
    site.worker().send_signal(signal.SIGSTOP)
    site.sql("update worker set heartbeat = heartbeat + 3600")
    with Workspace.open(site.desk.root) as workspace:
        workspace.hosting.start()
        wait_until(lambda: workspace.hosting.is_leading)
        site.desk.start("run", "--day", PAST)
        wait_until(lambda: site.sql("select 1 from attempt where reason like 'no worker took it%%'"))


def after_the_first_claim(monkeypatch, mishap):
    claim = worker_claims.claim

    def claim_once(*arguments):
        monkeypatch.setattr(worker_claims, "claim", claim)
        claimed = claim(*arguments)
        mishap()
        return claimed

    monkeypatch.setattr(worker_claims, "claim", claim_once)


def test_a_claim_whose_answer_is_lost_still_runs_once(cluster, monkeypatch):
    def cut():
        raise OutageError("the connection was cut")

    site = cluster("a: {shell: echo ran >> $out/runs}", celery=False)
    after_the_first_claim(monkeypatch, cut)
    assert (site.desk("run", "--day", PAST).code, site.out.read("runs")) == (0, ["ran"])


def test_a_claim_that_a_later_attempt_has_overtaken_starts_nothing(cluster, monkeypatch):
    site = cluster("a: {shell: echo ran >> $out/runs}", celery=False)
    after_the_first_claim(
        monkeypatch, lambda: site.sql("update instance set attempts = 2 where attempts = 1")
    )
    site.desk("run", "--day", PAST)
    assert not (site.out.root / "runs").exists()


def test_a_worker_starts_while_the_broker_is_down_but_not_with_a_wrong_password(cluster, redis):
    site = cluster(GATED)
    stranger = site.machine()
    settings = stranger.root / "dawnline.yaml"
    settings.write_text(settings.read_text().replace(PASSWORD, "wrong"))
    assert stranger.start("worker").wait(60) == 3
    redis.stop()
    worker = site.worker()
    assert "cannot use the broker" in worker.output.read_text()
    finish(site, begin(site)[0])


def test_sigterm_ends_an_engine_and_a_worker_whose_database_hangs(cluster, postgres_state):
    site = cluster(GATED)
    both = [site.serve(), site.worker()]
    with closing(PostgresDatabase.open(postgres_state)) as database, database.autocommit() as connection:
        connection.exec_driver_sql("begin; lock table worker")
        for process in both:
            process.terminate()
        assert [process.wait(60) for process in both] == [0, 0]


def test_a_role_with_too_few_rights_is_told_so(cluster, postgres):
    site = cluster(GATED, celery=False, database=postgres.url)
    postgres.rows("revoke update on dawnline.instance from current_user")
    assert "only a role that may update the tables in" in site.desk("run", "--day", PAST).err
    postgres.rows("revoke usage on schema dawnline from current_user")
    assert "permission denied for schema dawnline" in site.desk("status").err


def test_with_no_engine_a_kill_names_a_dead_worker_and_ends_as_lost(cluster, monkeypatch):
    site = cluster(GATED)
    worker = site.worker()
    run, _ = begin(site)
    for process in (run, worker):
        process.kill()
        process.wait()
    with monkeypatch.context() as hurried:
        for module in (requests, operations):
            hurried.setattr(module, "KILL_PATIENCE_SECONDS", 0)
        assert "is gone, and will kill it when it comes back" in site.desk("kill", A, "--yes").err
    site.sql("update worker set heartbeat = heartbeat - 100")
    monkeypatch.setattr(executor, "STALE_SECONDS", 2)
    assert wait_until(lambda: site.desk.states()["a"] == "lost")


def test_a_worker_that_cannot_write_its_folder_claims_nothing_until_it_can(cluster):
    site = cluster(json.dumps({f"n{i}": {"shell": f"echo {i} >> $out/runs"} for i in range(20)}))
    worker = site.worker()
    (obstacle := worker.machine.root / ".dawnline/logs").touch()
    run = site.desk.start("run", "--day", PAST)
    wait_until(lambda: "cannot write its state folder" in site.desk("status").out)
    wait_until(lambda: site.sql("select 1 from attempt where report is not null or state = 'lost'"))
    assert "no task starts here until that is fixed" in worker.output.read_text()
    obstacle.unlink()
    assert run.wait(90) == 0, run.output.read_text()
    assert sorted(map(int, site.out.read("runs"))) == list(range(20))


FLOW = """
    survey:
      pool: first
      shell: for line in mode=full region=eu region=us region=apac; do echo $line >> "$DAWNLINE_RESULT"; done
    export:
      for_each: "${result:survey:region}"
      max_parallel: 2
      shell: |
        echo "$item" >> $out/exports
        if [ "$item" = us ] && [ "$DAWNLINE_ATTEMPT" = 1 ]; then echo $$ > $out/stuck; sleep 600; fi
        echo "done=$item" >> "$DAWNLINE_RESULT"
    rebuild: {when: {value: "${result:survey:mode}", is: full}, shell: "true"}
    top_up: {when: {value: "${result:survey:mode}", is_not: full}, shell: "false"}
    publish:
      after: [export, rebuild, top_up]
      run_if: none_failed
      params: {mode: "${result:survey:mode}"}
      shell: echo "$mode" >> $out/published
    clean_up: {after: [export], run_if: all_done, shell: echo cleaned >> $out/cleaned}
"""


def test_results_conditions_and_a_loop_work_across_machines_when_one_item_is_killed(cluster):
    site = cluster(FLOW, "pools: {first: 1}")
    site.worker("--pool", "first"), site.worker("--pool", "default")
    desk = site.desk
    export = f"export@{PAST}"
    run = desk.start("run", "--day", PAST)
    pid = int(site.out.read("stuck")[0])
    assert site.machine()("kill", export, "--item", "us", "--yes").code == 0
    assert (is_alive(pid), run.wait(60)) == (False, 1)
    items = [(each["item"], each["state"]) for each in desk.json("show", export)["items"]]
    assert items == [("eu", "succeeded"), ("us", "killed"), ("apac", "succeeded")]
    assert (site.out.read("cleaned"), desk.states()["publish"]) == (["cleaned"], "waiting")
    desk.json("rerun", export, "--yes")
    assert desk("run", "--day", PAST).code == 0
    assert Counter(site.out.read("exports")) == {"eu": 1, "us": 2, "apac": 1}
    assert desk.json("show", export)["results"] == {"done": ["eu", "us", "apac"]}
    assert desk.json("show", f"top_up@{PAST}")["dry_run_reason"] == "condition"
    assert site.out.read("published") == ["full"]


@pytest.mark.slow
def test_a_worker_follows_strict_shell(cluster):
    site = cluster("pipe: {shell: 'false | cat'}", "strict_shell: true")
    site.worker()
    site.desk.run("run", "--day", PAST)
    assert site.desk.states() == {"pipe": "failed"}


def test_a_pause_holds_a_triggered_run_until_it_is_resumed(cluster):
    nodes = """
    a: {schedule: manual, params: {who: nobody}, shell: 'echo "a:$who" >> $out/runs'}
    b: {schedule: manual, after: [a], pool: exports, shell: echo b >> $out/runs}
    """
    site = cluster(nodes, "pools: {exports: 1}")
    worker = site.worker()
    site.serve()
    site.desk.json("pause", "--pool", "exports", "--yes")
    first, second = site.desk.json("trigger", "a", "--param", "who=ana", "--downstream")["instances"]
    wait_until(lambda: site.desk.json("show", first)["state"] == "succeeded")
    assert [each["kind"] for each in site.desk.json("why", second)["causes"]] == ["paused"]
    assert site.out.read("runs") == ["a:ana"]
    site.desk.json("resume", "--pool", "exports", "--yes")
    wait_until(lambda: site.desk.json("show", second)["state"] == "succeeded")
    assert site.out.read("runs") == ["a:ana", "b"]
    assert [int(name.split(":")[1]) for (name,) in site.sql("select worker from attempt")] == [worker.pid] * 2
