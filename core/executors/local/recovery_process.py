"""The main module of a recovery process. It calls the function that an attempt's record names.

Its standard input is a socket to the log writer. It has inherited a lock on the record, by which any engine
sees that it is alive.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from dawnline.core.tasks.server_work import ServerWorkRecord


def main(record: ServerWorkRecord, lock: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.set_inheritable(lock, False)
    log_writer = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    recovery = record.recovery()
    assert recovery
    resolve_name(recovery.function)(record, recovery.details)
    with suppress(OSError):  # Ask the log writer to complete the log, and wait until it has.
        os.write(log_writer, b"\n")
        os.read(log_writer, 1)
    os._exit(0)  # A normal exit would wait for a driver's threads, which may never end.


if __name__ == "__main__":
    main(ServerWorkRecord(Path(sys.argv[1])), int(sys.argv[2]))
