"""A CA made for one test run, and a certificate that it signed for the loopback address."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.servers.running import HOST, program


@dataclass(frozen=True)
class Certificates:
    ca: Path
    other_ca: Path  # it signed nothing
    certificate: Path  # for 127.0.0.1, and not for the name localhost
    key: Path


def make_certificates(folder):
    """Write the files in a server's folder, and give them to its owner."""

    def create(name, *options):
        key = [
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:prime256v1",
            "-nodes",
            "-keyout",
            f"{name}.key",
        ]
        command = [program("openssl"), "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem"]
        subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)
        os.chown(folder / f"{name}.key", folder.stat().st_uid, -1)
        (folder / f"{name}.pem").chmod(0o644)
        return folder / f"{name}.pem"

    ca = create("ca", "-addext", "keyUsage=keyCertSign")
    other_ca = create("other", "-addext", "keyUsage=keyCertSign")
    extensions = ["-addext", f"subjectAltName=IP:{HOST}", "-addext", "basicConstraints=CA:FALSE"]
    certificate = create("server", "-CA", "ca.pem", "-CAkey", "ca.key", *extensions)
    return Certificates(ca, other_ca, certificate, folder / "server.key")
