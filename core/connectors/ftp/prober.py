"""Runs checks on an FTP server, with or without TLS.

The reply 550 can mean "not there" or "not allowed". So only a listing proves that something is missing.
"""

import ftplib
import posixpath
import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dawnline.core.common.home_folder import expand_home
from dawnline.core.connectors.ftp.connector import FtpSettings
from dawnline.core.connectors.ftp.listing import (
    FtpEntry,
    FtpEntryKind,
    is_partial,
    parse_list_line,
    parse_mlsd_line,
)
from dawnline.core.connectors.shared.file_probes import FoundFile, cannot_watch_error, digest, result_for_path
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget

# ftplib is given this encoding because it can decode any byte. So one name in an unexpected encoding cannot
# break a whole listing. `_to_wire` and `_from_wire` convert from and to the connection's real encoding.
_WIRE_ENCODING = "latin-1"


class _SecureFtp(ftplib.FTP_TLS):
    def ntransfercmd(self, cmd: str, rest: int | str | None = None) -> tuple[socket.socket, int | None]:
        """Resume the login's TLS session for a transfer. Servers require this, but ftplib does not do it."""
        assert isinstance(self.sock, ssl.SSLSocket)
        channel, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        return self.context.wrap_socket(channel, server_hostname=self.host, session=self.sock.session), size


class FtpProber:
    """Probes files and folders with one FTP login. After an error, it logs in again."""

    def __init__(self, settings: FtpSettings, root: Path, seconds: float) -> None:
        self._settings = settings
        self._encoding = settings.encoding
        self._ftp = _client(settings, root, seconds)
        self._home = "/"
        self._has_mlsd = False

    def log_in(self) -> None:
        with self._logged_in():
            pass

    def probe(self, target: ProbeTarget) -> ProbeResult:
        if re.search(r"[\r\n\0]", target.path or ""):
            raise ProbeError("FTP cannot name a path that holds a line break")
        with self._logged_in():
            path = posixpath.normpath(posixpath.join(self._home, self._to_wire(target.path or "")))
            return result_for_path(target, self._find(path, target.watch))

    def test(self) -> str:
        with self._logged_in():
            next(self._listing(self._home), None)  # A firewall may allow the login, but no transfer.
        return "an FTP server, over TLS" if isinstance(self._ftp, _SecureFtp) else "an FTP server"

    def close(self) -> None:
        self._ftp.close()

    @contextmanager
    def _logged_in(self) -> Iterator[None]:
        """Log in if needed. After an FTP or network error, disconnect and raise ProbeError."""
        try:
            if self._ftp.sock is None:
                self._connect()
            yield
        except (ftplib.Error, OSError, EOFError) as error:
            self.close()  # A late reply would be mistaken for the answer to the next command.
            cause = (
                getattr(error, "strerror", None)
                or self._from_wire(str(error))
                or "the server closed the connection"
            )
            raise ProbeError(f"{self._settings.host}:{self._settings.port}: {cause}") from error

    def _connect(self) -> None:
        ftp = self._ftp
        user = self._to_wire(self._settings.user)
        password = self._to_wire(self._settings.password)
        if re.search(r"[\r\n]", user + password):
            raise ProbeError("the user or the password holds a line break")
        ftp.connect(self._settings.host, self._settings.port)
        if isinstance(ftp, _SecureFtp):
            ftp.auth()
        try:
            ftp.login(user, password)
        except ftplib.error_perm as error:
            raise ftplib.error_perm(f"login refused: {error}") from error
        if isinstance(ftp, _SecureFtp):
            ftp.prot_p()  # Encrypt the transfers too.
        features = (self._try_command("FEAT") or "").upper()
        if "UTF8" in features and self._encoding.lower() in ("utf-8", "utf8"):
            self._try_command("OPTS UTF8 ON")
        ftp.voidcmd("TYPE I")  # Use binary mode, because servers refuse SIZE in text mode.
        self._home = ftp.pwd() or "/"
        self._has_mlsd = "MLST" in features

    def _find(self, path: str, watch: bool) -> FoundFile | None:
        """Return the file or the folder at the path, or None. With `watch`, it has a fingerprint."""
        if not self._try_to_enter(path):
            if size := self._try_command(f"SIZE {path}"):
                return self._found_file(path, int(size.split()[1]), watch)
            entry = self._entry_in_parent(path)
            if entry is None:
                return None
            if entry.kind is FtpEntryKind.FILE:
                return self._found_file(path, entry.size, watch, entry.time)
        return FoundFile(True, None, digest(self._walk(path)) if watch else None)

    def _found_file(self, path: str, size: int | None, watch: bool, listed_time: str = "") -> FoundFile:
        if not watch:
            return FoundFile(False, size)
        time = self._try_command(f"MDTM {path}") or listed_time
        if size is None and not time:
            raise cannot_watch_error(self._from_wire(path))
        return FoundFile(False, size, digest([(size, time)]))

    def _entry_in_parent(self, path: str) -> FtpEntry | None:
        """Return the entry in the parent folder's listing for a path that could not be entered."""
        folder, name = posixpath.split(path)
        if name and not self._try_to_enter(folder):
            parent_entry = self._entry_in_parent(folder)
            if parent_entry is None or parent_entry.kind is FtpEntryKind.FILE:
                return None
        entry = next((each for each in self._listing(folder) if each.name == name), None)
        # A folder may have been created just now, so we try to enter it again.
        if entry is None or entry.kind is FtpEntryKind.FILE or self._try_to_enter(path):
            return entry
        if entry.kind is FtpEntryKind.LINK:
            raise ProbeError(
                f"{self._from_wire(path)}: the link is broken, or the login may not open its target"
            )
        raise ProbeError(f"{self._from_wire(path)}: permission denied")

    def _walk(self, folder: str) -> Iterator[object]:
        """Yield the values for a folder's fingerprint, from all its files and subfolders."""
        for entry in list(self._listing(folder)):
            path = posixpath.join(folder, entry.name)
            yield folder, entry
            if entry.kind is FtpEntryKind.FOLDER:
                yield from self._walk(path)
            elif entry.kind is FtpEntryKind.LINK:
                if size := self._try_command(f"SIZE {path}"):  # The link leads to a file.
                    yield path, size, self._try_command(f"MDTM {path}")
            elif entry.size is None and not entry.time:
                raise cannot_watch_error(self._from_wire(path))

    def _listing(self, folder: str) -> Iterator[FtpEntry]:
        """Yield the folder's entries. After the last one, raise ProbeError if the listing was incomplete.

        We enter the folder first, because LIST would read the folder's name as a pattern or an option.
        """
        command = "MLSD" if self._has_mlsd else "LIST -a"
        parse_line = parse_mlsd_line if self._has_mlsd else parse_list_line
        listing = bytearray()
        try:
            self._ftp.voidcmd(f"CWD {folder}")
            reply = self._ftp.retrbinary(command, listing.extend)
        except ftplib.error_perm as error:
            raise ProbeError(f"cannot list {self._from_wire(f'{folder}: {error}')}") from error
        if "failed to open directory" in reply:  # vsftpd sends this with a success code.
            raise ProbeError(f"cannot list {self._from_wire(folder)}: permission denied")
        lines = [line.decode(_WIRE_ENCODING) for line in listing.splitlines() if line]
        yield from filter(None, map(parse_line, lines))
        if is_partial(reply, len(lines)):
            reply_line = " ".join(reply.split())
            raise ProbeError(self._from_wire(f"the server did not list all of {folder}: {reply_line}"))

    def _try_to_enter(self, folder: str) -> bool:
        return self._try_command(f"CWD {folder}") is not None

    def _try_command(self, command: str) -> str | None:
        """Send a command, and return the reply. Return None if the server refuses it."""
        try:
            return self._ftp.sendcmd(command)
        except ftplib.error_perm:
            return None

    def _to_wire(self, text: str) -> str:
        return text.encode(self._encoding).decode(_WIRE_ENCODING)

    def _from_wire(self, text: str) -> str:
        return text.encode(_WIRE_ENCODING, "replace").decode(self._encoding, "replace")


def _client(settings: FtpSettings, root: Path, seconds: float) -> ftplib.FTP:
    if settings.tls:
        ca_file = None if settings.ca_file is None else root / expand_home(settings.ca_file)
        try:
            context = ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise ProbeError(f"ca_file {ca_file}: {error.strerror}") from error
        ftp: ftplib.FTP = _SecureFtp(context=context, timeout=seconds, encoding=_WIRE_ENCODING)
    else:
        ftp = ftplib.FTP(timeout=seconds, encoding=_WIRE_ENCODING)
    ftp.set_pasv(settings.passive)
    return ftp


def open_prober(settings: FtpSettings, root: Path, seconds: float) -> FtpProber:
    prober = FtpProber(settings, root, seconds)
    prober.log_in()
    return prober
