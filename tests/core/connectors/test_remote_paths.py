"""What holds for files and folders on every kind of server."""

import os
import socket

import pytest

from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget
from tests.servers.file_servers import PASSWORD
from tests.servers.running import HOST

on_oss_too = pytest.mark.parametrize("place", ["ftp", "sftp", "s3", "oss"], indirect=True)


@pytest.fixture(params=["ftp", "sftp", "s3"])
def place(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["ftp", "sftp"])
def disk(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def look(place):
    with place.open() as prober:
        yield lambda path, **options: prober.probe(ProbeTarget(path=place.prefix + path, **options))


@on_oss_too
def test_a_file_is_absent_and_then_arrives(place, look):
    assert look("day/.done") == look("day/") == ProbeResult(False, "not there")
    place.put("day/.done.tmp")
    assert look("day/.done") == ProbeResult(False, "not there")
    place.put("day/.done", "12345")
    assert (look("day/.done").ready, look("day/.done").detail) == (True, "a file of 5 bytes")
    assert look("day/").ready


def test_a_file_is_not_a_folder_nor_a_folder_a_file(place, look):
    place.put("day/a.csv")
    place.put("empty/")
    assert look("day/a.csv/") == ProbeResult(False, "a file, not a folder")
    assert look("day/a.csv/deeper/b") == look("da/") == ProbeResult(False, "not there")
    for folder in ("day", "empty"):
        assert look(folder).detail.startswith("a folder, not a file")
        assert (look(folder).ready, look(f"{folder}/").ready) == (False, True)


def test_names_stay_text(place, look):
    place.put("-l [a] 订单/50% +é'\".csv")
    assert look("-l [a] 订单/50% +é'\".csv").ready
    assert look("-l [a] 订单/", watch=True).ready
    assert not look("-l [a] 订单/*.csv").ready


@pytest.mark.parametrize("path", ["day/deep/.part", "day/"])
def test_a_fingerprint_changes_when_a_file_grows_and_only_then(place, look, path):
    place.put("day/deep/.part", "1")
    first = look(path, watch=True).fingerprint
    place.put("day2/other")
    assert first == look(path, watch=True).fingerprint is not None
    place.put("day/deep/.part", "12")
    assert look(path, watch=True).fingerprint != first


def test_a_file_that_is_rewritten_at_the_same_size_has_changed(disk):
    disk.put("a", "1")
    first = disk.probe("a", watch=True).fingerprint
    os.utime(disk.on_disk("a"), (0, disk.on_disk("a").stat().st_mtime + 1))
    assert disk.probe("a", watch=True).fingerprint != first


def test_a_connection_can_be_tested(place):
    with place.open() as prober:
        assert {"ftp": "FTP", "sftp": "OpenSSH"}.get(place.type, "the bucket lake") in prober.test()


@on_oss_too
def test_a_wrong_password_is_not_absence(place):
    with pytest.raises(ProbeError, match=r"login refused|SignatureDoesNotMatch") as failure:
        place.using(password=f"{PASSWORD}2", secret_key=f"{PASSWORD}2").probe("a")
    assert PASSWORD not in str(failure.value)


@on_oss_too
def test_a_server_that_is_down_is_not_absence(place):
    with socket.socket() as reserved:
        reserved.bind((HOST, 0))
        with pytest.raises(ProbeError, match="Connection refused"):
            place.at_port(reserved.getsockname()[1]).probe("a")


def test_a_server_that_hangs_is_not_absence(place):
    with socket.create_server((HOST, 0)) as silent, pytest.raises(ProbeError, match=r"timed out|timeout"):
        place.at_port(silent.getsockname()[1]).probe("a", seconds=0.1)


@pytest.mark.parametrize("path", ["locked/a", "locked/deep/a", "locked/absent"])
def test_a_locked_folder_is_not_absence(disk, path):
    disk.put("locked/a")
    disk.put("locked/deep/a")
    disk.on_disk("locked").chmod(0)
    with pytest.raises(ProbeError, match=r"locked.*: [Pp]ermission denied"):
        disk.probe(path)


def test_a_folder_that_cannot_be_listed_has_no_fingerprint(disk):
    disk.put("day/blind/a")
    disk.on_disk("day/blind").chmod(0o111)
    assert disk.probe("day/blind/a").ready
    with pytest.raises(ProbeError, match=r"blind: [Pp]ermission denied"):
        disk.probe("day/", watch=True)


def test_links_are_followed_but_not_round_in_circles(disk):
    disk.put("day/a")
    disk.on_disk("latest").symlink_to("day")
    disk.on_disk("day/loop").symlink_to("..")
    assert disk.probe("latest/a").ready
    assert disk.probe("latest/", watch=True).ready


def test_a_path_may_be_absolute(disk):
    disk.put("a")
    with disk.open() as prober:
        assert prober.probe(ProbeTarget(path=str(disk.on_disk("a")))).ready
        assert prober.probe(ProbeTarget(path="/")).ready
