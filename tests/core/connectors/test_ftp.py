import os

import pytest

from dawnline.core.connectors.ftp.listing import FtpEntry, FtpEntryKind, parse_list_line, parse_mlsd_line
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget


@pytest.mark.parametrize("options", [{"tls": True, "ca_file": "tls.pem"}, {"passive": False}])
def test_folders_are_listed_over_tls_and_in_active_mode(ftp, options):
    ftp.put("day/a")
    assert ftp.using(**options).probe("day/b") == ProbeResult(False, "not there")
    assert ftp.using(**options).probe("day/", watch=True) == ftp.probe("day/", watch=True)


def test_an_unknown_certificate_is_refused(ftp):
    with pytest.raises(ProbeError, match="certificate verify failed"):
        ftp.using(tls=True).probe("a")


def test_a_line_break_starts_no_second_command(ftp):
    with pytest.raises(ProbeError, match="line break"):
        ftp.probe("a\r\nNOOP")


def test_names_in_another_encoding_spoil_nothing_and_can_be_found(ftp):
    ftp.put(os.fsdecode("订单/a".encode("gbk")))
    assert ftp.probe("b") == ProbeResult(False, "not there")
    assert ftp.probe("", watch=True).ready
    assert ftp.using(encoding="gbk").probe("订单/a").ready


def test_a_refusal_does_not_spoil_the_next_probe(ftp):
    ftp.put("blind/")
    ftp.put("a")
    ftp.on_disk("blind").chmod(0o111)
    with ftp.open() as prober:
        with pytest.raises(ProbeError, match="permission denied"):
            prober.probe(ProbeTarget(path=f"{ftp.prefix}blind/a"))
        assert prober.probe(ProbeTarget(path=f"{ftp.prefix}a")).ready


def test_listings_of_other_servers_are_read():
    assert parse_mlsd_line("Type=file;Size=12;Modify=20260310; a b") == FtpEntry(
        "a b", FtpEntryKind.FILE, 12, "20260310"
    )
    assert parse_mlsd_line("type=cdir;modify=20260310; /in") is None
    assert parse_list_line("03-10-26  02:00AM       <DIR>          a b")[:2] == ("a b", FtpEntryKind.FOLDER)
    assert parse_list_line("03-10-26  02:00AM    12 a")[:3] == ("a", FtpEntryKind.FILE, 12)
    assert parse_list_line("-rw-r--r-- 1 ftp 0 4096 Mar 10 02:00 a")[:3] == ("a", FtpEntryKind.FILE, 4096)
    assert parse_list_line("lrwxrwxrwx 1 0 0 3 Mar 10  2025 a -> b")[:2] == ("a", FtpEntryKind.LINK)
    with pytest.raises(ProbeError, match="unknown form"):
        parse_list_line("ORDERS.CSV;1 2/4")
