"""vsftpd, OpenSSH and MinIO. Each starts once in a test process, and each test gets an empty place on it.

Fixtures: `ftp`, `sftp`, `s3` and `oss`.
"""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from typing import Any

import pytest

from dawnline.core.interfaces.connector import connector_to_probe
from dawnline.core.interfaces.prober import ProbeTarget
from tests.commands import wait_until
from tests.servers.running import HOST, driver, missing, prepare, program, server_folder, serving

PASSWORD = "Tr0ub4dor@:/?&Quokka"
OSS_DOMAIN = "oss.localhost"
_NUMBERS = count()


@dataclass(frozen=True)
class Place:
    type: str  # as in dawnline.yaml
    settings: dict[str, str]
    folder: Path  # the server's own
    prefix: str = ""
    client: Any = None  # of a bucket

    def using(self, **changes):
        """Change the settings. A value of None removes its setting."""
        settings = {key: str(value) for key, value in (self.settings | changes).items() if value is not None}
        return replace(self, settings=settings)

    def at_port(self, port):
        return self.using(endpoint=f"http://{HOST}:{port}") if self.client else self.using(port=port)

    def open(self, seconds=30):
        return closing(connector_to_probe(self.type).open_prober(self.settings, self.folder, seconds))

    def probe(self, path, seconds=30, **options):
        with self.open(seconds) as prober:
            return prober.probe(ProbeTarget(path=self.prefix + path, **options))

    def on_disk(self, path):
        return self.folder / self.prefix / path

    def put(self, path, text=""):
        """A path that ends in `/` makes a folder, or a folder object."""
        if self.client:
            self.client.put_object(Bucket=self.settings["bucket"], Key=path, Body=text.encode())
        elif path.endswith("/"):
            self.on_disk(path).mkdir(parents=True)
        else:
            self.on_disk(path).parent.mkdir(parents=True, exist_ok=True)
            self.on_disk(path).write_text(text)


def _answers(port):
    with socket.socket() as line:
        return line.connect_ex((HOST, port)) == 0


@contextmanager
def _vsftpd(folder):
    """System users need root, so the login is the anonymous one, held to a list of passwords."""
    daemon = program("vsftpd")
    names = ["-subj", "/CN=ftp", "-addext", f"subjectAltName=IP:{HOST}"]
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", "tls.key"]
    prepare([program("openssl"), "req", "-x509", *key, *names, "-out", "tls.pem"], folder)
    (folder / "passwords").write_text(f"{PASSWORD}\n")
    options = f"""listen=YES listen_address={HOST} run_as_launching_user=YES seccomp_sandbox=NO
        anonymous_enable=YES anon_root={folder} anon_world_readable_only=NO delay_failed_login=0
        secure_email_list_enable=YES email_password_file={folder}/passwords
        ssl_enable=YES allow_anon_ssl=YES rsa_cert_file={folder}/tls.pem rsa_private_key_file={folder}/tls.key
    """.split()

    prepare(["touch", "empty.conf"], folder)  # it reads only a file of its own user

    def command(port):
        return [daemon, "empty.conf", *(f"-o{option}" for option in (*options, f"listen_port={port}"))]

    with serving(command, folder, "", signal.SIGKILL) as port:
        wait_until(lambda: _answers(port))  # it prints nothing
        yield port


@pytest.fixture(scope="session")
def ftp_server():
    with server_folder() as folder, _vsftpd(folder) as port:
        yield Place("ftp", {"host": HOST, "port": str(port), "user": "ftp", "password": PASSWORD}, folder)


@pytest.fixture(scope="session")
def sftp_server():
    """nss_wrapper gives it a user with a password, and leaves the machine's users alone."""
    driver("paramiko")
    daemon, keygen = program("sshd"), program("ssh-keygen")
    wrapper = next(Path("/usr/lib").glob("*/libnss_wrapper.so"), None) or missing("nss_wrapper")
    hashed = subprocess.check_output([program("openssl"), "passwd", "-6", PASSWORD], text=True).strip()
    with server_folder() as folder:
        for name in ("host_ed25519", "host_ecdsa", "host_rsa", "id_ed25519", "id_ecdsa", "id_rsa"):
            kind, passphrase = name.partition("_")[2], PASSWORD if name == "id_ecdsa" else ""
            size = ["-b", "2048"] if kind == "rsa" else []
            prepare([keygen, "-t", kind, *size, "-a", "1", "-N", passphrase, "-f", name], folder)
        (folder / "authorized").write_text("".join(each.read_text() for each in folder.glob("id_*.pub")))
        owner = folder.stat()
        (folder / "passwd").write_text(f"shop:{hashed}:{owner.st_uid}:{owner.st_gid}::{folder}:/bin/sh\n")
        (folder / "group").write_text(f"shop:x:{owner.st_gid}:\n")
        users = [f"NSS_WRAPPER_{name.upper()}={folder}/{name}" for name in ("passwd", "group")]
        options = [
            *(f"HostKey={folder}/host_{kind}" for kind in ("ed25519", "ecdsa", "rsa")),
            f"AuthorizedKeysFile={folder}/authorized",
            f"ListenAddress={HOST}",
            "PidFile=none",
            "StrictModes=no",
            "Subsystem=sftp internal-sftp",
        ]

        def command(port):
            arguments = ["-De", "-f", "/dev/null", "-p", str(port), *(f"-o{each}" for each in options)]
            return ["env", f"LD_PRELOAD={wrapper}", *users, daemon, *arguments]

        with serving(command, folder, "Server listening", signal.SIGKILL) as port:
            settings = {"host": HOST, "port": str(port), "user": "shop", "password": PASSWORD}
            yield Place("sftp", settings, folder)


def _is_ready(port):
    with closing(HTTPConnection(HOST, port)) as connection:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200


@pytest.fixture(scope="session")
def s3_server():
    driver("boto3")
    installed = program("minio", Path(__file__).parents[2] / ".servers/minio/bin")
    switches = [f"MINIO_{name}=off" for name in ("UPDATE", "BROWSER", "CALLHOME_ENABLE")]
    login = ["MINIO_ROOT_USER=shop-key", f"MINIO_ROOT_PASSWORD={PASSWORD}", f"MINIO_DOMAIN={OSS_DOMAIN}"]
    with server_folder() as folder:
        daemon = shutil.copy(installed, folder)  # its user may be unable to enter the checkout

        def command(port):
            return ["env", *switches, *login, daemon, "server", "--address", f"{HOST}:{port}", "data"]

        with serving(command, folder, "API: http", signal.SIGKILL) as port:
            wait_until(lambda: _is_ready(port))
            settings = {"endpoint": f"http://{HOST}:{port}", "access_key": "shop-key", "secret_key": PASSWORD}
            session = driver("boto3").Session("shop-key", PASSWORD)
            direct = driver("botocore.config").Config(proxies={}, defaults_mode="legacy")
            with closing(session.client("s3", endpoint_url=settings["endpoint"], config=direct)) as client:
                yield Place("s3", settings, folder, client=client)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Hide the settings of the user who runs the tests from the clients."""
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".ssh").mkdir()
    return tmp_path


def _new_folder(server):
    place = replace(server, prefix=f"in{next(_NUMBERS)}/")
    place.on_disk("").mkdir()
    return place


@pytest.fixture
def ftp(ftp_server):
    return _new_folder(ftp_server)


@pytest.fixture
def sftp(sftp_server, home):
    return _new_folder(sftp_server)


@pytest.fixture
def s3(s3_server, home):
    bucket = f"lake{next(_NUMBERS)}"
    s3_server.client.create_bucket(Bucket=bucket)
    return s3_server.using(bucket=bucket)


@pytest.fixture
def oss(s3):
    return replace(s3, type="oss")
