import socket
from pathlib import Path

import pytest

from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.prober import ProbeError, ProbeTarget
from tests.servers.hdfs import write_site
from tests.servers.running import HOST, free_port


def look(hdfs, name, watch=False, seconds=30, **settings):
    prober = CONNECTORS["hdfs"].open_prober(hdfs.settings | settings, Path("/"), seconds)
    return prober.probe(ProbeTarget(f"{hdfs.folder}/{name}", watch=watch))


@pytest.mark.parametrize("name", ["orders.csv", "dt=2026-09-01//.done", "订单 100%41 #?*.csv"])
def test_a_file_arrives_between_two_probes(hdfs, name):
    assert look(hdfs, name).detail == "not there"
    hdfs.write(name.replace("//", "/"), b"abc")
    result = look(hdfs, name)
    assert (result.ready, result.detail) == (True, "a file of 3 bytes")


def test_a_file_is_not_a_folder_nor_a_folder_a_file(hdfs):
    hdfs.write("day/part")
    assert [look(hdfs, name).ready for name in ("day/", "day", "day/part/")] == [True, False, False]


def test_a_folders_fingerprint_follows_everything_in_it(hdfs):
    hdfs.write("day/hour/part", b"a")
    first = look(hdfs, "day/", watch=True).fingerprint
    assert first
    assert look(hdfs, "day/", watch=True).fingerprint == first
    hdfs.write("day/hour/next", b"b")
    assert look(hdfs, "day/", watch=True).fingerprint not in (first, None)


@pytest.mark.parametrize("name", ["day/", "day/part"])
def test_a_file_that_is_being_written_is_not_at_rest(hdfs, name):
    with hdfs.create("day/part") as file:
        file.write(b"a")
        file.hsync()
        result = look(hdfs, name, watch=True)
        assert (result.ready, result.detail) == (False, f"{hdfs.folder}/day/part is still open for writing")
    assert look(hdfs, name, watch=True).fingerprint


def test_a_permission_error_is_not_absence(hdfs):
    hdfs.client.mkdirs(f"{hdfs.folder}/private", 0o700)
    assert look(hdfs, "private/part").detail == "not there"
    with pytest.raises(ProbeError, match=r"Permission denied: user=guest.*drwx------$"):
        look(hdfs, "private/part", user="guest")


def test_a_name_node_that_is_down_is_named(hdfs):
    with pytest.raises(ProbeError, match=r"cannot reach the NameNode.*Connection refused"):
        look(hdfs, "part", port=str(free_port()))


def test_a_name_node_that_hangs_times_out(hdfs):
    with socket.create_server((HOST, 0)) as silent, pytest.raises(ProbeError, match="timed out"):
        look(hdfs, "part", seconds=0.2, port=str(silent.getsockname()[1]))


def test_the_second_name_node_answers_when_the_first_is_down(hdfs):
    assert look(hdfs, "", url=f"hdfs://{HOST}:{free_port()}, {HOST}:{hdfs.port}/").ready


@pytest.fixture
def silent():
    """The address of a server that accepts a connection and says nothing."""
    with socket.create_server((HOST, 0)) as listener:
        yield f"{HOST}:{listener.getsockname()[1]}"


def test_the_last_name_node_answers_when_the_others_are_silent_or_down(hdfs, silent):
    hdfs.write("day/part")
    for others in (silent, f"{HOST}:{free_port()},{silent}"):
        assert look(hdfs, "day/", watch=True, url=f"hdfs://{others},{HOST}:{hdfs.port}").ready
    assert look(hdfs, "absent", url=f"hdfs://{HOST}:{hdfs.port},{silent}").detail == "not there"


def test_with_no_name_node_to_answer_the_probe_cannot_tell(hdfs, silent):
    with pytest.raises(ProbeError, match="timed out"):
        look(hdfs, "", seconds=0.3, url=f"hdfs://{silent},{HOST}:{free_port()}")
    with pytest.raises(ProbeError, match="Connection refused"):
        look(hdfs, "", url=f"hdfs://{HOST}:{free_port()},{HOST}:{free_port()}")


@pytest.mark.parametrize("settings", [{"config_dir": "."}, {}])
def test_a_silent_name_node_of_a_name_service_is_passed_over(hdfs, silent, tmp_path, settings):
    addresses = {"dfs.namenode.rpc-address.lake.a": silent}
    addresses["dfs.namenode.rpc-address.lake.b"] = f"{HOST}:{hdfs.port}"
    write_site(tmp_path, {"dfs.ha.namenodes.lake": "a,b", **addresses})  # This is HADOOP_CONF_DIR too.
    prober = CONNECTORS["hdfs"].open_prober({"url": "hdfs://lake", **settings}, tmp_path, 30)
    assert prober.probe(ProbeTarget(f"{hdfs.folder}/")).ready


def test_an_open_file_is_found_behind_many_newer_files(hdfs):
    with hdfs.create("day/slow") as file:
        file.write(b"a")
        file.hsync()
        for number in range(201):
            hdfs.write(f"day/part{number}")
        assert look(hdfs, "day/", watch=True).detail.endswith("/day/slow is still open for writing")


def test_a_name_service_is_read_from_hadoops_files(hdfs, tmp_path):
    settings = {"dfs.ha.namenodes.lake": "a", "dfs.namenode.rpc-address.lake.a": f"{HOST}:{hdfs.port}"}
    (tmp_path / "conf").mkdir()
    write_site(tmp_path / "conf", settings)
    prober = CONNECTORS["hdfs"].open_prober({"url": "hdfs://lake", "config_dir": "conf"}, tmp_path, 30)
    assert prober.test() == "the NameNode at lake"
