"""Who is acting: the user, the machine's boot, and a process as against a later one with its pid."""

import os
import pwd
import sys
from functools import cache
from pathlib import Path


def user_name() -> str:
    """By user id, not by environment, which anyone can set."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"


@cache
def boot_id() -> str:
    if sys.platform == "linux":
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    import psutil

    return str(round(psutil.boot_time()))


def birth_of(pid: int) -> str | None:
    """A text that no other process with this pid will have, or None if it is dead."""
    if sys.platform == "linux":
        # Ticks since boot. psutil adds the wall clock to them, so its answer moves when that is set.
        try:
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            return None
        return None if fields[0] in (b"Z", b"X") else f"{boot_id()}/{int(fields[19])}"
    import psutil

    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else f"{boot_id()}/{process.create_time()}"
    except psutil.NoSuchProcess:
        return None


def has_ended(pid: int, birth: str | None, *, is_ours: bool) -> bool:
    """Unless it surely `is_ours`, a process of another boot may live on a machine with the same name."""
    return (is_ours or str(birth).startswith(boot_id())) and birth_of(pid) != birth
