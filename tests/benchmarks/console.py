"""The console on a real terminal, on the projects of `scale`."""

import re
import select
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median, quantiles

import psutil

from tests.benchmarks import large
from tests.benchmarks.dispatch import ROUNDS
from tests.benchmarks.large import query
from tests.benchmarks.scale import copied, drop_baselines, kill_tree
from tests.commands import DAWNLINE
from tests.projects import at, write_project
from tests.terminal import Terminal

BARE = sys.executable, str(Path(__file__).parent / "peers/bare_textual.py")
KEYS = 100
ITEMS = 10_000


def until(terminal, pattern, began):
    """The seconds from then until it is painted."""
    terminal.output = b""
    while not re.search(pattern.encode(), terminal.read()):
        assert time.perf_counter() - began < 30, (pattern, terminal.output[-2000:])
        select.select([terminal.terminal], [], [], 1)
    return time.perf_counter() - began


def press(terminal, key, pattern):
    terminal.read()
    began = time.perf_counter()
    terminal.type(key)
    return until(terminal, pattern, began)


@contextmanager
def running(command, root):
    with closing(Terminal(command, root, controlling=False)) as terminal:
        try:
            yield terminal
        finally:
            kill_tree(psutil.Process(terminal.process.pid))


def opening(command, root, pattern):
    began = time.perf_counter()
    with running(command, root) as terminal:
        return until(terminal, pattern, began)


def beside_bare(dawnline, pattern):
    dawnline.serve()
    time.sleep(15)  # for its first forecast
    console = *DAWNLINE, "-C", dawnline.root
    rounds = [
        (opening(BARE, dawnline.root, "ready"), opening(console, dawnline.root, pattern))
        for _ in range(2 * ROUNDS)
    ]
    bare, ours = map(median, zip(*rounds, strict=True))
    return ours / bare


def first_screen(root):
    """Until it shows the rows, not just its frame, beside a live engine."""
    with copied(root) as dawnline:
        board = beside_bare(dawnline, "ESTIMATE")
    with copied(root) as dawnline:
        drop_baselines(dawnline)
        instances = beside_bare(dawnline, large.FAILED)
    return {"the board, times bare Textual (2.5)": board, "instances, times bare Textual (2.5)": instances}


def keys(root):
    """Moving through the instances, while the console's own engine works off 20 hours of trivial tasks."""
    with copied(root, at("23:00")) as dawnline:
        query(dawnline.root, "UPDATE engine SET covered = ?", large.NOW)
        with running([*DAWNLINE, "-C", dawnline.root], root) as terminal:
            terminal.expect("Start the engine?")
            press(terminal, "y", "engine live")
            press(terminal, "2", r"[ m]1/\d+,")
            press(terminal, "sg", "TIME↓")  # in which order rows stay where they are
            time.sleep(0.5)
            started = "SELECT count(*) FROM attempt WHERE instance > ?", int(large.NOW) << 24
            times, before = [], query(dawnline.root, *started)[0]
            for number in range(KEYS):
                time.sleep(0.05)
                times.append(press(terminal, "jg"[number % 2], rf"[ m]{2 - number % 2}/\d"))
            assert query(dawnline.root, *started)[0] > before + KEYS, "the engine was not busy"
    return {
        "key to paint, median, ms": median(times) * 1000,
        "  p95, ms (50)": quantiles(times, n=20)[-1] * 1000,
    }


def huge_log(root):
    times = {}
    with copied(root) as dawnline:
        dawnline.serve()
        [name] = query(dawnline.root, "SELECT log FROM attempt WHERE state = 'failed'")
        log = dawnline.root / ".dawnline" / name
        log.parent.mkdir(parents=True, exist_ok=True)
        with running([*DAWNLINE, "-C", dawnline.root], root) as terminal:
            terminal.expect("engine live")
            press(terminal, "2", large.FAILED)
            time.sleep(15)
            lines = b"a line of the kind that tasks write, with a number: 1234567890\n" * 16_000
            for megabytes in (1, 5000):
                with log.open("wb") as file:
                    file.writelines([lines] * megabytes + [b"the last line\n"])
                times[megabytes] = []
                for _ in range(2 * ROUNDS):
                    time.sleep(0.3)
                    times[megabytes].append(press(terminal, "l", "the last line"))
                    press(terminal, "\x1b", "STATE")
    return {"open a 5 GB log, times a 1 MB one (1)": median(times[5000]) / median(times[1])}


def keys_while_running(root, nodes, *, is_loop):
    """The median and the p95 of a key, while the console's own engine runs all that the list shows."""
    write_project(root, nodes)
    dawnline = [*DAWNLINE, "-C", root]
    with running(dawnline, root) as terminal:
        terminal.expect("engine live")
        with running([*dawnline, "run", "--day", "today"], root) as command:
            attempts = "SELECT count(*) FROM attempt"
            while query(root, attempts)[0] < KEYS:
                assert command.process.poll() is None, command.read()
                command.read()
                terminal.read()
                time.sleep(0.2)
            press(terminal, "sg", "TIME↓")
            if is_loop:
                press(terminal, "\x1b[C", r"1/10,001")
            times, before = [], query(root, attempts)[0]
            for number in range(KEYS):
                time.sleep(0.05)
                times.append(press(terminal, "jg"[number % 2], rf"[ m]{2 - number % 2}/10,00\d"))
            assert before + KEYS < query(root, attempts)[0] < ITEMS, "the engine was not busy"
    return median(times), quantiles(times, n=20)[-1]


def open_loop(folder):
    """An open loop of 10,000 trivial items, against as many nodes."""
    task = "shell: 'true', schedule: daily 00:00"
    nodes = "\n".join(f"node_{number}: {{{task}}}" for number in range(ITEMS))
    plain = keys_while_running(folder / "plain", nodes, is_loop=False)
    looped = f"loop: {{{task}, for_each: {[str(number) for number in range(ITEMS)]}}}"
    loop = keys_while_running(folder / "loop", looped, is_loop=True)
    print(f"key to paint in a running loop of {ITEMS:,} items, times as many nodes (1)")
    for title, ours, theirs in zip(("median", "p95"), loop, plain, strict=True):
        print(f"  {title:46}{ours / theirs:9.2f}   {ours * 1000:.1f} ms against {theirs * 1000:.1f} ms")


def run(folder):
    large.compare(folder, (first_screen, keys, huge_log))
    open_loop(folder)
