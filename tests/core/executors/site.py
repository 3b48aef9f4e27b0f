"""A project folder with executors on it, and the processes that its tasks leave behind."""

import os
import subprocess
import time
from contextlib import ExitStack, suppress

import psutil

from dawnline.core.common.clock import SystemClock
from dawnline.core.common.identity import boot_id
from dawnline.core.executors.local.executor import LocalExecutor
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.states import AttemptCause, State
from dawnline.core.store.doorbell import Doorbell
from dawnline.core.store.folder import StateFolder
from dawnline.core.tasks.shell.definition import ShellTask
from tests.commands import wait_until
from tests.core.tasks.attempts import job_of

PATIENCE = 30
UNTIL_GO = "until [ -e go ]; do sleep 0.01; done"


class Site:
    def __init__(self, root):
        self.root, self.folder = root, StateFolder(root)
        self.folder.create()
        self.doorbell = Doorbell(self.folder.doorbell)
        self._cleanup = ExitStack()
        self._cleanup.callback(self.doorbell.close)
        self._cleanup.callback(self._end_leftovers)
        self._keys = 0

    def executor(self, grace=0.1):
        executor = LocalExecutor(self.folder, SystemClock(), grace)
        self._cleanup.callback(executor.close)
        return executor

    def commit(self, task, **keys):
        """An attempt and its job."""
        (self.folder.path / "claims").mkdir(exist_ok=True)  # as the executor of an engine has by then
        self._keys += 1
        log = f"logs/2026-03-01/load@0200.1.{os.urandom(8).hex()}.log"
        attempt = Attempt(
            self._keys, 1, State.RUNNING, AttemptCause.SCHEDULE, None, 1, time.time(), log, boot_id()
        )
        return attempt, job_of(self.root, ShellTask(task) if isinstance(task, str) else task, **keys)

    def start(self, task, grace=0.1, **keys):
        executor = self.executor(grace)
        attempt, job = self.commit(task, **keys)
        executor.start(attempt, job)
        return executor, attempt, job

    def run(self, task, **keys):
        """The outcome and the log."""
        executor, attempt, _ = self.start(task, **keys)
        return self.outcome(executor), self.log(attempt).read_text()

    def adopt(self, attempt, job, *, stopping=False, may_start=True):
        executor = self.executor()
        executor.adopt(attempt, job, stopping=stopping, may_start=may_start)
        return executor

    def outcome(self, executor):
        [(_, outcome)] = executor.wait(PATIENCE, self.doorbell.fd)
        return outcome

    def stop(self, executor, attempt):
        executor.stop(attempt.instance)
        return self.outcome(executor)

    def log(self, attempt):
        return self.folder.path / attempt.log

    def claim(self, attempt):
        folder = self.folder.path / "claims/2026-03-01"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / attempt.log.split(".")[-2]

    def wrapper(self, attempt):
        return int(self.line(self.claim(attempt)).split()[1])

    def line(self, name):
        """Waits for a task to write it."""
        path = self.root / name
        wait_until(lambda: path.exists() and path.read_text().endswith("\n"))
        return path.read_text()

    def pid(self, name):
        return int(self.line(name))

    def go(self):
        (self.root / "go").touch()

    def bystander(self, *arguments, **options):
        process = self._cleanup.enter_context(subprocess.Popen(arguments, **options))
        self._cleanup.callback(process.kill)
        return process

    def survivors(self):
        """Known by their working folder, which is nothing that a sweep goes by."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.cwd() == str(self.root) and process.pid != os.getpid():
                    found.append(process)
        return found

    def close(self):
        self._cleanup.close()

    def _end_leftovers(self):
        self.go()
        for process in self.survivors():
            with suppress(psutil.Error):
                process.kill()
