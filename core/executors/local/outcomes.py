"""Turns a task's exit code into the outcome of its attempt."""

import signal

from dawnline.core.model.instance import Outcome
from dawnline.core.model.states import State


def outcome_of_exit(code: int, at: float) -> Outcome:
    reason = None
    signal_number = code - 128  # A shell reports a command that signal N ended as exit code 128 + N.
    if signal_number in (signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV):
        reason = f"exit code {code}, which usually means {signal.Signals(signal_number).name}"
    return Outcome(State.FAILED if code else State.SUCCEEDED, at, code, reason)
