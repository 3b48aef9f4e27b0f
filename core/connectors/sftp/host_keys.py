"""Decides whether to trust the host key that an SFTP server shows.

paramiko's own reader of known_hosts does not support patterns, and fails on a line with a marker such as
@revoked. So this module reads those files itself.
"""

import hashlib
import hmac
import re
from base64 import b64decode, b64encode
from pathlib import Path
from typing import NamedTuple

from dawnline.core.common.home_folder import expand_home
from dawnline.core.connectors.sftp.connector import SftpSettings
from dawnline.core.interfaces.prober import ProbeError

# A line of known_hosts is: [@marker] hosts kind key. In base64, every key starts with AAAA.
_KNOWN_HOSTS_LINE = re.compile(r"^[ \t]*(?:(@\S+)[ \t]+)?([^#\s]\S*)[ \t]+(\S+)[ \t]+(AAAA\S+)", re.MULTILINE)
_USER_KNOWN_HOSTS = "~/.ssh/known_hosts"


class _KnownKey(NamedTuple):
    marker: str  # such as @revoked; usually empty
    kind: str  # such as ssh-ed25519
    key: str  # in base64


class HostKeys:
    """Holds one server's keys, from the settings `host_key` and `known_hosts` and from ~/.ssh/known_hosts."""

    def __init__(self, settings: SftpSettings, root: Path) -> None:
        host = settings.host.lower()
        self._name = host if settings.port == 22 else f"[{host}]:{settings.port}"
        self._host_key_words = None if settings.host_key is None else settings.host_key.split()
        self._known_hosts = settings.known_hosts
        self._known_hosts_keys: list[_KnownKey] = []
        if self._known_hosts is not None:
            self._known_hosts_keys = self._read_keys(root / expand_home(self._known_hosts))
        user_file = expand_home(_USER_KNOWN_HOSTS)
        self._user_keys = self._read_keys(user_file) if user_file.exists() else []

    def algorithm_order(self, algorithm: str) -> list[bool]:
        """Return a sort key that puts an algorithm first if we know a key of its kind.

        A server has keys of several kinds, and shows only the one that the client prefers.
        """
        if self._host_key_words and any(word.startswith("SHA256:") for word in self._host_key_words):
            # A fingerprint does not say its kind, and the choice must not depend on this machine's files.
            return []
        kind = "ssh-rsa" if algorithm.startswith("rsa-sha2") else algorithm
        sources = [
            self._host_key_words or [],
            [each.kind for each in self._known_hosts_keys],
            [each.kind for each in self._user_keys],
        ]
        return [kind not in kinds for kinds in sources]

    def verify(self, kind: str, key: str) -> None:
        """Raise ProbeError if the key that the server has shown must not be trusted."""
        fingerprint = "SHA256:" + b64encode(hashlib.sha256(b64decode(key)).digest()).decode().rstrip("=")
        if cause := self._reason_to_refuse(kind, key, fingerprint):
            raise ProbeError(f"the host key of {self._name} ({kind} {fingerprint}) {cause}")

    def _reason_to_refuse(self, kind: str, key: str, fingerprint: str) -> str | None:
        shown = _KnownKey("", kind, key)
        if shown._replace(marker="@revoked") in self._known_hosts_keys + self._user_keys:
            return "is revoked"
        if self._host_key_words is not None and not {key, fingerprint}.intersection(self._host_key_words):
            return "does not match host_key"
        if self._known_hosts is not None and shown not in self._known_hosts_keys:
            problem = "does not match" if self._known_hosts_keys else "is not in"
            return f"{problem} {self._known_hosts}"
        # A key of another kind in ~/.ssh/known_hosts counts as a mismatch only if the connection's own
        # settings have not verified the key.
        is_verified = self._host_key_words is not None or self._known_hosts is not None
        expected = [
            each for each in self._user_keys if not each.marker and (each.kind == kind or not is_verified)
        ]
        return f"does not match {_USER_KNOWN_HOSTS}" if expected and shown not in expected else None

    def _read_keys(self, file: Path) -> list[_KnownKey]:
        """Return the keys that a known_hosts file lists for this server."""
        try:
            lines = _KNOWN_HOSTS_LINE.findall(file.read_text("utf-8-sig", "replace"))
        except OSError as error:
            raise ProbeError(f"{file}: {error.strerror}") from error
        return [
            _KnownKey(marker, kind, key)
            for marker, hosts, kind, key in lines
            if self._names_this_server(hosts)
        ]

    def _names_this_server(self, hosts: str) -> bool:
        """Test the hosts field of a line. It is `|1|salt|hash`, or patterns like `*.example.com,!old.*`."""
        if hashed := re.fullmatch(r"\|1\|([A-Za-z0-9+/]{27}=)\|(.+)", hosts):
            digest = hmac.digest(b64decode(hashed[1]), self._name.encode(), "sha1")
            return b64encode(digest).decode() == hashed[2]
        matching = [each for each in hosts.lower().split(",") if self._matches(each.removeprefix("!"))]
        return bool(matching) and not any(each.startswith("!") for each in matching)

    def _matches(self, pattern: str) -> bool:
        return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), self._name))
