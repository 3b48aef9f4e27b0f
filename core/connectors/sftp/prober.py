"""Runs checks on an SFTP server."""

import logging
import posixpath
import socket
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import paramiko

from dawnline.core.connectors.sftp.connector import SftpSettings
from dawnline.core.connectors.sftp.host_keys import HostKeys
from dawnline.core.connectors.sftp.ssh_keys import private_key
from dawnline.core.connectors.shared.file_probes import FoundFile, cannot_watch_error, digest, result_for_path
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget

logging.getLogger("paramiko").addHandler(logging.NullHandler())  # Otherwise paramiko prints tracebacks.


class SftpProber:
    """Probes files and folders with one SSH login."""

    def __init__(self, transport: paramiko.Transport, seconds: float) -> None:
        channel = transport.open_session(timeout=seconds)
        channel.settimeout(seconds)
        channel.invoke_subsystem("sftp")
        self._transport = transport
        self._sftp = paramiko.SFTPClient(channel)

    def probe(self, target: ProbeTarget) -> ProbeResult:
        path = (target.path or "").removeprefix("~/") or "."
        path = path.rstrip("/") or "/"
        if "\0" in path:
            raise ProbeError("a path cannot hold a null character")
        with _as_probe_error(path):
            try:
                status = self._sftp.stat(path)
            except FileNotFoundError:
                return result_for_path(target, None)
            is_folder = stat.S_ISDIR(status.st_mode or 0)
            fingerprint = None
            if target.watch:
                fingerprint = digest(self._walk(path) if is_folder else [_size_and_time(path, status)])
        return result_for_path(target, FoundFile(is_folder, status.st_size, fingerprint))

    def test(self) -> str:
        with _as_probe_error("the login's folder"):
            self._sftp.normalize(".")
        return f"an SFTP server, {self._transport.remote_version}"

    def close(self) -> None:
        self._transport.close()

    def _walk(self, folder: str) -> Iterator[object]:
        """Yield the values for a folder's fingerprint, from all its files and subfolders."""
        entries = []
        # A folder that is not found was just renamed. The next probe will see that.
        with _as_probe_error(folder), suppress(FileNotFoundError):
            entries = self._sftp.listdir_attr(folder)
            if not entries:
                self._require_access(folder)
        for entry in entries:
            path = posixpath.join(folder, entry.filename)
            if stat.S_ISDIR(entry.st_mode or 0):
                yield path, entry.st_size, entry.st_mtime
                yield from self._walk(path)
                continue
            yield path, *_size_and_time(path, entry)
            if stat.S_ISLNK(entry.st_mode or 0) and (linked := self._linked_file(path)):
                yield path, *_size_and_time(path, linked)

    def _require_access(self, folder: str) -> None:
        """Raise an error if the login may not enter the folder. OpenSSH lists such a folder as empty."""
        try:
            self._sftp.stat(posixpath.join(folder, "."))
        except OSError as error:
            # Ignore other errors, because some servers do not understand a path that ends in `/.`.
            if isinstance(error, PermissionError | TimeoutError):
                raise

    def _linked_file(self, link: str) -> paramiko.SFTPAttributes | None:
        """Return the status of the link's target, or None if the target is missing or is not a file."""
        with _as_probe_error(link), suppress(FileNotFoundError):
            status = self._sftp.stat(link)
            if stat.S_ISREG(status.st_mode or 0):
                return status
        return None


def _size_and_time(path: str, status: paramiko.SFTPAttributes) -> tuple[int | None, int | None]:
    if status.st_size is None and status.st_mtime is None:
        raise cannot_watch_error(path)
    return status.st_size, status.st_mtime


@contextmanager
def _as_probe_error(place: str) -> Iterator[None]:
    try:
        yield
    except paramiko.AuthenticationException as error:
        raise ProbeError(f"{place}: login refused: {error}") from error
    except UnicodeDecodeError as error:
        raise ProbeError(f"{place}: has a file name that is not UTF-8") from error
    except (paramiko.SSHException, paramiko.SFTPError, OSError, EOFError) as error:
        if isinstance(error, TimeoutError) or isinstance(error.__context__, TimeoutError):
            raise ProbeError(f"{place}: timed out") from error
        cause = getattr(error, "strerror", None) or str(error) or "the server closed the connection"
        raise ProbeError(f"{place}: {cause}") from error


def _log_in(transport: paramiko.Transport, settings: SftpSettings, key: paramiko.PKey | None) -> None:
    """Log in with the key, the password or both, as the server requires."""
    if key:
        try:
            transport.auth_publickey(settings.user, key)
        except paramiko.AuthenticationException:
            if settings.password is None:
                raise
    if settings.password is not None and not transport.is_authenticated():
        transport.auth_password(settings.user, settings.password)
    if not transport.is_authenticated():
        raise paramiko.AuthenticationException("the server requires another key, password or code")


def open_prober(settings: SftpSettings, root: Path, seconds: float) -> SftpProber:
    trusted_keys = HostKeys(settings, root)
    key = private_key(settings, root)
    with _as_probe_error(f"{settings.host}:{settings.port}"), ExitStack() as on_failure:
        connection = socket.create_connection((settings.host, settings.port), seconds)
        on_failure.enter_context(connection)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        transport = on_failure.enter_context(paramiko.Transport(connection))
        transport.banner_timeout = transport.auth_timeout = seconds
        options = transport.get_security_options()
        options.key_types = sorted(options.key_types, key=trusted_keys.algorithm_order)
        transport.start_client(timeout=seconds)
        if not transport.initial_kex_done:  # `start_client` returns without an error when it times out.
            raise TimeoutError
        host_key = transport.get_remote_server_key()
        # Verify the server before any password is sent.
        trusted_keys.verify(host_key.get_name(), host_key.get_base64())
        _log_in(transport, settings, key)
        prober = SftpProber(transport, seconds)
        on_failure.pop_all()
    return prober
