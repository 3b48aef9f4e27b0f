"""Holds the files of a folder as a deploy fixes them. Each content is named by its hash, its *digest*."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class FolderCopy:
    """Holds the content of each file, by its path inside the folder."""

    def __init__(self, files: Mapping[str, bytes], watched: Sequence[str] = ()) -> None:
        """`watched` names the project's files and folders in which an edit means that a deploy is due."""
        self.files = files
        self.watched = watched

    @cached_property
    def file_digests(self) -> dict[str, str]:
        return {path: digest_of(self.files[path]) for path in sorted(self.files)}

    @cached_property
    def listing(self) -> bytes:
        """The JSON of `file_digests`."""
        return json.dumps(self.file_digests).encode()

    @cached_property
    def digest(self) -> str:
        return digest_of(self.listing)

    def write_to(self, folder: Path) -> None:
        for parent in {(folder / path).parent for path in self.files}:
            parent.mkdir(parents=True, exist_ok=True)
        for path, content in self.files.items():
            (folder / path).write_bytes(content)
