"""A task kind whose task is Python text, so that a test can look around inside a fork of a warm process."""

import os
import shlex
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class WarmTask:
    kind = "warm"
    text: str
    prepare: str = "nothing"
    idle_seconds: float = 10


def warm_kind():
    from dawnline.core.interfaces.task_kind import TaskKind, WarmStart

    class WarmKind(TaskKind):
        def keys(self):
            return str

        def script(self, task, job, scratch, environment):
            scratch.write_text(task.text)
            return shlex.join([sys.executable, __file__, str(scratch)])

        def warm_start(self, task, job):
            return WarmStart(__name__, (task.prepare,), task.idle_seconds)

    return WarmKind()


def prepare(what):
    with open("warm", "a") as file:
        print(os.getpid(), file=file)
    if what == "thread":
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    while what == "wait" and not os.path.exists("ready"):
        time.sleep(0.01)


def until_go():
    Path("task").write_text(f"{os.getpid()}\n")
    while not os.path.exists("go"):
        time.sleep(0.01)


def main(scratch):
    names = {**globals(), "code": 0, "start": "cold" if __name__ == "__main__" else "fork"}
    exec(scratch.read_text(), names)
    return names["code"]


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
