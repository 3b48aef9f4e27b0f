"""A batch of probes on one connection. As a child process it can be ended, and takes its driver along."""

import json
import math
import os
import signal
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dawnline.core.connections.probes import Prober, Sight, Target
from dawnline.core.connections.types import probeable_of
from dawnline.core.errors import DawnlineError

SLACK_SECONDS = 5  # beyond a probe's limit: for starting, and for the client to name its own time-out


class Reply(NamedTuple):
    ready: bool | None  # None if it could not tell
    detail: str
    fingerprint: str | None = None
    timed_out: bool = False
    for_all: bool = False  # the login failed, and one refusal is enough for any server


def replies(
    kind: str, settings: Mapping[str, str], root: Path, seconds: float, targets: Sequence[Target | None]
) -> Iterator[Reply]:
    """A target of None tests the connection."""
    prober: Prober | None = None
    try:
        for target in targets:
            began = time.monotonic()
            try:
                prober = prober or probeable_of(kind).open_prober(settings, root, seconds)
                sight = prober.look(target) if target else Sight(True, prober.test())
                reply = Reply(sight.ready, sight.detail, sight.fingerprint)
            except Exception as error:
                cause = str(error) if isinstance(error, DawnlineError) else f"{type(error).__name__}: {error}"
                reply = Reply(None, cause, None, time.monotonic() - began > 0.9 * seconds, prober is None)
            yield reply
            if reply.ready is None:  # the session may be in any state now
                _close(prober)
                prober = None
    finally:
        _close(prober)


def _close(prober: Prober | None) -> None:
    with suppress(Exception):
        if prober:
            prober.close()


def main() -> None:
    order = json.load(sys.stdin)
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a driver prints is no answer
    targets = [target and Target(**target) for target in order["targets"]]
    limit = math.ceil(order["seconds"]) + 2 * SLACK_SECONDS  # in case the parent has died
    signal.alarm(limit)
    for reply in replies(order["kind"], order["settings"], Path(order["root"]), order["seconds"], targets):
        print(json.dumps(reply), file=answers, flush=True)
        if reply.for_all:
            break
        signal.alarm(limit)
    os._exit(0)  # a driver's threads may never end


if __name__ == "__main__":
    main()
