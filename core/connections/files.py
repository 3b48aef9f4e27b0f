"""What checks on files and folders have in common, wherever those are."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from dawnline.core.connections.probes import ProbeError, Sight, Target
from dawnline.core.wording import count


class Found(NamedTuple):
    is_folder: bool
    size: int | None = None  # of a file, in bytes
    fingerprint: str | None = None


def sight_of_path(target: Target, found: Found | None) -> Sight:
    """`found` is what is at the path, with or without its trailing `/`."""
    if found is None:
        return Sight(False, "not there")
    if found.is_folder != (target.path or "").endswith("/"):
        hint = "a folder, not a file; end the path with / to wait for a folder"
        return Sight(False, hint if found.is_folder else "a file, not a folder")
    size = "" if found.size is None else f" of {count(found.size, 'byte')}"
    return Sight(True, "a folder" if found.is_folder else f"a file{size}", found.fingerprint)


def unwatchable(path: str) -> ProbeError:
    return ProbeError(f"the server gives neither a size nor a time for {path}, so a change would not be seen")


def digest(entries: Iterable[object]) -> str:
    """A fingerprint of a listing, in whatever order it comes."""
    return hashlib.sha256("\n".join(sorted(map(repr, entries))).encode()).hexdigest()[:32]
