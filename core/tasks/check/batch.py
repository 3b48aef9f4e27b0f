"""Runs probes on one connection in turn, each within its time limit, and keeps secrets out of the answers."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from queue import Empty, SimpleQueue

from dawnline.core.connections.probes import Target
from dawnline.core.connections.types import LOCAL
from dawnline.core.dispatch.polls import Finding, Reading
from dawnline.core.errors import UsageError
from dawnline.core.plain_text import one_line
from dawnline.core.project.definitions import Connection
from dawnline.core.project.durations import format_duration
from dawnline.core.project.secrets import Secrets
from dawnline.core.tasks.check import probe_process
from dawnline.core.tasks.check.probe_process import SLACK_SECONDS, Reply
from dawnline.core.tasks.check.targets import check_of, target_of
from dawnline.core.tasks.job import Job
from dawnline.core.tasks.masking import Mask, secrets_in

_FINDINGS = {True: Finding.READY, False: Finding.NOT_READY, None: Finding.COULD_NOT_TELL}
_LONGEST_DETAIL = 500
_PARTING_SECONDS = 1


class Batch:
    """`connection` is None for this machine's files, which need no process."""

    def __init__(self, root: Path, connection: Connection | None, seconds: float) -> None:
        self._root, self._connection, self._seconds = root, connection, seconds
        self._process: subprocess.Popen[bytes] | None = None
        self._aborted = False

    def probe(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Reading]]:
        """After a time-out it may stop early. Those that it left out are to be probed in another batch."""
        ready, targets = [], []
        for job in jobs:
            try:
                targets.append(target_of(job))
                ready.append(job)
            except UsageError as error:
                yield job, Reading(Finding.COULD_NOT_TELL, str(error))
        texts = {
            text for job in ready for text in (*job.values.values(), repr(check_of(job))) if "${env:" in text
        }
        for index, reading in enumerate(self._readings(targets, texts) if targets else ()):
            yield ready[index], reading

    def test(self) -> Reading:
        return next(iter([*self._readings([None], ())]))

    def abort(self) -> None:
        """From any thread."""
        self._aborted = True
        if self._process:
            self._process.kill()

    def _readings(self, targets: Sequence[Target | None], texts: Iterable[str]) -> Iterator[Reading]:
        stored = self._connection.settings if self._connection else {}
        try:
            secrets = Secrets(self._root, os.environ)
            settings = {key: secrets.reveal(text) for key, text in stored.items()}
            mask = Mask(secrets_in([*texts, *stored.values()], os.environ) | secrets.behind(stored.values()))
            source = self._start(settings, targets)
        except (UsageError, OSError) as error:
            yield from [Reading(Finding.COULD_NOT_TELL, str(error))] * len(targets)
            return
        answers: SimpleQueue[Reply | None] = SimpleQueue()
        pump = threading.Thread(target=_pump, args=(source, answers), name="probe", daemon=True)
        pump.start()
        try:
            for index, target in enumerate(targets):
                reply = self._next(answers)
                detail = one_line(mask(reply.detail))[:_LONGEST_DETAIL]
                reading = Reading(_FINDINGS[reply.ready], detail, reply.fingerprint, reply.timed_out)
                yield reading
                # A slow query or mount says nothing of the others; a silent server does.
                if reply.for_all or (reply.timed_out and self._connection and not (target and target.sql)):
                    yield from [reading._replace(timed_out=False)] * (len(targets) - index - 1)
                if reply.for_all or reply.timed_out:
                    self.abort()
                    return
        finally:
            self._end(pump)

    def _start(
        self, settings: dict[str, str], targets: Sequence[Target | None]
    ) -> Callable[[], Iterable[Reply]]:
        if self._connection is None:
            return lambda: probe_process.replies(LOCAL, settings, self._root, self._seconds, targets)
        order = {
            "kind": self._connection.type,
            "settings": settings,
            "root": str(self._root),
            "seconds": self._seconds,
        }
        text = json.dumps(order | {"targets": [target and asdict(target) for target in targets]})
        command, pipe = [sys.executable, "-P", "-m", probe_process.__name__], subprocess.PIPE
        process = self._process = subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            cwd=self._root,
            start_new_session=True,
        )
        if self._aborted:
            process.kill()

        def converse() -> Iterator[Reply]:
            assert process.stdin
            assert process.stdout
            with process.stdout, suppress(OSError, ValueError):
                with process.stdin:
                    process.stdin.write(text.encode())
                yield from (Reply(*json.loads(line)) for line in process.stdout)

        return converse

    def _next(self, answers: SimpleQueue[Reply | None]) -> Reply:
        try:
            reply = answers.get(timeout=self._seconds + SLACK_SECONDS * bool(self._process))
        except Empty:
            return Reply(None, f"no answer within {format_duration(self._seconds)}", timed_out=True)
        return reply or Reply(None, "the process that probes ended without an answer", for_all=True)

    def _end(self, pump: threading.Thread) -> None:
        if self._process:
            pump.join(_PARTING_SECONDS)  # time to log out
            self._process.kill()
            self._process.wait()
            pump.join(_PARTING_SECONDS)


def batch_for(job: Job) -> Batch:
    check = check_of(job)
    connection = job.settings.connections[check.connection] if check.connection else None
    return Batch(job.root, connection, check.probe_timeout)


def _pump(source: Callable[[], Iterable[Reply]], answers: SimpleQueue[Reply | None]) -> None:
    for reply in source():
        answers.put(reply)
    answers.put(None)
