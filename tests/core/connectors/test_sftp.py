import subprocess

import pytest

from dawnline.core.interfaces.prober import ProbeError
from tests.servers.file_servers import PASSWORD
from tests.servers.running import HOST, driver, program


def public(sftp, name):
    return (sftp.folder / f"{name}.pub").read_text().strip()


def known(sftp, name):
    return f"[{HOST}]:{sftp.settings['port']} {public(sftp, name)}\n"


@pytest.mark.parametrize("kind", ["ed25519", "rsa"])
def test_a_key_logs_in(sftp, kind):
    assert sftp.using(password=None, key_file=f"id_{kind}").probe("").ready


def test_a_key_may_be_given_as_text_and_be_locked(sftp):
    locked = sftp.using(password=None, private_key=(sftp.folder / "id_ecdsa").read_text())
    assert locked.using(passphrase=PASSWORD).probe("").ready
    with pytest.raises(ProbeError, match="passphrase is wrong"):
        locked.using(passphrase="wrong").probe("")


def key_text(sftp, kind, form, passphrase=None):
    """Write one of the authorised keys in another of the formats that `cryptography` names."""
    formats = driver("cryptography.hazmat.primitives.serialization")
    locked_with = PASSWORD.encode() if kind == "ecdsa" else None
    key = formats.load_ssh_private_key((sftp.folder / f"id_{kind}").read_bytes(), locked_with)
    lock = formats.BestAvailableEncryption(passphrase.encode()) if passphrase else formats.NoEncryption()
    return key.private_bytes(formats.Encoding.PEM, getattr(formats.PrivateFormat, form), lock).decode()


@pytest.mark.parametrize("passphrase", [None, "sécret"])
@pytest.mark.parametrize(
    ("kind", "form"),
    [
        *((kind, "PKCS8") for kind in ("ed25519", "ecdsa", "rsa")),
        *((kind, "TraditionalOpenSSL") for kind in ("ecdsa", "rsa")),
    ],
)
def test_a_key_in_any_pem_format_logs_in(sftp, home, kind, form, passphrase):
    (home / "key.pem").write_text(key_text(sftp, kind, form, passphrase))
    assert sftp.using(password=None, key_file=home / "key.pem", passphrase=passphrase).probe("").ready


@pytest.mark.parametrize("form", ["PKCS8", "OpenSSH"])
def test_a_key_is_read_as_people_save_and_paste_it(sftp, home, form):
    text = key_text(sftp, "ed25519", form)
    (home / "key").write_bytes(f"\ufeffThe partner's key\n{text}\n".replace("\n", "\r\n").encode())
    login = sftp.using(password=None, passphrase="not needed")
    assert login.using(key_file=home / "key").probe("").ready
    for pasted in (text.strip(), text.replace("\n", "\\n"), text.replace("\n", "\n    ")):
        assert login.using(private_key=pasted).probe("").ready


@pytest.mark.parametrize(
    ("passphrase", "cause"), [(None, "needs a 'passphrase'"), ("x", "passphrase is wrong")]
)
def test_a_locked_key_says_what_it_lacks(sftp, passphrase, cause):
    locked = key_text(sftp, "ed25519", "PKCS8", "secret")
    with pytest.raises(ProbeError, match=cause):
        sftp.using(password=None, private_key=locked, passphrase=passphrase).probe("")


def test_a_putty_key_gets_the_command_that_converts_it(sftp):
    with pytest.raises(ProbeError, match="puttygen") as failure:
        sftp.using(private_key="PuTTY-User-Key-File-3: ssh-ed25519\nPrivate-Lines: 1\nAAAAsecret").probe("")
    assert "AAAAsecret" not in str(failure.value)


@pytest.mark.parametrize(
    ("file", "cause"),
    [("host_ed25519", "login refused"), ("absent", "key_file: No such file"), ("id_rsa.pub", "not an Ed")],
)
def test_a_wrong_key_is_not_absence(sftp, file, cause):
    with pytest.raises(ProbeError, match=cause):
        sftp.using(password=None, key_file=file).probe("a")


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_any_of_the_servers_keys_may_be_the_known_one(sftp, home, kind):
    assert sftp.using(host_key=public(sftp, f"host_{kind}")).probe("").ready
    (home / ".ssh/known_hosts").write_text(known(sftp, f"host_{kind}"))
    assert sftp.probe("").ready


def test_a_fingerprint_pins_the_key(sftp):
    listed = subprocess.check_output([program("ssh-keygen"), "-lf", sftp.folder / "host_ed25519.pub"])
    assert sftp.using(host_key=listed.decode().split()[1]).probe("").ready
    with pytest.raises(ProbeError, match="does not match host_key"):
        sftp.using(host_key=public(sftp, "id_ed25519")).probe("")


@pytest.mark.parametrize("hashed", [False, True])
def test_a_key_that_contradicts_the_users_file_is_refused(sftp, home, hashed):
    file = home / ".ssh/known_hosts"
    file.write_text(f"@cert-authority *.example.com {public(sftp, 'id_rsa')}\n{known(sftp, 'id_ed25519')}")
    if hashed:
        subprocess.run([program("ssh-keygen"), "-Hf", file], check=True, capture_output=True)
    for each in (sftp, sftp.using(host_key=public(sftp, "host_ed25519"))):
        with pytest.raises(ProbeError, match=r"does not match ~/\.ssh/known_hosts"):
            each.probe("")


def test_a_configured_file_must_hold_the_host(sftp, home):
    file = home / "partners"
    strict = sftp.using(known_hosts=file)
    with pytest.raises(ProbeError, match="No such file"):
        strict.probe("")
    right = public(sftp, "host_ed25519")
    for text, cause in [
        (f"other.example.com {right}", "is not in"),
        (f"*,![{HOST}]:* {right}", "is not in"),
        (known(sftp, "id_ed25519"), "does not match"),
        (f"* {right}\n@revoked * {right}", "is revoked"),
    ]:
        file.write_text(text)
        with pytest.raises(ProbeError, match=cause):
            strict.probe("")
    file.write_text(f"# partners\r\n[{HOST}]:*  {right}\r\n")
    assert strict.probe("").ready
