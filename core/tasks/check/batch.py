"""Runs probes on one connection in turn, each within its time limit, and keeps secrets out of the answers."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from dawnline.core.common.child_process import ChildEndedError, ChildProcess
from dawnline.core.common.durations import format_duration
from dawnline.core.common.errors import UsageError
from dawnline.core.common.masking import Mask, secrets_in
from dawnline.core.common.plain_text import one_line
from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.interfaces.connector import LOCAL
from dawnline.core.interfaces.prober import ProbeTarget
from dawnline.core.model.definitions import Connection
from dawnline.core.model.job import Job
from dawnline.core.model.polls import ProbeOutcome, ProbeStatus
from dawnline.core.tasks.check.probe_process import EXTRA_SECONDS, ProbeBatchRequest, ProbeReply, run_probes
from dawnline.core.tasks.check.targets import check_of, target_of

_STATUSES = {True: ProbeStatus.READY, False: ProbeStatus.NOT_READY, None: ProbeStatus.COULD_NOT_TELL}
_LONGEST_DETAIL = 500
_LOGOUT_SECONDS = 1  # The child process gets this long to close its connection before it is killed.


class ProbeBatch:
    """Probes several checks with one login. `connection` is None for this machine's files.

    `seconds` is the time limit of one probe.
    """

    def __init__(self, root: Path, connection: Connection | None, seconds: float) -> None:
        self._root = root
        self._connection = connection
        self._seconds = seconds
        self._child: ChildProcess | None = None
        self._is_aborted = False

    def probe(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, ProbeOutcome]]:
        """Yield each job with its outcome.

        After a time-out this may stop early. The caller must then probe the other jobs in a new batch.
        """
        probed_jobs = []
        targets = []
        texts_with_secrets: set[str] = set()  # Each has an `${env:NAME}`, whose value may be a secret.
        for job in jobs:
            try:
                targets.append(target_of(job))
            except UsageError as error:
                yield job, ProbeOutcome(ProbeStatus.COULD_NOT_TELL, str(error))
                continue
            probed_jobs.append(job)
            texts = (*job.values.values(), repr(check_of(job)))
            texts_with_secrets.update(text for text in texts if "${env:" in text)
        if targets:
            for index, outcome in enumerate(self._outcomes(targets, texts_with_secrets)):
                yield probed_jobs[index], outcome

    def test(self) -> ProbeOutcome:
        """Test the connection itself."""
        (outcome,) = self._outcomes([None], ())
        return outcome

    def abort(self) -> None:
        """End the child process. Any thread may call this."""
        self._is_aborted = True
        if self._child:
            self._child.kill()

    def _outcomes(
        self, targets: Sequence[ProbeTarget | None], texts_with_secrets: Iterable[str]
    ) -> Iterator[ProbeOutcome]:
        """Yield the outcomes in the order of `targets`. A target of None tests the connection itself."""
        stored = self._connection.settings if self._connection else {}
        try:
            secrets = Secrets(self._root, os.environ)
            settings = {key: secrets.reveal(text) for key, text in stored.items()}
            mask = Mask(
                secrets_in([*texts_with_secrets, *stored.values()], os.environ)
                | secrets.values_by_reference(stored.values())
            )
            receive = self._start(settings, targets)
        except (UsageError, OSError) as error:
            yield from [ProbeOutcome(ProbeStatus.COULD_NOT_TELL, str(error))] * len(targets)
            return
        try:
            for index, target in enumerate(targets):
                reply = self._next_reply(receive)
                detail = one_line(mask(reply.detail))[:_LONGEST_DETAIL]
                outcome = ProbeOutcome(_STATUSES[reply.ready], detail, reply.fingerprint, reply.timed_out)
                yield outcome
                # If a SQL query or a local file times out, the other targets may still answer. Any other
                # time-out means that the server does not answer, so the other targets get the same outcome.
                is_server_silent = reply.timed_out and self._connection and not (target and target.sql)
                if reply.applies_to_all or is_server_silent:
                    yield from [outcome._replace(timed_out=False)] * (len(targets) - index - 1)
                if reply.applies_to_all or reply.timed_out:
                    self.abort()
                    return
        finally:
            if self._child:
                self._child.close(grace=_LOGOUT_SECONDS)

    def _start(
        self, settings: dict[str, str], targets: Sequence[ProbeTarget | None]
    ) -> Callable[[], ProbeReply]:
        """Start the probes, and return a function that waits for the next reply."""
        connection_type = self._connection.type if self._connection else LOCAL
        request = ProbeBatchRequest(connection_type, settings, self._root, self._seconds, targets)
        if self._connection is None:  # Local files need no driver, so a thread is enough.
            replies: SimpleQueue[ProbeReply] = SimpleQueue()
            threading.Thread(target=_probe_into, args=(request, replies), name="probe", daemon=True).start()
            return partial(replies.get, timeout=self._seconds)
        self._child = ChildProcess("dawnline.core.tasks.check.probe_process:serve", cwd=self._root)
        if self._is_aborted:
            self._child.kill()
        limit = self._seconds + EXTRA_SECONDS
        with suppress(TimeoutError):  # After a time-out the child is killed. The first reply reports that.
            self._child.send(request, limit)
        return partial(self._child.receive, limit)

    def _next_reply(self, receive: Callable[[], ProbeReply]) -> ProbeReply:
        try:
            return receive()
        except (Empty, TimeoutError):
            return ProbeReply(None, f"no answer within {format_duration(self._seconds)}", timed_out=True)
        except ChildEndedError:
            return ProbeReply(None, "the process that probes ended without an answer", applies_to_all=True)


def batch_for(job: Job) -> ProbeBatch:
    """Return a new batch with the connection and the time limit of this job's check."""
    check = check_of(job)
    connection = job.settings.connections[check.connection] if check.connection else None
    return ProbeBatch(job.root, connection, check.probe_timeout)


def _probe_into(request: ProbeBatchRequest, replies: SimpleQueue[ProbeReply]) -> None:
    for reply in run_probes(request):
        replies.put(reply)
