"""Which SSH host keys to trust.

paramiko's own reader of known_hosts knows no patterns, and fails on a line with a marker.
"""

import hashlib
import hmac
import re
from base64 import b64decode, b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from dawnline.core.connections.probes import ProbeError

_LINE = re.compile(r"^[ \t]*(?:(@\S+)[ \t]+)?([^#\s]\S*)[ \t]+(\S+)[ \t]+(AAAA\S+)", re.MULTILINE)
_USERS_FILE = "~/.ssh/known_hosts"


class _Known(NamedTuple):
    marker: str
    kind: str
    key: str  # in base64


class HostKeys:
    """What is known about one server."""

    def __init__(self, settings: Mapping[str, str], root: Path, host: str, port: int) -> None:
        self._name = host.lower() if port == 22 else f"[{host.lower()}]:{port}"
        self._pinned = settings["host_key"].split() if "host_key" in settings else None
        self._file = settings.get("known_hosts")
        self._listed = [] if self._file is None else self._read(root / Path(self._file).expanduser())
        users_file = Path(_USERS_FILE).expanduser()
        self._users = self._read(users_file) if users_file.exists() else []

    def preference(self, algorithm: str) -> list[bool]:
        """Sorts first the kinds of key that are known, since a server has several and shows only one."""
        kind = "ssh-rsa" if algorithm.startswith("rsa-sha2") else algorithm
        sources = [self._pinned or [], *([each.kind for each in of] for of in (self._listed, self._users))]
        if self._pinned and any(word.startswith("SHA256:") for word in self._pinned):
            return []  # its kind is unknown, and must not depend on what else this machine has met
        return [kind not in kinds for kinds in sources]

    def verify(self, kind: str, key: str) -> None:
        fingerprint = "SHA256:" + b64encode(hashlib.sha256(b64decode(key)).digest()).decode().rstrip("=")
        if cause := self._objection(kind, key, fingerprint):
            raise ProbeError(f"the host key of {self._name} ({kind} {fingerprint}) {cause}")

    def _objection(self, kind: str, key: str, fingerprint: str) -> str | None:
        shown = _Known("", kind, key)
        if shown._replace(marker="@revoked") in self._listed + self._users:
            return "is revoked"
        if self._pinned is not None and not {key, fingerprint}.intersection(self._pinned):
            return "does not match host_key"
        if self._file is not None and shown not in self._listed:
            return f"{'does not match' if self._listed else 'is not in'} {self._file}"
        # A key of another kind contradicts only a key that nothing else vouches for.
        vouched = self._pinned is not None or self._file is not None
        rivals = [each for each in self._users if not each.marker and (each.kind == kind or not vouched)]
        return f"does not match {_USERS_FILE}" if rivals and shown not in rivals else None

    def _read(self, file: Path) -> list[_Known]:
        try:
            lines = _LINE.findall(file.read_text("utf-8-sig", "replace"))
        except OSError as error:
            raise ProbeError(f"{file}: {error.strerror}") from error
        return [_Known(marker, kind, key) for marker, hosts, kind, key in lines if self._is_among(hosts)]

    def _is_among(self, hosts: str) -> bool:
        if hashed := re.fullmatch(r"\|1\|([A-Za-z0-9+/]{27}=)\|(.+)", hosts):
            digest = hmac.digest(b64decode(hashed[1]), self._name.encode(), "sha1")
            return b64encode(digest).decode() == hashed[2]
        matching = [each for each in hosts.lower().split(",") if self._fits(each.removeprefix("!"))]
        return bool(matching) and not any(each.startswith("!") for each in matching)

    def _fits(self, pattern: str) -> bool:
        return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), self._name))
