"""Checks how far a consumer group has read in a Kafka topic.

The check is ready when the group has read every record from before the scheduled time. The prober reads the
group's committed offsets, and the records after them. It never subscribes or commits, so it does not affect
the group.
"""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from confluent_kafka import TIMESTAMP_LOG_APPEND_TIME, Consumer, KafkaError, KafkaException, TopicPartition

from dawnline.core.common.home_folder import expand_home
from dawnline.core.common.wording import count
from dawnline.core.connectors.kafka.connector import KafkaSettings
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget

# After one partition shows that the group is behind, the others matter only for the result's detail.
# So at most this many records are read from each of them.
_RECORDS_FOR_DETAIL = 10_000
_SHOWN_PARTITIONS = 3
_SILENT_LOGGER = logging.Logger(__name__, logging.CRITICAL + 1)


class _UnreadRecord(NamedTuple):
    """Describes a partition's first unread record from before the scheduled time."""

    offset: int
    timestamp: float | None


class _TopicReader:
    """Makes requests with one Kafka client, until a deadline."""

    def __init__(self, config: Mapping[str, Any], deadline: float) -> None:
        self._deadline = deadline
        self._errors: list[KafkaError] = []
        self._newer_records = 0  # how many records were passed over because their timestamp is too new
        self._consumer = Consumer({**config, "error_cb": self._errors.append})

    def close(self) -> None:
        self._consumer.close()

    def metadata(self, topic: str | None) -> Any:
        """Return the metadata of a topic, or of the whole cluster.

        The client would retry a refusal until the deadline. So we make short tries, and read its errors
        between them.
        """
        timeout = 1.0
        while True:
            try:
                return self._consumer.list_topics(topic, min(timeout, self._seconds_left()))
            except KafkaException as error:
                if error.args[0].code() not in (KafkaError._TRANSPORT, KafkaError._TIMED_OUT):
                    raise
            self._consumer.poll(0)
            codes = [each.code() for each in self._errors]
            # Always try twice. A host may refuse on its IPv6 address but answer on its IPv4 address.
            is_first_try = timeout == 1.0
            is_down = KafkaError._ALL_BROKERS_DOWN in codes and not is_first_try
            if is_down or KafkaError._AUTHENTICATION in codes:
                raise ProbeError(self._failure_message())
            timeout *= 2

    def commits(self, topic: str, partitions: list[int]) -> dict[int, int]:
        """Return the group's committed offset for each partition that has one."""
        found = self._consumer.committed(
            [TopicPartition(topic, each) for each in partitions], self._seconds_left()
        )
        for each in found:
            if each.error:
                raise KafkaException(each.error)
        return {each.partition: each.offset for each in found if each.offset >= 0}

    def offsets(self, topic: str, partition: int) -> range:
        """Return the offsets that the partition holds now."""
        start, end = self._consumer.get_watermark_offsets(
            TopicPartition(topic, partition), self._seconds_left()
        )
        return range(start, end)

    def find_unread(self, topic: str, spans: Mapping[int, range], before: float) -> dict[int, _UnreadRecord]:
        """Return each partition's first record whose timestamp is earlier than `before`.

        `spans` gives the offsets to search in each partition.
        Call this only once for a reader, because it leaves partitions paused.
        Producers may write timestamps out of order, so an early record can follow a late one.
        A span may hold no record at all: transaction markers have offsets too, and are never delivered.
        """
        pending = {partition for partition, span in spans.items() if span}
        found: dict[int, _UnreadRecord] = {}
        self._consumer.assign([TopicPartition(topic, each, spans[each].start) for each in pending])
        while pending:
            record = self._consumer.poll(self._seconds_left())
            if record is None:
                continue
            error = record.error()
            partition = record.partition()
            offset = record.offset()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if partition is None or offset is None or partition not in pending:
                continue
            if not error and offset in spans[partition]:
                timestamp_type, milliseconds = record.timestamp()
                has_read_enough = found and offset - spans[partition].start >= _RECORDS_FOR_DETAIL
                if milliseconds / 1000 < before:
                    timestamp = milliseconds / 1000 if milliseconds >= 0 else None
                    found[partition] = _UnreadRecord(offset, timestamp)
                # If the broker writes the timestamps, they are in order, and no older record can follow.
                elif timestamp_type != TIMESTAMP_LOG_APPEND_TIME and not has_read_enough:
                    self._newer_records += 1
                    continue
            pending.remove(partition)
            self._consumer.pause([TopicPartition(topic, partition)])
        return found

    def _seconds_left(self) -> float:
        """Return the time until the deadline. Raise ProbeError if it has passed."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise ProbeError(self._failure_message())
        return max(left, 0.01)

    def _failure_message(self) -> str:
        for error in reversed(self._errors):
            if error.code() == KafkaError._AUTHENTICATION:
                return f"the login was refused: {error.str()}"
        causes = [each.str() for each in self._errors if each.code() != KafkaError._ALL_BROKERS_DOWN]
        if self._errors:
            return f"cannot reach Kafka: {causes[-1] if causes else self._errors[-1].str()}"
        if self._newer_records:
            read = count(self._newer_records, "unread record")
            return f"timed out after {read}, with more still to examine; raise probe_timeout"
        return "timed out: Kafka did not answer"


class KafkaProber:
    """Probes a group's progress in a topic. Each probe has its own clients."""

    def __init__(self, config: Mapping[str, Any], seconds: float) -> None:
        self._config = config
        self._seconds = seconds

    def probe(self, target: ProbeTarget) -> ProbeResult:
        topic = target.topic or ""
        group = target.group or ""
        deadline = time.monotonic() + self._seconds
        with self._reader(group, "read_uncommitted", deadline) as reader:
            topic_metadata = reader.metadata(topic).topics[topic]
            if topic_metadata.error and topic_metadata.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return ProbeResult(False, "the topic is not there")
            if topic_metadata.error:
                raise KafkaException(topic_metadata.error)
            commits = reader.commits(topic, list(topic_metadata.partitions))
            spans = {
                each: _unread_offsets(commits.get(each), reader.offsets(topic, each))
                for each in topic_metadata.partitions
            }
            behind = {each: span for each, span in spans.items() if span}
            unread = {}
            if behind:
                # This reader leaves out aborted records, which the job will never read. Its partitions
                # end at the last stable offset, where the oldest open transaction begins.
                with self._reader(group, "read_committed", deadline) as committed_reader:
                    stable_ends = {each: committed_reader.offsets(topic, each).stop for each in behind}
                    stable_spans = {
                        each: range(span.start, stable_ends[each]) for each, span in behind.items()
                    }
                    unread = committed_reader.find_unread(topic, stable_spans, target.before)
                # The records after the last stable offset may still be committed, so they count as unread.
                open_spans = {
                    each: range(max(stable_ends[each], span.start), span.stop)
                    for each, span in behind.items()
                    if each not in unread
                }
                unread |= reader.find_unread(topic, open_spans, target.before)
        return _result_for_group(unread, len(spans), bool(commits), target.before)

    def test(self) -> str:
        with self._reader("dawnline", "read_uncommitted", time.monotonic() + self._seconds) as reader:
            cluster = reader.metadata(None)
        return f"Kafka, with {count(len(cluster.brokers), 'broker')}"

    def close(self) -> None:
        pass

    @contextmanager
    def _reader(self, group: str, isolation: str, deadline: float) -> Iterator[_TopicReader]:
        config = {**self._config, "group.id": group, "isolation.level": isolation}
        try:
            with closing(_TopicReader(config, deadline)) as reader:
                yield reader
        except KafkaException as error:
            raise ProbeError(error.args[0].str()) from error


def _unread_offsets(commit: int | None, offsets: range) -> range:
    """Return the offsets that the group has not read.

    A commit past the last offset is ignored, because it belongs to a deleted topic of the same name.
    """
    if commit is None or commit > offsets.stop:
        return offsets
    return range(max(commit, offsets.start), offsets.stop)


def _result_for_group(
    unread: Mapping[int, _UnreadRecord], partitions: int, has_commits: bool, before: float
) -> ProbeResult:
    total = count(partitions, "partition")
    note = "" if has_commits else "the group has no commit on this topic; "
    if not unread:
        return ProbeResult(True, f"{note}nothing from before the scheduled time is unread in {total}")
    places = [_describe_lag(each, unread[each], before) for each in sorted(unread)[:_SHOWN_PARTITIONS]]
    more = ", …" if len(unread) > _SHOWN_PARTITIONS else ""
    return ProbeResult(False, f"{note}behind in {len(unread)} of {total}: {', '.join(places)}{more}")


def _describe_lag(partition: int, record: _UnreadRecord, before: float) -> str:
    if record.timestamp is None:
        lag = "no timestamp"
    else:
        lag = f"{timedelta(seconds=round(before - record.timestamp))} behind"
    return f"partition {partition} at offset {record.offset} ({lag})"


def _security_config(settings: KafkaSettings, root: Path) -> dict[str, str]:
    files = {
        "ssl.ca.location": settings.ca_file,
        "ssl.certificate.location": settings.cert_file,
        "ssl.key.location": settings.key_file,
    }
    config = {name: str(root / expand_home(path)) for name, path in files.items() if path is not None}
    has_tls = bool(config) if settings.tls is None else settings.tls
    if settings.security_protocol is not None:
        protocol = settings.security_protocol
    elif settings.user is not None or settings.sasl_mechanism is not None:
        protocol = "SASL_SSL" if has_tls else "SASL_PLAINTEXT"
    else:
        protocol = "SSL" if has_tls else "PLAINTEXT"
    given = {
        "security.protocol": protocol,
        "sasl.mechanism": "PLAIN" if settings.sasl_mechanism is None else settings.sasl_mechanism.upper(),
        "sasl.username": settings.user,
        "sasl.password": settings.password,
        "ssl.key.password": settings.key_password,
        "ssl.endpoint.identification.algorithm": None if settings.check_hostname else "none",
    }
    return config | {name: value for name, value in given.items() if value is not None}


def open_prober(settings: KafkaSettings, root: Path, seconds: float) -> KafkaProber:
    if not (settings.bootstrap_servers or settings.host):
        raise ProbeError("the connection's 'bootstrap_servers' or 'host' is empty")
    config = {
        "bootstrap.servers": settings.bootstrap_servers or f"{settings.host}:{settings.port}",
        "client.id": "dawnline",
        "allow.auto.create.topics": False,
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "enable.metrics.push": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "earliest",  # Retention may delete records during the probe.
        "fetch.wait.max.ms": 10,
        "fetch.queue.backoff.ms": 10,
        "queued.max.messages.kbytes": 8192,
        "logger": _SILENT_LOGGER,
    }
    return KafkaProber(config | _security_config(settings, root), seconds)
