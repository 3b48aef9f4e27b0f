"""Identifies the user, the machine's current boot, and a process even if its pid is reused later."""

import os
import pwd
import sys
from functools import cache
from pathlib import Path


def user_name() -> str:
    """Return the name of the user id. The environment is not used, because anyone can set it."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"


@cache
def boot_id() -> str:
    """Return a text that changes each time the machine starts."""
    if sys.platform == "linux":
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    import psutil

    return str(round(psutil.boot_time()))


def process_start_id(pid: int) -> str | None:
    """Return a text that no other process with this pid will have, or None if the process is dead."""
    if sys.platform == "linux":
        # Use the ticks since boot. psutil adds the wall clock, so its answer changes when the clock is set.
        try:
            # The program's name is in parentheses and may hold spaces, so split only what follows it.
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            return None
        is_dead = fields[0] in (b"Z", b"X")  # The state is "zombie" or "dead".
        return None if is_dead else f"{boot_id()}/{int(fields[19])}"  # Index 19 is the start time.
    import psutil

    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else f"{boot_id()}/{process.create_time()}"
    except psutil.NoSuchProcess:
        return None


def has_ended(pid: int, start_id: str | None, *, is_ours: bool) -> bool:
    """Return whether the process has certainly ended. `start_id` is its recorded `process_start_id`.

    A process from another boot may be alive on another machine with the same name. It counts as ended only if
    `is_ours` says that it ran on this machine.
    """
    return (is_ours or str(start_id).startswith(boot_id())) and process_start_id(pid) != start_id
