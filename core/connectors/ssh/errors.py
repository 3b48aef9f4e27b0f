"""Finds the cause of a failure in what the `ssh` program has printed."""

import re
from typing import IO

from dawnline.core.common.plain_text import one_line

_MOST_BYTES = 8192
# The first pattern that matches gives the cause. Banners and the user's rc files may print anything else.
_CAUSES = (
    (
        r"No \S+ host key is known for (\S+)",
        r"the host key of \1 is unknown; check it, and add it to known_hosts",
    ),
    (r"ost key for (\S+) has changed", r"the host key of \1 differs from the one in known_hosts"),
    (r"host key for (\S+) was revoked", r"the host key of \1 is revoked"),
    (r"Permissions \d+ for '(.*)' are too open", r"ssh does not use the key \1, because others can read it"),
    (r'Load key "(.*)": (.*\S)', r"cannot use the key \1: \2"),
    (r"(\S+): Permission denied \((.*)\)", r"the login of \1 was refused (the host accepts: \2)"),
    (r"(?m)^ssh: (.*\S)", r"\1"),
    (r"channel \d+: open failed: (.*\S)", r"the jump host cannot connect to it: \1"),
    (r"(?m)^.*(?: line \d+: Bad |Bad owner or permissions).*\S", r"\g<0>"),
)
# sshd drops new connections while too many are logging in, and a shared link can break at any time.
_PASSING = re.compile(r"Connection (closed|reset)|closed by remote host|Broken pipe|mux_client|^the link")


def cause_in(errors: IO[bytes]) -> str:
    """Return why `ssh` has ended. `errors` is the file that holds its standard error."""
    errors.seek(max(0, errors.seek(0, 2) - _MOST_BYTES))
    text = errors.read().decode(errors="replace")
    for pattern, cause in _CAUSES:
        if found := re.search(pattern, text):
            return one_line(found.expand(cause))
    lines = text.strip().splitlines()
    return one_line(lines[-1]) if lines else "the link was closed"


def may_pass_soon(cause: str) -> bool:
    return _PASSING.search(cause) is not None
