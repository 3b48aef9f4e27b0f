"""The main module of a warm process. It imports a task's module, and then forks once for each attempt.

Its standard input is a socket, through which an engine hands it each attempt as a few file descriptors.
It has only the values that all its attempts share, so no fork can inherit the secrets of another attempt.
It ends when the engine has gone, or when it has been idle for a while. Its forks go on without it.
"""

import gc
import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from importlib import import_module

from dawnline.core.executors.local.warm.labels import ProcessLabels
from dawnline.core.executors.local.warm.wrapper import AttemptDescriptors, ForkedWrapper

HAS_THREADS = 70  # the exit code of a warm process that cannot fork safely
_THREAD_CHECKS = 20
_THREAD_CHECK_SECONDS = 0.01


def main() -> None:
    """The arguments are the idle seconds, the task's module, its own arguments, and the room for labels."""
    idle_seconds, module_name, *arguments, _ = sys.argv[1:]
    gc.disable()
    labels = ProcessLabels()
    os.close(os.pidfd_open(os.getpid()))  # A wrapper needs this call, which Linux has since version 5.3.
    module = import_module(module_name)
    module.prepare(*arguments)
    if _has_other_threads():
        os._exit(HAS_THREADS)  # A fork has only one thread, so it would wait forever for the others.
    # Without this, a collection in a fork would touch every object, and so copy all the memory.
    gc.freeze()
    gc.enable()
    os.chdir("/")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system then reaps the wrappers.
    engine = socket.socket(fileno=0)
    while descriptors := _next_attempt(engine, float(idle_seconds)):
        with suppress(OSError):  # If the fork fails, the engine sees the channel close, and starts the task.
            if os.fork() == 0:
                engine.detach()  # The wrapper replaces this descriptor.
                ForkedWrapper(module, labels, AttemptDescriptors(*descriptors)).run()
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def _has_other_threads() -> bool:
    """Look for a short while, because the system still lists a thread just after it has ended."""
    for _ in range(_THREAD_CHECKS):
        if len(os.listdir("/proc/self/task")) == 1:
            return False
        time.sleep(_THREAD_CHECK_SECONDS)
    return True


def _next_attempt(engine: socket.socket, idle_seconds: float) -> list[int]:
    """Return the descriptors of the next attempt, or an empty list if no more will come."""
    if not select.select([engine], [], [], idle_seconds)[0]:
        # From now on the engine cannot send. An attempt that it sent a moment ago is still received below.
        engine.shutdown(socket.SHUT_RD)
    _, descriptors, _, _ = socket.recv_fds(engine, 1, len(AttemptDescriptors._fields))
    return descriptors
