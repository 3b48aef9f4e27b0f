"""Reads the files of a git revision, and changes nothing in the repository.

It reads git's objects directly. A checkout or `git archive` would run filters, and leave out or rewrite
files as `.gitattributes` says.
"""

import os
import subprocess
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from dawnline.core.common.errors import RefusedError, UsageError

_FOLDER = "040000"
_LINK = "120000"
_SUBMODULE = "160000"
_MOST_LINKS = 40  # A path that leads through more links is taken for a loop.
# In a partial clone, git would download a missing file. This forbids every protocol.
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}


class _TreeEntry(NamedTuple):
    mode: str
    object_id: str
    repository: Path  # the repository, or the submodule, that holds the object


class GitRevision:
    """Shows the file system as it would be if one commit were checked out. All paths are absolute."""

    def __init__(self, folder: Path, name: str) -> None:
        """Find the revision `name` in the repository that holds `folder`, or raise UsageError."""
        self.name = name
        found = _git(folder, "rev-parse", "--show-toplevel")
        if found.returncode:
            cause = os.fsdecode(found.stderr).strip().removeprefix("fatal: ")
            raise UsageError(f"`diff` needs a git repository, but git cannot use {folder}: {cause}")
        self.repository = Path(os.fsdecode(found.stdout).removesuffix("\n")).resolve()
        self.commit = self._find_commit()
        self._readers: dict[Path, subprocess.Popen[bytes]] = {}  # by repository
        self._submodules: set[Path] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for reader in self._readers.values():
            reader.communicate()

    def resolve(self, path: Path) -> Path | None:
        """Return the path with its links followed, as the revision has them. A loop of links gives None."""
        resolved = Path(path.anchor)
        pending = list(reversed(path.parts[1:]))
        links = 0
        while pending:
            part = pending.pop()
            step = resolved.parent if part == ".." else resolved / part
            target = self._link_target(step)
            if target is None:
                resolved = step
                continue
            links += 1
            if links > _MOST_LINKS:
                return None
            pending += reversed(Path(target).parts)
        return resolved

    def is_outside(self, path: Path) -> bool:
        """Return whether git keeps no history for a resolved path: it is elsewhere, or git ignores it."""
        if not path.is_relative_to(self.repository):
            return True
        if path in self._entries or not os.path.lexists(path):
            return False
        return _git(self.repository, "check-ignore", "--quiet", "--", str(path)).returncode == 0

    def read(self, path: Path) -> bytes | None:
        """Return the content of the file at a resolved path, or None if the revision has no such file."""
        entry = self._entries.get(path)
        return self._content(path, entry) if entry and entry.mode not in (_FOLDER, _SUBMODULE) else None

    def names_in(self, folder: Path) -> list[str] | None:
        """Return the names in the folder at a resolved path, or None if it is not a folder."""
        if not folder.is_relative_to(self.repository):
            return os.listdir(folder) if folder.is_dir() else None
        self._open_submodule(folder)
        return self._names.get(folder)

    def _find_commit(self) -> str:
        name = self.name
        if name.startswith(("-", "^")) or not name.strip():
            raise UsageError(f"{name!r} is not a revision; name a branch, a tag or a commit, such as main")
        found = _git(self.repository, "rev-parse", "--verify", "--quiet", name)
        if not found.returncode:
            commit = f"{found.stdout.decode().strip()}^{{commit}}"
            found = _git(self.repository, "rev-parse", "--verify", "--quiet", commit)
        if not found.returncode:
            return found.stdout.decode().strip()
        if ".." in name:
            advice = "name one revision, not a range; `git merge-base A B` gives the commit where B left A"
        elif not _git(self.repository, "rev-parse", "--verify", "--quiet", f"origin/{name}").returncode:
            advice = f"did you mean 'origin/{name}'?"
        elif _git(self.repository, "rev-parse", "--is-shallow-repository").stdout.strip() == b"true":
            advice = "this clone is shallow, so fetch that revision first, or clone with the whole history"
        else:
            advice = "name a branch, a tag or a commit that this repository has"
        raise UsageError(f"unknown revision {name!r}; {advice}")

    @cached_property
    def _entries(self) -> dict[Path, _TreeEntry]:
        return dict(self._list(self.repository, self.commit))

    @cached_property
    def _names(self) -> dict[Path, list[str]]:
        names: dict[Path, list[str]] = {}
        for path in self._entries:
            names.setdefault(path.parent, []).append(path.name)
        return names

    def _list(self, repository: Path, commit: str) -> Iterator[tuple[Path, _TreeEntry]]:
        listing = _git(repository, "ls-tree", "-r", "-t", "-z", "--full-tree", commit)
        if listing.returncode:
            raise self._missing(repository)
        for line in os.fsdecode(listing.stdout).split("\0")[:-1]:
            facts, _, name = line.partition("\t")
            mode, _, object_id = facts.split()
            yield repository / name, _TreeEntry(mode, object_id, repository)

    def _open_submodule(self, path: Path) -> None:
        """If the path is a submodule, add its files. This is done only for a submodule that is used."""
        entry = self._entries.get(path)
        if entry and entry.mode == _SUBMODULE and path not in self._submodules:
            self._submodules.add(path)
            self._entries.update(self._list(path, entry.object_id))
            vars(self).pop("_names", None)

    def _link_target(self, path: Path) -> str | None:
        if not path.is_relative_to(self.repository):
            return os.readlink(path) if os.path.islink(path) else None
        self._open_submodule(path)
        entry = self._entries.get(path)
        return os.fsdecode(self._content(path, entry)) if entry and entry.mode == _LINK else None

    def _content(self, path: Path, entry: _TreeEntry) -> bytes:
        """Read one object. One process serves them all, because a project may have thousands of files."""
        if entry.repository not in self._readers:
            self._readers[entry.repository] = subprocess.Popen(
                _command(entry.repository, ["cat-file", "--batch"]),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=_environment(),
            )
        reader = self._readers[entry.repository]
        assert reader.stdin
        assert reader.stdout
        reader.stdin.write(f"{entry.object_id}\n".encode())
        reader.stdin.flush()
        match reader.stdout.readline().split():
            case [_, b"blob", size]:
                return reader.stdout.read(int(size) + 1)[:-1]  # A newline follows the content.
        raise self._missing(path)

    def _missing(self, path: Path) -> UsageError:
        return UsageError(
            f"this clone lacks {os.path.relpath(path, self.repository)} as it is in {self.name};"
            " clone with the whole history and the submodules, and without --filter"
        )


def _command(folder: Path, arguments: Sequence[str]) -> list[str]:
    return ["git", "--no-optional-locks", "-C", str(folder), *arguments]


def _environment() -> dict[str, str]:
    environment = {**os.environ, **_OFFLINE}
    if "GIT_WORK_TREE" not in environment:
        # A hook sets this. Git would then take the project's folder for the top of the repository.
        environment.pop("GIT_DIR", None)
    return environment


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    command = _command(folder, arguments)
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=_environment(), check=False
        )
    except OSError as error:
        raise RefusedError(f"`diff` needs git, which cannot be started: {error.strerror}") from None
