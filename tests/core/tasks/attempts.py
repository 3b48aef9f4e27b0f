"""Runs a job's command the way that an executor does."""

import os
import subprocess
from contextlib import contextmanager

from dawnline.core.model.definitions import Node, Schedule, Settings
from dawnline.core.model.job import Job
from dawnline.core.tasks.command import command_for

MARCH_FIRST = 1772330400  # 2026-03-01 02:00 UTC


def job_of(root, task, *, values=None, connections=None, **keys):
    node = Node("load", "sales", Schedule("daily 02:00", "0 2 * * *"), task, **keys)
    settings = Settings("shop", connections=connections or {})
    values = {"bizdate": "20260228", **(values or {}), **node.params}
    return Job(root, settings, node, "load@2026-03-01T02:00", MARCH_FIRST, 2, values)


@contextmanager
def started(job):
    """The process, whose `stdout` is its log."""
    command = command_for(job, scratch_of(job))
    with subprocess.Popen(
        ["bash", "-c", command.script, job.node.name, *command.arguments],
        cwd=job.root,
        env=os.environ | command.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def run(job):
    """The exit code and the log."""
    with started(job) as process:
        log = process.communicate(timeout=120)[0]
        return process.returncode, log


def scratch_of(job):
    folder = job.root / ".dawnline"
    folder.mkdir(exist_ok=True)
    return folder / f"{job.instance}.{job.attempt}"


def read_until(process, text):
    log = ""
    for line in process.stdout:
        log += line
        if text in line:
            return log
    raise AssertionError(f"the log ended without {text!r}:\n{log}")
