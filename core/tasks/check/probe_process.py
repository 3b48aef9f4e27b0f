"""Runs a batch of probes on one connection.

It runs in a child process, so that a probe which hangs can be ended together with its driver.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dawnline.core.common.child_process import ParentProcess
from dawnline.core.common.errors import DawnlineError
from dawnline.core.interfaces.connector import connector_to_probe
from dawnline.core.interfaces.prober import Prober, ProbeResult, ProbeTarget

# This is added to a probe's time limit, so that the process can start and the driver can time out first.
EXTRA_SECONDS = 5


class ProbeBatchRequest(NamedTuple):
    """Says what to probe, and where. It holds resolved secrets."""

    connection_type: str
    settings: Mapping[str, str]
    root: Path
    seconds: float  # the time limit of one probe
    targets: Sequence[ProbeTarget | None]  # None tests the connection itself


class ProbeReply(NamedTuple):
    """Holds the answer for one target, before secrets are masked."""

    ready: bool | None  # None if it could not tell
    detail: str
    fingerprint: str | None = None  # It changes when the target changes. `unchanged_for` uses it.
    timed_out: bool = False
    applies_to_all: bool = False  # The login failed, so it is not tried again for the other targets.


def run_probes(request: ProbeBatchRequest) -> Iterator[ProbeReply]:
    """Yield a reply for each target. One login serves them all, unless a probe fails."""
    prober: Prober | None = None
    try:
        for target in request.targets:
            began = time.monotonic()
            try:
                if prober is None:
                    connector = connector_to_probe(request.connection_type)
                    prober = connector.open_prober(request.settings, request.root, request.seconds)
                result = prober.probe(target) if target else ProbeResult(True, prober.test())
                reply = ProbeReply(result.ready, result.detail, result.fingerprint)
            except Exception as error:
                cause = str(error) if isinstance(error, DawnlineError) else f"{type(error).__name__}: {error}"
                # A driver's own time-out has no common error type, so it is recognised by its duration.
                timed_out = time.monotonic() - began > 0.9 * request.seconds
                reply = ProbeReply(None, cause, timed_out=timed_out, applies_to_all=prober is None)
            yield reply
            if reply.ready is None:  # After an error, the session may be in any state.
                _close(prober)
                prober = None
    finally:
        _close(prober)


def _close(prober: Prober | None) -> None:
    if prober:
        with suppress(Exception):
            prober.close()


def serve(parent: ParentProcess) -> None:
    """Answer one request. This is the main function of the child process."""
    request: ProbeBatchRequest = parent.receive()
    limit = request.seconds + 2 * EXTRA_SECONDS  # The parent ends a slow probe sooner, unless it has died.
    parent.end_after(limit)
    for reply in run_probes(request):
        parent.send(reply)
        if reply.applies_to_all:
            break
        parent.end_after(limit)
