"""An SFTP server."""

import logging
import posixpath
import socket
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import paramiko

from dawnline.core.connections.files import Found, digest, sight_of_path, unwatchable
from dawnline.core.connections.host_keys import HostKeys
from dawnline.core.connections.probes import ProbeError, Sight, Target
from dawnline.core.connections.ssh_keys import private_key

logging.getLogger("paramiko").addHandler(logging.NullHandler())  # or it prints tracebacks


class SftpProber:
    def __init__(self, transport: paramiko.Transport, seconds: float) -> None:
        channel = transport.open_session(timeout=seconds)
        channel.settimeout(seconds)
        channel.invoke_subsystem("sftp")
        self._transport, self._sftp = transport, paramiko.SFTPClient(channel)

    def look(self, target: Target) -> Sight:
        path = (target.path or "").removeprefix("~/") or "."
        path = path.rstrip("/") or "/"
        if "\0" in path:
            raise ProbeError("a path cannot hold a null character")
        with _explained(path):
            try:
                status = self._sftp.stat(path)
            except FileNotFoundError:
                return sight_of_path(target, None)
            is_folder = stat.S_ISDIR(status.st_mode or 0)
            fingerprint = None
            if target.watch:
                fingerprint = digest(self._tree(path) if is_folder else [_mark(path, status)])
        return sight_of_path(target, Found(is_folder, status.st_size, fingerprint))

    def test(self) -> str:
        with _explained("the login's folder"):
            self._sftp.normalize(".")
        return f"an SFTP server, {self._transport.remote_version}"

    def close(self) -> None:
        self._transport.close()

    def _tree(self, folder: str) -> Iterator[object]:
        entries = []
        with _explained(folder), suppress(FileNotFoundError):  # just renamed, which the next probe will see
            entries = self._sftp.listdir_attr(folder)
            if not entries:
                self._require_access(folder)
        for entry in entries:
            path = posixpath.join(folder, entry.filename)
            if stat.S_ISDIR(entry.st_mode or 0):
                yield path, entry.st_size, entry.st_mtime
                yield from self._tree(path)
                continue
            yield path, *_mark(path, entry)
            if stat.S_ISLNK(entry.st_mode or 0) and (linked := self._linked_file(path)):
                yield path, *_mark(path, linked)

    def _require_access(self, folder: str) -> None:
        """OpenSSH lists a folder as empty if the login may read it, but may not enter it."""
        try:
            self._sftp.stat(posixpath.join(folder, "."))
        except OSError as error:
            if isinstance(error, PermissionError | TimeoutError):  # Other servers may not know such a path.
                raise

    def _linked_file(self, link: str) -> paramiko.SFTPAttributes | None:
        with _explained(link), suppress(FileNotFoundError):
            status = self._sftp.stat(link)
            if stat.S_ISREG(status.st_mode or 0):
                return status
        return None


def _mark(path: str, status: paramiko.SFTPAttributes) -> tuple[int | None, int | None]:
    if status.st_size is None and status.st_mtime is None:
        raise unwatchable(path)
    return status.st_size, status.st_mtime


@contextmanager
def _explained(place: str) -> Iterator[None]:
    try:
        yield
    except paramiko.AuthenticationException as error:
        raise ProbeError(f"{place}: login refused: {error}") from error
    except UnicodeDecodeError as error:
        raise ProbeError(f"{place}: holds text that is not UTF-8") from error
    except (paramiko.SSHException, paramiko.SFTPError, OSError, EOFError) as error:
        if isinstance(error, TimeoutError) or isinstance(error.__context__, TimeoutError):
            raise ProbeError(f"{place}: timed out") from error
        cause = getattr(error, "strerror", None) or str(error) or "the server hung up"
        raise ProbeError(f"{place}: {cause}") from error


def _log_in(transport: paramiko.Transport, settings: Mapping[str, str], key: paramiko.PKey | None) -> None:
    """A server may take either the key or the password, or demand both."""
    if key:
        try:
            transport.auth_publickey(settings["user"], key)
        except paramiko.AuthenticationException:
            if "password" not in settings:
                raise
    if "password" in settings and not transport.is_authenticated():
        transport.auth_password(settings["user"], settings["password"])
    if not transport.is_authenticated():
        raise paramiko.AuthenticationException("the server demands a further key, password or code")


def open_prober(settings: Mapping[str, str], root: Path, seconds: float) -> SftpProber:
    host, port = settings["host"], int(settings.get("port", 22))
    known = HostKeys(settings, root, host, port)
    key = private_key(settings, root)
    with _explained(f"{host}:{port}"), ExitStack() as on_failure:
        line = on_failure.enter_context(socket.create_connection((host, port), seconds))
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        transport = on_failure.enter_context(paramiko.Transport(line))
        transport.banner_timeout = transport.auth_timeout = seconds
        options = transport.get_security_options()
        options.key_types = sorted(options.key_types, key=known.preference)
        transport.start_client(timeout=seconds)
        if not transport.initial_kex_done:
            raise TimeoutError
        shown = transport.get_remote_server_key()
        known.verify(shown.get_name(), shown.get_base64())  # before any password is sent
        _log_in(transport, settings, key)
        prober = SftpProber(transport, seconds)
        on_failure.pop_all()
    return prober
