"""Decides which SSH host keys to trust.

paramiko's own reader of known_hosts does not support patterns, and fails on a line with a marker.
"""

import hashlib
import hmac
import re
from base64 import b64decode, b64encode
from pathlib import Path
from typing import NamedTuple

from dawnline.core.connectors.sftp.connector import SftpSettings
from dawnline.core.interfaces.prober import ProbeError

_LINE = re.compile(r"^[ \t]*(?:(@\S+)[ \t]+)?([^#\s]\S*)[ \t]+(\S+)[ \t]+(AAAA\S+)", re.MULTILINE)
_USERS_FILE = "~/.ssh/known_hosts"


class _KnownKey(NamedTuple):
    marker: str
    kind: str
    key: str  # in base64


class HostKeys:
    """Holds one server's keys from `host_key`, from `known_hosts` and from the user's own known_hosts."""

    def __init__(self, settings: SftpSettings, root: Path) -> None:
        host = settings.host.lower()
        self._name = host if settings.port == 22 else f"[{host}]:{settings.port}"
        self._pinned = None if settings.host_key is None else settings.host_key.split()
        self._file = settings.known_hosts
        self._listed = [] if self._file is None else self._read(root / Path(self._file).expanduser())
        users_file = Path(_USERS_FILE).expanduser()
        self._user_keys = self._read(users_file) if users_file.exists() else []

    def preference(self, algorithm: str) -> list[bool]:
        """Return a sort key that puts known kinds of key first. A server has several, and shows only one."""
        if self._pinned and any(word.startswith("SHA256:") for word in self._pinned):
            # A fingerprint does not say its kind, and the choice must not depend on this machine's files.
            return []
        kind = "ssh-rsa" if algorithm.startswith("rsa-sha2") else algorithm
        sources = [
            self._pinned or [],
            [each.kind for each in self._listed],
            [each.kind for each in self._user_keys],
        ]
        return [kind not in kinds for kinds in sources]

    def verify(self, kind: str, key: str) -> None:
        fingerprint = "SHA256:" + b64encode(hashlib.sha256(b64decode(key)).digest()).decode().rstrip("=")
        if cause := self._reason_to_refuse(kind, key, fingerprint):
            raise ProbeError(f"the host key of {self._name} ({kind} {fingerprint}) {cause}")

    def _reason_to_refuse(self, kind: str, key: str, fingerprint: str) -> str | None:
        shown = _KnownKey("", kind, key)
        if shown._replace(marker="@revoked") in self._listed + self._user_keys:
            return "is revoked"
        if self._pinned is not None and not {key, fingerprint}.intersection(self._pinned):
            return "does not match host_key"
        if self._file is not None and shown not in self._listed:
            return f"{'does not match' if self._listed else 'is not in'} {self._file}"
        # The user's file may have a key of another kind. That matters only if the connection names no key.
        is_verified = self._pinned is not None or self._file is not None
        expected = [
            each for each in self._user_keys if not each.marker and (each.kind == kind or not is_verified)
        ]
        return f"does not match {_USERS_FILE}" if expected and shown not in expected else None

    def _read(self, file: Path) -> list[_KnownKey]:
        try:
            lines = _LINE.findall(file.read_text("utf-8-sig", "replace"))
        except OSError as error:
            raise ProbeError(f"{file}: {error.strerror}") from error
        return [_KnownKey(marker, kind, key) for marker, hosts, kind, key in lines if self._is_among(hosts)]

    def _is_among(self, hosts: str) -> bool:
        if hashed := re.fullmatch(r"\|1\|([A-Za-z0-9+/]{27}=)\|(.+)", hosts):
            digest = hmac.digest(b64decode(hashed[1]), self._name.encode(), "sha1")
            return b64encode(digest).decode() == hashed[2]
        matching = [each for each in hosts.lower().split(",") if self._matches(each.removeprefix("!"))]
        return bool(matching) and not any(each.startswith("!") for each in matching)

    def _matches(self, pattern: str) -> bool:
        return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), self._name))
