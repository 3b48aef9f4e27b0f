"""Builds the command line and the configuration of the `ssh` program."""

import hashlib
import os
import shutil
import stat
from pathlib import Path

from dawnline.core.common.home_folder import expand_home
from dawnline.core.connectors.ssh.connector import SshSettings
from dawnline.core.interfaces.task_host import HostError

_SYSTEM_CONFIG = Path("/etc/ssh/ssh_config")
# These are in a file, because options on the command line would not reach a jump host. They come first in
# it, because ssh uses the first value that it finds.
_FORCED_OPTIONS = """BatchMode yes
StrictHostKeyChecking yes
NoHostAuthenticationForLocalhost no
UpdateHostKeys no
ConnectTimeout 10
ServerAliveInterval 5
ServerAliveCountMax 3
ControlMaster no
ControlPath none
ControlPersist no
RequestTTY no
RemoteCommand none
PermitLocalCommand no
ClearAllForwardings yes
ForwardX11 no
LogLevel INFO
"""


class SshClient:
    """Knows how to call `ssh` for one connection."""

    def __init__(self, settings: SshSettings, root: Path) -> None:
        self.root = root
        self._settings = settings
        self._key_file = settings.key_file and root / expand_home(settings.key_file)
        self._known_hosts = settings.known_hosts and root / expand_home(settings.known_hosts)
        self._user_config = expand_home("~/.ssh/config")
        self._user_known_hosts = expand_home("~/.ssh/known_hosts")
        # Its path is fixed and short, because a socket's path may have only about 100 bytes.
        self._folder = Path(f"/tmp/dawnline-ssh-{os.getuid()}")

    def command(self, *options: str) -> list[str]:
        """Return a command line that ends with the host. Raise HostError if a file cannot be used."""
        program = shutil.which("ssh")
        if program is None:
            raise HostError("the program ssh is not installed: install the package openssh-client")
        for key, path in (("key_file", self._key_file), ("known_hosts", self._known_hosts)):
            if path and not (os.path.isfile(path) and os.access(path, os.R_OK)):
                raise HostError(f"cannot read its {key}, {path}")
        own_options = [f"-o{option}" for option in (*options, *self._login_options())]
        return [program, "-F", str(self._config_file()), *own_options, "--", self._settings.host]

    def link_path(self) -> Path:
        """Return how the names of the shared links' files begin. After an edit to a key, it differs."""
        files = (self._key_file, self._known_hosts, self._user_config, self._user_known_hosts, _SYSTEM_CONFIG)
        versions = [(path, _changed_at(path)) for path in files if path]
        agent = os.environ.get("SSH_AUTH_SOCK")
        return self._private_file(repr((self._settings.host, self._login_options(), versions, agent)))

    def _login_options(self) -> list[str]:
        settings = self._settings
        options = []
        if settings.user:
            options.append(f"User={_quoted(settings.user)}")
        if settings.port:
            options.append(f"Port={settings.port}")
        if self._key_file:
            options += [f"IdentityFile={_literal_path(self._key_file)}", "IdentitiesOnly=yes"]
        if self._known_hosts:
            options += [f"UserKnownHostsFile={_literal_path(self._known_hosts)}", "GlobalKnownHostsFile=none"]
        return options

    def _config_file(self) -> Path:
        known_hosts = [_literal_path(path) for path in (self._user_known_hosts, self._known_hosts) if path]
        text = (
            f"{_FORCED_OPTIONS}"
            f"Include {_quoted(str(self._user_config))}\n"
            f"Include {_SYSTEM_CONFIG}\n"
            f"UserKnownHostsFile {' '.join(known_hosts)}\n"
            "SendEnv -*\n"
        )
        path = self._private_file(text).with_suffix(".config")
        if not path.exists():
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(os.fsencode(text))
            draft.replace(path)
        return path

    def _private_file(self, identity: str) -> Path:
        """Return a path in a folder that only this user can enter."""
        self._folder.mkdir(0o700, exist_ok=True)
        status = self._folder.lstat()
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
            raise HostError(f"{self._folder} must be a folder that only this user can open")
        return self._folder / hashlib.sha256(os.fsencode(identity)).hexdigest()[:24]


def _changed_at(path: Path) -> int | None:
    try:
        return path.stat().st_ctime_ns
    except OSError:
        return None


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _literal_path(path: Path) -> str:
    return _quoted(str(path).replace("%", "%%"))
