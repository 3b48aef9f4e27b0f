"""The engine and the commands at 10,000 nodes, 100,000 instances a day and 30 days kept, and at a tenth."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import count, pairwise
from statistics import median

import psutil

from dawnline.core.store.folder import StateFolder
from tests.benchmarks import large
from tests.benchmarks.dispatch import ROUNDS, elapsed, layered, with_marks
from tests.benchmarks.large import query
from tests.commands import DAWNLINE, Shell, is_alive, wait_until
from tests.projects import DAY, at, write_project

MIDNIGHT = at("00:00") + 86400
IDLE_SECONDS = 60
_COPIES = count()


@contextmanager
def copied(root, now=large.NOW):
    # Each copy has a new name, because a killed engine's child may still open the folder of the last one.
    dawnline = Shell(large.copy_of(root, root.with_name(f"copy{next(_COPIES)}"), now))
    servers = set(psutil.Process().children())
    try:
        yield dawnline
    finally:
        for child in set(psutil.Process().children()) - servers:
            kill_tree(child)
        dawnline.close()
        shutil.rmtree(dawnline.root)


def kill_tree(process):
    """With the processes that forecast, which would otherwise finish their work."""
    everyone = [process, *process.children(recursive=True)]
    for each in everyone:
        with suppress(psutil.Error):
            each.kill()
    wait_until(lambda: not any(is_alive(each.pid) for each in everyone))


def seconds(*command):
    began = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def commands(root):
    kinds = {
        "ls --state failed": ("ls", "--state", "failed"),
        "why": ("why", f"{large.HELD}@{DAY + timedelta(1)}"),
    }
    rounds = [
        [seconds(sys.executable, "-c", "import sqlmodel")]
        + [seconds(*DAWNLINE, "-C", root, *arguments) for arguments in kinds.values()]
        for _ in range(3 * ROUNDS)
    ]
    bare, *ours = map(median, zip(*rounds, strict=True))
    return {
        f"{name}, times import sqlmodel (1.5)": took / bare for name, took in zip(kinds, ours, strict=True)
    }


def at_midnight(root, done_before):
    """How long tomorrow takes to be stored, and when attempts start meanwhile."""
    with copied(root, MIDNIGHT) as dawnline:
        done = "UPDATE instance SET state = 'succeeded', finished = due WHERE state = 'waiting' AND due < ?"
        query(dawnline.root, done, done_before)
        query(dawnline.root, "UPDATE engine SET covered = ?", MIDNIGHT - 20)
        large.set_clock(dawnline.root, MIDNIGHT - 20)
        dawnline.serve()
        planned = "SELECT 1 FROM engine WHERE planned_through = ?", str(DAY + timedelta(2))
        wait_until(lambda: time.sleep(0.1) or query(dawnline.root, *planned), 200)
        took = StateFolder(dawnline.root).clock().now() - MIDNIGHT
        return took, query(
            dawnline.root, "SELECT started FROM attempt WHERE instance >= ?", int(MIDNIGHT) << 24
        )


def planning(root):
    (alone, _), (busy, starts) = at_midnight(root, MIDNIGHT + 3600), at_midnight(root, MIDNIGHT)
    pause = max(after - before for before, after in pairwise(sorted([MIDNIGHT, *starts])))
    return {
        "plan and store a day, s (5)": alone,
        "the same, giving way to midnight's tasks, s": busy,
        "  longest pause between starts, s": pause,
    }


def restart(root):
    """From the command to the first attempt, after kill -9, with an hour's cycle due."""
    times = []
    with copied(root) as dawnline:
        engine = dawnline.serve()
        wait_until(lambda: time.sleep(0.2) or query(dawnline.root, "SELECT 1 FROM ranking"), 200)
        for hour in range(4, 7):
            engine.kill()
            engine.wait()
            large.set_clock(dawnline.root, now := at(f"0{hour}:00"))
            engine = dawnline.serve()
            first = "SELECT min(started) FROM attempt WHERE instance >= ? AND started >= ?"
            arguments = dawnline.root, first, int(at("04:00")) << 24, now
            times.append(wait_until(lambda arguments=arguments: query(*arguments)[0]) - now)
    return {"restart until dispatching, s (3)": median(times)}


def idle(root):
    """The engine with its child processes, once it has been left alone for a minute."""
    with copied(root) as dawnline:
        engine = psutil.Process(dawnline.serve().pid)

        def spent():
            return sum(engine.cpu_times()[:4]) + sum(sum(each.cpu_times()[:2]) for each in engine.children())

        time.sleep(IDLE_SECONDS)
        before = spent()
        time.sleep(IDLE_SECONDS)
        memory = sum(each.memory_info().rss for each in (engine, *engine.children()))
        return {
            "idle, % of a core (0.5)": (spent() - before) / IDLE_SECONDS * 100,
            "idle, MB (400)": memory / 1e6,
        }


def retention(root):
    with copied(root) as dawnline:
        with (dawnline.root / "dawnline.yaml").open("a") as file:
            file.write(f"retention: {large.KEPT_DAYS - 2}d\n")
        deploy = seconds(*DAWNLINE, "-C", dawnline.root, "deploy", "--yes")
        engine, began = dawnline.serve(), time.perf_counter()
        wait_until(lambda: "retention deleted" in engine.output.read_text(), 200)
        return {"deploy a small change, s": deploy, "delete a day, s": (time.perf_counter() - began) / 2}


def drop_baselines(dawnline):
    (dawnline.root / "dawnline.yaml").write_text(f"project: shop\n{large.database_setting(dawnline.root)}")
    dawnline.json("deploy", "--yes")


def beside_waiting(root):
    return {
        "1,000 tasks beside them, times alone (1.2)": slowdown(root, forecast=False),
        "  and beside their forecasts": slowdown(root, forecast=True),
    }


def slowdown(root, *, forecast):
    """1,000 layered tasks under `serve`, here and in a project that has nothing else."""
    tasks = with_marks(layered(), "true")
    nodes = {n: {"shell": c, "schedule": "manual", "after": parents} for n, (c, parents) in tasks.items()}
    with copied(root) as crowded:
        alone = Shell(crowded.root / "alone")
        write_project(alone.root, {"more": json.dumps(nodes)}, large.database_setting(crowded.root, "alone"))
        shutil.copy(alone.root / "workflows/more.yaml", crowded.root / "workflows")
        large.set_clock(crowded.root, large.NOW)
        crowded.json("deploy", "--yes") if forecast else drop_baselines(crowded)
        times = {alone: [], crowded: []}
        chosen = [word for name in tasks for word in ("--node", name)]
        for number in range(ROUNDS):
            for dawnline, its in times.items():
                engine = dawnline.serve()
                time.sleep(
                    10 * (forecast and dawnline is crowded)
                )  # its first forecast is no part of waiting
                seconds(*DAWNLINE, "-C", dawnline.root, "run", "--day", f"2025-01-0{number + 1}", *chosen)
                its.append(elapsed(dawnline.root))
                engine.terminate()
                engine.wait()
        alone.close()
    return median(times[crowded]) / median(times[alone])


MEASURES = (commands, planning, restart, idle, retention, beside_waiting)


def run(folder):
    large.compare(folder, MEASURES)
