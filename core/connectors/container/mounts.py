"""Reads the entries of a connection's `mounts`."""

import re
from typing import NamedTuple

from dawnline.core.common.errors import UsageError


class Mount(NamedTuple):
    """Makes a file, a folder or a named volume appear in the container."""

    source: str
    target: str
    options: str  # such as `ro` or `ro,z`

    @property
    def may_be_volume(self) -> bool:
        return re.fullmatch(r"\w[\w.-]+", self.source, re.ASCII) is not None

    def __str__(self) -> str:
        return ":".join(filter(None, self))


def parse_mount(text: str) -> Mount:
    found = re.fullmatch(r"([^:\n]+):(/[^:\n]*)(?::([\w,=-]+))?", text.strip())
    if found is None:
        raise UsageError("write a mount as SOURCE:/TARGET or SOURCE:/TARGET:ro, like data:/data")
    return Mount(*found.groups(""))
