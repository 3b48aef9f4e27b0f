"""Makes a fork show its own attempt in `/proc/PID/cmdline` and `/proc/PID/environ`.

A kill and an adoption recognize an attempt's processes by those two files, and so does a person with `ps`.
The files show the memory in which the program received its arguments and its environment, which a fork
inherits and `os.environ` does not change. So the warm process is started with a filler at the end of both,
and each fork writes its labels over its own copy of the filler.
"""

import ctypes
import os
from collections.abc import Iterable

FILLER = " " * 4096  # This is the last argument of a warm process, and the value of its last variable.
FILLER_VARIABLE = "DAWNLINE_LABELS"
# In /proc/PID/stat, the addresses of the arguments and of the environment begin at this field after the name.
_FIRST_ADDRESS_FIELD = 45


class ProcessLabels:
    """Knows where this process has room for labels. It raises ValueError if there is none."""

    def __init__(self) -> None:
        with open("/proc/self/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
        addresses = map(int, fields[_FIRST_ADDRESS_FIELD:][:4])
        arguments_start, arguments_end, environment_start, environment_end = addresses
        self._arguments = _find(FILLER, arguments_start, arguments_end)
        self._environment = _find(f"{FILLER_VARIABLE}={FILLER}", environment_start, environment_end)
        del os.environ[FILLER_VARIABLE]
        self.show_arguments()
        self.show_variables([])

    def show_arguments(self, *arguments: str) -> None:
        """Show these at the end of the command line. Raise ValueError if they are too long."""
        self._arguments.raw = _padded(arguments, len(self._arguments))

    def show_variables(self, variables: Iterable[str]) -> None:
        """Show these `NAME=VALUE` texts in the environment. Raise ValueError if they are too long."""
        self._environment.raw = _padded(variables, len(self._environment))


def _find(text: str, start: int, end: int) -> "ctypes.Array[ctypes.c_char]":
    """Return the memory that holds the text, between two addresses."""
    offset = ctypes.string_at(start, end - start).rindex(text.encode())
    return (ctypes.c_char * len(text)).from_address(start + offset)


def _padded(texts: Iterable[str], size: int) -> bytes:
    return os.fsencode("\0".join(texts)).ljust(size, b"\0")
