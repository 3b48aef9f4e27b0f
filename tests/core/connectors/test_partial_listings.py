"""A listing that leaves something out proves neither that a folder is at rest nor that a file is absent."""

from contextlib import closing
from pathlib import Path

import pytest

from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget
from tests.servers.file_servers import Place
from tests.servers.replies import replying
from tests.servers.running import HOST, driver
from tests.servers.scripted_ftp import listing_server

FILES = [f"type=file;size=1;modify=20260310020000; part{number}" for number in range(3)]


def ftp_at(port):
    return Place("ftp", {"host": HOST, "port": str(port)}, Path())


@pytest.mark.parametrize(
    "reply",
    [
        "226-Options: -a -l \r\n226 Output truncated to 3 matches",
        "226-Sorry, we were unable to read [.]\r\n226 0 matches total",
    ],
)
def test_an_ftp_listing_that_the_server_calls_incomplete_tells_nothing(reply):
    with listing_server("/in", FILES, reply) as port:
        for path in ("in/", "in/part9"):
            with pytest.raises(ProbeError, match=r"did not list all of /in: .*(truncated|unable)"):
                ftp_at(port).probe(path, watch=True)
        assert ftp_at(port).probe("in/").ready
        assert ftp_at(port).probe("in/part1").ready


def test_a_cut_ftp_listing_is_recognised_in_any_language():
    files = [f"type=file;size=1;modify=20260310020000; part{number}" for number in range(10_000)]
    with (
        listing_server("/in", files, "226 Anzeige auf 10000 Einträge beschränkt.") as port,
        pytest.raises(ProbeError, match="did not list all of /in"),
    ):
        ftp_at(port).probe("in/", watch=True)


@pytest.mark.parametrize("reply", ["226 3 matches total", '226 Successfully transferred "/truncated"'])
def test_a_whole_ftp_listing_is_believed(reply):
    with listing_server("/truncated", FILES, reply) as port:
        assert ftp_at(port).probe("truncated/", watch=True).fingerprint
        assert ftp_at(port).probe("truncated/part9") == ProbeResult(False, "not there")


@pytest.mark.parametrize("path", ["in/", "in/part"])
def test_an_ftp_file_with_no_size_or_time_cannot_be_watched(path):
    with listing_server("/in", ["type=file; part"], "226 Done") as port:
        assert ftp_at(port).probe(path).ready
        with pytest.raises(ProbeError, match="neither a size nor a time for /in/part"):
            ftp_at(port).probe(path, watch=True)


def test_a_folder_whose_files_the_sftp_login_may_not_examine_is_not_empty(sftp):
    sftp.put("day/names_only/a")
    sftp.on_disk("day/names_only").chmod(0o444)
    with pytest.raises(ProbeError, match="names_only: Permission denied"):
        sftp.probe("day/", watch=True)


@pytest.mark.parametrize("kind", ["local", "ftp", "sftp"])
def test_a_folder_changes_with_a_file_that_it_links_to(kind, request, tmp_path):
    place = Place("local", {}, tmp_path) if kind == "local" else request.getfixturevalue(kind)
    place.put("store/a", "1")
    place.put("day/")
    place.on_disk("day/a").symlink_to("../store/a")
    place.on_disk("day/broken").symlink_to("nowhere")
    place.on_disk("day/circle").symlink_to("circle")
    first = place.probe("day/", watch=True)
    assert place.probe("day/", watch=True) == first
    place.put("store/a", "12")
    assert place.probe("day/", watch=True).fingerprint != first.fingerprint


def test_a_bucket_listing_that_is_cut_and_cannot_be_continued_tells_nothing(home):
    driver("boto3")
    page = """<ListBucketResult><Name>lake</Name><IsTruncated>true</IsTruncated><NextMarker>in/a</NextMarker>
        <Contents><Key>in/a</Key><Size>1</Size><LastModified>2026-03-10T02:00:00Z</LastModified></Contents>
        </ListBucketResult>"""
    with replying(lambda _: (200, page)) as endpoint:
        settings = {"endpoint": endpoint, "bucket": "lake", "access_key": "a", "secret_key": "b"}
        with closing(CONNECTORS["s3"].open_prober(settings, home, 30)) as prober:
            assert prober.probe(ProbeTarget("in/a")).ready
            with pytest.raises(ProbeError, match="only a part of"):
                prober.probe(ProbeTarget("in/", watch=True))
