"""An FTP server, with or without TLS.

The reply 550 means "not there" and "not allowed" alike, so only a listing counts as the word that
something is missing.
"""

import ftplib
import posixpath
import re
import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dawnline.core.connections.files import Found, digest, sight_of_path, unwatchable
from dawnline.core.connections.ftp_listing import Entry, Kind, is_partial, read_columns, read_facts
from dawnline.core.connections.probes import ProbeError, Sight, Target

# One character for each byte: a stray name in another encoding must not spoil a whole listing.
_WIRE = "latin-1"


class _SecureFtp(ftplib.FTP_TLS):
    def ntransfercmd(self, cmd: str, rest: int | str | None = None) -> tuple[socket.socket, int | None]:
        """Servers demand that a transfer resume the login's TLS session, which ftplib does not do."""
        assert isinstance(self.sock, ssl.SSLSocket)
        channel, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        return self.context.wrap_socket(channel, server_hostname=self.host, session=self.sock.session), size


class FtpProber:
    def __init__(self, settings: Mapping[str, str], root: Path, seconds: float) -> None:
        self._settings = settings
        self._encoding = settings.get("encoding", "utf-8")
        self._address = settings["host"], int(settings.get("port", 21))
        self._ftp = _client(settings, root, seconds)
        self._home, self._has_facts = "/", False

    def log_in(self) -> None:
        with self._session():
            pass

    def look(self, target: Target) -> Sight:
        if re.search(r"[\r\n\0]", target.path or ""):
            raise ProbeError("FTP cannot name a path that holds a line break")
        with self._session():
            path = posixpath.normpath(posixpath.join(self._home, self._sent(target.path or "")))
            return sight_of_path(target, self._find(path, target.watch))

    def test(self) -> str:
        with self._session():
            next(self._listing(self._home), None)  # A firewall may allow the login, but no transfer.
        return f"an FTP server{', over TLS' if isinstance(self._ftp, _SecureFtp) else ''}"

    def close(self) -> None:
        self._ftp.close()

    @contextmanager
    def _session(self) -> Iterator[None]:
        try:
            if self._ftp.sock is None:
                self._connect()
            yield
        except (ftplib.Error, OSError, EOFError) as error:
            self.close()  # a late reply would pass for the answer to the next command
            cause = getattr(error, "strerror", None) or self._shown(str(error)) or "the server hung up"
            raise ProbeError("{}:{}: {}".format(*self._address, cause)) from error

    def _connect(self) -> None:
        ftp = self._ftp
        user, password = (self._sent(self._settings.get(key, "")) for key in ("user", "password"))
        if re.search(r"[\r\n]", user + password):
            raise ProbeError("the user or the password holds a line break")
        ftp.connect(*self._address)
        if isinstance(ftp, _SecureFtp):
            ftp.auth()
        try:
            ftp.login(user, password)
        except ftplib.error_perm as error:
            raise ftplib.error_perm(f"login refused: {error}") from error
        if isinstance(ftp, _SecureFtp):
            ftp.prot_p()
        features = (self._ask("FEAT") or "").upper()
        if "UTF8" in features and self._encoding.lower() in ("utf-8", "utf8"):
            self._ask("OPTS UTF8 ON")
        ftp.voidcmd("TYPE I")  # SIZE is refused in text mode
        self._home, self._has_facts = ftp.pwd() or "/", "MLST" in features

    def _find(self, path: str, watch: bool) -> Found | None:
        if not self._enters(path):
            if size := self._ask(f"SIZE {path}"):
                return self._file(path, int(size.split()[1]), watch)
            entry = self._entry(path)
            if entry is None:
                return None
            if entry.kind is Kind.FILE:
                return self._file(path, entry.size, watch, entry.time)
        return Found(True, None, digest(self._tree(path)) if watch else None)

    def _file(self, path: str, size: int | None, watch: bool, listed: str = "") -> Found:
        if not watch:
            return Found(False, size)
        time = self._ask(f"MDTM {path}") or listed
        if size is None and not time:
            raise unwatchable(self._shown(path))
        return Found(False, size, digest([(size, time)]))

    def _entry(self, path: str) -> Entry | None:
        """What its folder lists for a path that could not be entered."""
        folder, name = posixpath.split(path)
        if name and not self._enters(folder):
            above = self._entry(folder)
            if above is None or above.kind is Kind.FILE:
                return None
        entry = next((each for each in self._listing(folder) if each.name == name), None)
        # It may have arrived only now, so it is tried again.
        if entry is None or entry.kind is Kind.FILE or self._enters(path):
            return entry
        if entry.kind is Kind.LINK:
            raise ProbeError(f"{self._shown(path)}: a link that is broken, or leads where the login may not")
        raise ProbeError(f"{self._shown(path)}: permission denied")

    def _tree(self, folder: str) -> Iterator[object]:
        for entry in list(self._listing(folder)):
            path = posixpath.join(folder, entry.name)
            yield folder, entry
            if entry.kind is Kind.FOLDER:
                yield from self._tree(path)
            elif entry.kind is Kind.LINK:
                if size := self._ask(f"SIZE {path}"):  # It leads to a file.
                    yield path, size, self._ask(f"MDTM {path}")
            elif entry.size is None and not entry.time:
                raise unwatchable(self._shown(path))

    def _listing(self, folder: str) -> Iterator[Entry]:
        """Yield what the server lists, and then raise ProbeError if that was only a part of the folder.

        It is listed from inside, since LIST would read the folder's name as a pattern or an option.
        """
        command, read = ("MLSD", read_facts) if self._has_facts else ("LIST -a", read_columns)
        listing = bytearray()
        try:
            self._ftp.voidcmd(f"CWD {folder}")
            reply = self._ftp.retrbinary(command, listing.extend)
        except ftplib.error_perm as error:
            raise ProbeError(f"cannot list {self._shown(f'{folder}: {error}')}") from error
        if "failed to open directory" in reply:  # vsftpd calls this a success
            raise ProbeError(f"cannot list {self._shown(folder)}: permission denied")
        lines = [line.decode(_WIRE) for line in listing.splitlines() if line]
        yield from filter(None, map(read, lines))
        if is_partial(reply, len(lines)):
            said = " ".join(reply.split())
            raise ProbeError(self._shown(f"the server did not list all of {folder}: {said}"))

    def _enters(self, folder: str) -> bool:
        return self._ask(f"CWD {folder}") is not None

    def _ask(self, command: str) -> str | None:
        try:
            return self._ftp.sendcmd(command)
        except ftplib.error_perm:
            return None

    def _sent(self, text: str) -> str:
        return text.encode(self._encoding).decode(_WIRE)

    def _shown(self, text: str) -> str:
        return text.encode(_WIRE, "replace").decode(self._encoding, "replace")


def _client(settings: Mapping[str, str], root: Path, seconds: float) -> ftplib.FTP:
    if settings.get("tls") == "True":
        ca_file = root / Path(settings["ca_file"]).expanduser() if "ca_file" in settings else None
        try:
            context = ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise ProbeError(f"ca_file {ca_file}: {error.strerror}") from error
        ftp: ftplib.FTP = _SecureFtp(context=context, timeout=seconds, encoding=_WIRE)
    else:
        ftp = ftplib.FTP(timeout=seconds, encoding=_WIRE)
    ftp.set_pasv(settings.get("passive") != "False")
    return ftp


def open_prober(settings: Mapping[str, str], root: Path, seconds: float) -> FtpProber:
    prober = FtpProber(settings, root, seconds)
    prober.log_in()
    return prober
