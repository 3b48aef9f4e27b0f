"""Reads the private key of an SSH login.

paramiko does not read PKCS#8, so we read every format with `cryptography` and convert the key for paramiko.
"""

import io
import re
from pathlib import Path

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from dawnline.core.common.home_folder import expand_home
from dawnline.core.connectors.sftp.connector import SftpSettings
from dawnline.core.interfaces.prober import ProbeError

_PUTTY_HEADER = "PuTTY-User-Key-File"
_UNKNOWN_KEY_MESSAGE = "not an Ed25519, ECDSA or RSA private key in OpenSSH, PKCS#8 or PEM format"


def private_key(settings: SftpSettings, root: Path) -> paramiko.PKey | None:
    """Return the connection's key, if it has one. Errors never quote the key."""
    if settings.key_file is not None:
        setting = "key_file"
        text_or_path = settings.key_file
    elif settings.private_key is not None:
        setting = "private_key"
        text_or_path = settings.private_key
    else:
        return None
    try:
        text = _key_text(text_or_path, root)
        return _for_paramiko(_load(text, settings.passphrase or settings.password))
    except OSError as error:
        raise ProbeError(f"{setting}: {error.strerror}") from None
    except ProbeError as error:
        raise ProbeError(f"{setting}: {error}") from None
    except (ValueError, UnsupportedAlgorithm, paramiko.SSHException):
        raise ProbeError(f"{setting}: {_UNKNOWN_KEY_MESSAGE}") from None


def _key_text(text_or_path: str, root: Path) -> str:
    if "PRIVATE KEY" in text_or_path or _PUTTY_HEADER in text_or_path:
        text = text_or_path.replace("\\n", "\n")  # An environment file often spells line breaks like this.
    else:
        text = (root / expand_home(text_or_path)).read_text("utf-8-sig")
    if _PUTTY_HEADER in text:
        raise ProbeError("this is a PuTTY key; convert it with: puttygen KEY.ppk -O private-openssh -o KEY")
    return re.sub(r"(?m)^[ \t]+", "", text)  # Remove the indentation of each line.


def _load(text: str, passphrase: str | None) -> object:
    is_openssh = "OPENSSH PRIVATE KEY" in text
    load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
    try:
        return load(text.encode(), None)
    except TypeError:  # The key is encrypted.
        if not passphrase:
            raise ProbeError("the key is encrypted, so the connection needs a 'passphrase'") from None
    try:
        return load(text.encode(), passphrase.encode())
    except ValueError:
        raise ProbeError("cannot decrypt the key: its passphrase is wrong, or the key is damaged") from None


def _for_paramiko(key: object) -> paramiko.PKey:
    if isinstance(key, rsa.RSAPrivateKey):
        return paramiko.RSAKey(key=key)
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return paramiko.ECDSAKey(vals=(key, key.public_key()))
    if isinstance(key, ed25519.Ed25519PrivateKey):  # paramiko takes this kind only as text.
        text = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        )
        return paramiko.Ed25519Key.from_private_key(io.StringIO(text.decode()))
    raise ProbeError(_UNKNOWN_KEY_MESSAGE)
