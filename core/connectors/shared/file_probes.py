"""Builds the results and fingerprints of checks on files and folders, for every connector that has paths."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from dawnline.core.common.wording import count
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget


class FoundFile(NamedTuple):
    """Describes the file or the folder that is at a path."""

    is_folder: bool
    size: int | None = None  # of a file, in bytes
    fingerprint: str | None = None  # It changes when the file, or anything in the folder, changes.


def result_for_path(target: ProbeTarget, found: FoundFile | None) -> ProbeResult:
    """Return the probe's result. `found` is None if neither a file nor a folder has the path's name."""
    if found is None:
        return ProbeResult(False, "not there")
    wants_folder = (target.path or "").endswith("/")
    if found.is_folder and not wants_folder:
        return ProbeResult(False, "a folder, not a file; end the path with / to wait for a folder")
    if wants_folder and not found.is_folder:
        return ProbeResult(False, "a file, not a folder")
    size = "" if found.size is None else f" of {count(found.size, 'byte')}"
    return ProbeResult(True, "a folder" if found.is_folder else f"a file{size}", found.fingerprint)


def cannot_watch_error(path: str) -> ProbeError:
    return ProbeError(f"the server gives neither a size nor a time for {path}, so a change would not be seen")


def digest(entries: Iterable[object]) -> str:
    """Return a fingerprint of a listing. The order of the entries does not matter."""
    return hashlib.sha256("\n".join(sorted(map(repr, entries))).encode()).hexdigest()[:32]
