import logging
import socket
from pathlib import Path

import pytest

from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.prober import ProbeError, ProbeTarget
from tests.servers.running import HOST, driver, free_port

DUE = 1_790_000_000
EARLY, LATE = DUE - 90, DUE + 90


@pytest.fixture(autouse=True)
def _driver():
    driver("confluent_kafka")


def prober(servers, seconds=30, **settings):
    return CONNECTORS["kafka"].open_prober({"bootstrap_servers": servers, **settings}, Path("/"), seconds)


def look(servers, **options):
    return prober(servers, **options).probe(ProbeTarget(topic="orders", group="sync", before=DUE))


def test_a_group_behind_in_one_partition_of_three_passes_once_it_catches_up(kafka):
    for partition in range(3):
        kafka.write("orders", partition, EARLY, EARLY, LATE)
    kafka.commit("sync", "orders", {0: 3, 1: 1, 2: 2})
    result = look(kafka.servers)
    assert not result.ready
    assert result.detail == "behind in 1 of 4 partitions: partition 1 at offset 1 (0:01:30 behind)"
    kafka.commit("sync", "orders", {1: 2})
    assert look(kafka.servers).ready


def test_idle_partitions_and_a_record_at_the_very_time_do_not_block(kafka):
    kafka.write("orders", 0, EARLY)
    kafka.write("orders", 1, DUE)
    kafka.commit("sync", "orders", {0: 1})
    assert look(kafka.servers).ready


def test_a_group_with_no_commit_is_behind_and_is_neither_joined_nor_committed_for(kafka, monkeypatch, caplog):
    kafka.write("orders", 0, EARLY, LATE)
    module = driver("dawnline.core.connectors.kafka.prober")
    traced = {"debug": "protocol", "logger": logging.getLogger("requests")}
    monkeypatch.setattr(
        module, "Consumer", lambda config: driver("confluent_kafka").Consumer(config | traced)
    )
    with caplog.at_level(logging.DEBUG):
        result = look(kafka.servers)
    assert not result.ready
    assert "the group has no commit" in result.detail
    assert "Sent OffsetFetch" in caplog.text
    assert not [name for name in ("JoinGroup", "Heartbeat", "OffsetCommit") if name in caplog.text]
    assert kafka.commits("sync", "orders") == {}


def test_a_missing_topic_is_not_there_and_is_not_created(kafka):
    result = look(kafka.servers)
    assert (result.ready, result.detail) == (False, "the topic is not there")
    assert kafka.topics() == set()
    kafka.write("orders", 0, LATE)
    assert look(kafka.servers).ready


def test_an_early_record_behind_a_late_one_blocks(kafka):
    kafka.write("orders", 0, LATE, LATE, EARLY)
    assert "partition 0 at offset 2" in look(kafka.servers).detail


def test_a_commit_past_the_end_proves_nothing(kafka):
    kafka.write("orders", 0, EARLY)
    kafka.commit("sync", "orders", {0: 500})
    assert not look(kafka.servers).ready


def test_a_transaction_marker_after_the_last_record_does_not_block(kafka):
    kafka.transaction("orders", 0, EARLY).commit_transaction(30)
    assert not look(kafka.servers).ready
    kafka.commit("sync", "orders", {0: 1})
    assert look(kafka.servers).ready


def test_an_open_transaction_blocks(kafka):
    producer = kafka.transaction("orders", 0, EARLY)
    assert not look(kafka.servers).ready
    producer.abort_transaction(30)


@pytest.fixture
def open_transaction(monkeypatch):
    """Call it with the offset at which a transaction is open in partition 0.

    A real broker ends the partition there for a read_committed client. The mock cluster does not.
    """

    def begin_at(stable):
        class Consumer(driver("confluent_kafka").Consumer):
            def __init__(self, config):
                super().__init__(config)
                self.reads_committed = config["isolation.level"] == "read_committed"

            def get_watermark_offsets(self, place, *arguments):
                low, high = super().get_watermark_offsets(place, *arguments)
                return (low, stable) if self.reads_committed and place.partition == 0 else (low, high)

        monkeypatch.setattr(driver("dawnline.core.connectors.kafka.prober"), "Consumer", Consumer)

    return begin_at


def test_an_early_record_past_the_last_stable_offset_blocks(kafka, open_transaction):
    kafka.write("orders", 0, EARLY, LATE, EARLY)
    kafka.write("orders", 1, EARLY)
    kafka.commit("sync", "orders", {0: 1})
    open_transaction(1)
    result = look(kafka.servers)
    assert not result.ready
    assert "behind in 2 of 4 partitions: partition 0 at offset 2" in result.detail


def test_an_open_transaction_of_late_records_does_not_block(kafka, open_transaction):
    kafka.write("orders", 0, EARLY, LATE)
    kafka.commit("sync", "orders", {0: 1})
    open_transaction(1)
    assert look(kafka.servers).ready


def test_an_early_record_behind_very_many_late_ones_blocks(kafka):
    kafka.write("orders", 0, *[LATE] * 10_001, EARLY)
    assert "partition 0 at offset 10001" in look(kafka.servers).detail


def test_a_silent_bootstrap_server_is_passed_over(kafka):
    kafka.write("orders", 0, EARLY)
    with socket.create_server((HOST, 0)) as silent:
        servers = f"{HOST}:{silent.getsockname()[1]},{kafka.servers.split(',')[0]}"
        assert "behind in 1 of 4" in look(servers).detail


def test_the_connection_test_counts_brokers_and_prints_nothing(kafka, capfd):
    assert prober(kafka.servers).test() == "Kafka, with 3 brokers"
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_a_broker_that_is_down_is_named(capfd):
    with pytest.raises(ProbeError, match=r"cannot reach Kafka.*Connection refused"):
        look(f"{HOST}:{free_port()}")
    assert capfd.readouterr() == ("", "")


def test_a_broker_that_hangs_times_out():
    with socket.create_server((HOST, 0)) as silent, pytest.raises(ProbeError, match="timed out"):
        look(f"{HOST}:{silent.getsockname()[1]}", seconds=0.3)


@pytest.mark.slow
def test_a_wrong_password_is_a_refused_login(refusing_broker):
    with pytest.raises(ProbeError, match=r"login was refused.*Invalid username or password"):
        look(f"{HOST}:{refusing_broker.server_address[1]}", user="etl", password="wröng pass")
    assert refusing_broker.logins[0] == ("etl", "wröng pass")


def test_tls_never_falls_back_to_plain_text(kafka):
    with pytest.raises(ProbeError):
        look(kafka.servers, seconds=0.5, tls="True")


def test_a_missing_certificate_is_named(kafka):
    with pytest.raises(ProbeError, match=r"ssl\.ca\.location"):
        look(kafka.servers, ca_file="missing.pem")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("refusing_tls_broker", "gives_ca", "is_trusted"),
    [(HOST, True, True), (HOST, False, False), ("127.0.0.2", True, False)],
    indirect=["refusing_tls_broker"],
)
def test_the_password_goes_only_to_a_verified_broker(refusing_tls_broker, tmp_path, gives_ca, is_trusted):
    trust = {"ca_file": str(tmp_path / "broker.pem")} if gives_ca else {"tls": "True"}
    with pytest.raises(ProbeError, match="login was refused" if is_trusted else "certificate verify failed"):
        look(f"{HOST}:{refusing_tls_broker.server_address[1]}", user="etl", password="secret", **trust)
    assert bool(refusing_tls_broker.logins) == is_trusted
