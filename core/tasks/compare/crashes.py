"""Reports a crashed comparison as "could not compare", so that it never looks like differing data."""

import signal

from dawnline.core.common.errors import DawnlineError

COULD_NOT_COMPARE = 3
# The comparison's process reports a difference with this code, because Python exits with 1 when it crashes.
DIFFERS = 71

# This shell script runs the command %s. It turns DIFFERS into 1, and every crash into COULD_NOT_COMPARE.
_SCRIPT = f"""(%s)
code=$?
case $code in
0|{COULD_NOT_COMPARE}) exit $code;;
{DIFFERS}) exit 1;;
{128 + signal.SIGKILL}) echo "could not compare: its process was killed, perhaps for lack of memory";;
*) echo "could not compare: its process ended with exit code $code";;
esac
exit {COULD_NOT_COMPARE}"""


def with_public_exit_codes(command: str) -> str:
    """Return a script that runs the comparison's process, and exits with 0, 1 or 3 however that ends."""
    return _SCRIPT % command


def cause_of(error: BaseException) -> str:
    """Return an error's message. It may quote a secret."""
    if isinstance(error, DawnlineError | OSError):
        return str(error).strip()
    if isinstance(error, MemoryError):
        return "there was not enough memory"
    return f"unexpected {type(error).__name__}: {error}".strip()


def cause_of_exit(code: int) -> str:
    """Describe how a process ended. A negative code is the number of a signal."""
    if code == -signal.SIGKILL:
        return "its process was killed, perhaps for lack of memory"
    if code < 0:
        return f"its process was ended by signal {-code} ({signal.strsignal(-code)})"
    return f"its process ended with exit code {code}"
