"""Kafka: how far a sync job's consumer group has got in a topic.

It reads the group's commits, and the records after them. It never subscribes or commits, so the
group does not notice.
"""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from confluent_kafka import TIMESTAMP_LOG_APPEND_TIME, Consumer, KafkaError, KafkaException, TopicPartition

from dawnline.core.connections.probes import ProbeError, Sight, Target
from dawnline.core.wording import count

# Once the group is known to be behind, the other partitions are read only this far, to describe them.
_RECORDS_FOR_DETAIL = 10_000
_SHOWN_PARTITIONS = 3
_FILES = {
    "ca_file": "ssl.ca.location",
    "cert_file": "ssl.certificate.location",
    "key_file": "ssl.key.location",
}
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


class _Unread(NamedTuple):
    """A partition's first unread record that holds the check back."""

    offset: int
    stamp: float | None


class _Reader:
    """A client, and the time that it has left."""

    def __init__(self, config: Mapping[str, Any], deadline: float) -> None:
        self._deadline = deadline
        self._errors: list[KafkaError] = []
        self._late_records = 0
        self._consumer = Consumer({**config, "error_cb": self._errors.append})

    def close(self) -> None:
        self._consumer.close()

    def metadata(self, topic: str | None) -> Any:
        """The client would retry a refusal until the time is up, so ask in spells and look between them."""
        spell = 1.0
        while True:
            try:
                return self._consumer.list_topics(topic, min(spell, self._left()))
            except KafkaException as error:
                if error.args[0].code() not in (KafkaError._TRANSPORT, KafkaError._TIMED_OUT):
                    raise
            self._consumer.poll(0)
            codes = [each.code() for each in self._errors]
            # A second spell, since a name may have an IPv6 address that refuses and an IPv4 one that answers.
            if KafkaError._AUTHENTICATION in codes or (KafkaError._ALL_BROKERS_DOWN in codes and spell > 1):
                raise ProbeError(self._cause())
            spell *= 2

    def commits(self, topic: str, partitions: list[int]) -> dict[int, int]:
        found = self._consumer.committed([TopicPartition(topic, each) for each in partitions], self._left())
        for each in found:
            if each.error:
                raise KafkaException(each.error)
        return {each.partition: each.offset for each in found if each.offset >= 0}

    def offsets(self, topic: str, partition: int) -> range:
        return range(*self._consumer.get_watermark_offsets(TopicPartition(topic, partition), self._left()))

    def find_unread(self, topic: str, spans: Mapping[int, range], before: float) -> dict[int, _Unread]:
        """Find each partition's first early record. Call it once for a reader: it leaves partitions paused.

        Producers may stamp records out of order, so a late record does not speak for those after it.
        A span may hold no record at all: transaction markers have offsets too, and are never delivered.
        """
        pending = {partition for partition, span in spans.items() if span}
        found: dict[int, _Unread] = {}
        self._consumer.assign([TopicPartition(topic, each, spans[each].start) for each in pending])
        while pending:
            record = self._consumer.poll(self._left())
            if record is None:
                continue
            error, partition, offset = record.error(), record.partition(), record.offset()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if partition is None or offset is None or partition not in pending:
                continue
            if not error and offset in spans[partition]:
                kind, milliseconds = record.timestamp()
                has_read_enough = found and offset - spans[partition].start >= _RECORDS_FOR_DETAIL
                if milliseconds / 1000 < before:
                    found[partition] = _Unread(offset, milliseconds / 1000 if milliseconds >= 0 else None)
                elif kind != TIMESTAMP_LOG_APPEND_TIME and not has_read_enough:
                    self._late_records += 1
                    continue
            pending.remove(partition)
            self._consumer.pause([TopicPartition(topic, partition)])
        return found

    def _left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise ProbeError(self._cause())
        return max(left, 0.01)

    def _cause(self) -> str:
        for error in reversed(self._errors):
            if error.code() == KafkaError._AUTHENTICATION:
                return f"the login was refused: {error.str()}"
        causes = [each.str() for each in self._errors if each.code() != KafkaError._ALL_BROKERS_DOWN]
        if self._errors:
            return f"cannot reach Kafka: {causes[-1] if causes else self._errors[-1].str()}"
        if self._late_records:
            read = count(self._late_records, "unread record")
            return f"timed out after {read}, with more still to examine; raise probe_timeout"
        return "timed out: Kafka did not answer"


class KafkaProber:
    def __init__(self, config: Mapping[str, Any], seconds: float) -> None:
        self._config = config
        self._seconds = seconds

    def look(self, target: Target) -> Sight:
        topic, group = target.topic or "", target.group or ""
        deadline = time.monotonic() + self._seconds
        with self._reader(group, "read_uncommitted", deadline) as reader:
            described = reader.metadata(topic).topics[topic]
            if described.error and described.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return Sight(False, "the topic is not there")
            if described.error:
                raise KafkaException(described.error)
            commits = reader.commits(topic, list(described.partitions))
            spans = {
                each: _after(commits.get(each), reader.offsets(topic, each)) for each in described.partitions
            }
            behind = {each: span for each, span in spans.items() if span}
            unread = {}
            if behind:
                # This reader leaves out aborted records, which the job will never read. Its partitions
                # end at the last stable offset, where the oldest open transaction begins.
                with self._reader(group, "read_committed", deadline) as strict:
                    stable = {each: strict.offsets(topic, each).stop for each in behind}
                    settled = {each: range(span.start, stable[each]) for each, span in behind.items()}
                    unread = strict.find_unread(topic, settled, target.before)
                # The records after that offset may still be committed, so they count.
                unsettled = {
                    each: range(max(stable[each], span.start), span.stop)
                    for each, span in behind.items()
                    if each not in unread
                }
                unread |= reader.find_unread(topic, unsettled, target.before)
        return _sight(unread, len(spans), bool(commits), target.before)

    def test(self) -> str:
        with self._reader("dawnline", "read_uncommitted", time.monotonic() + self._seconds) as reader:
            cluster = reader.metadata(None)
        return f"Kafka, with {count(len(cluster.brokers), 'broker')}"

    def close(self) -> None:
        pass

    @contextmanager
    def _reader(self, group: str, isolation: str, deadline: float) -> Iterator[_Reader]:
        config = {**self._config, "group.id": group, "isolation.level": isolation}
        try:
            with closing(_Reader(config, deadline)) as reader:
                yield reader
        except KafkaException as error:
            raise ProbeError(error.args[0].str()) from error


def _after(commit: int | None, offsets: range) -> range:
    """What is unread. A commit past the end is from an earlier topic of the same name."""
    if commit is None or commit > offsets.stop:
        return offsets
    return range(max(commit, offsets.start), offsets.stop)


def _sight(unread: Mapping[int, _Unread], partitions: int, has_commits: bool, before: float) -> Sight:
    total = count(partitions, "partition")
    note = "" if has_commits else "the group has no commit on this topic; "
    if not unread:
        return Sight(True, f"{note}nothing from before the scheduled time is unread in {total}")
    places = [_place(each, unread[each], before) for each in sorted(unread)[:_SHOWN_PARTITIONS]]
    more = ", …" if len(unread) > _SHOWN_PARTITIONS else ""
    return Sight(False, f"{note}behind in {len(unread)} of {total}: {', '.join(places)}{more}")


def _place(partition: int, record: _Unread, before: float) -> str:
    lag = (
        "no timestamp"
        if record.stamp is None
        else f"{timedelta(seconds=round(before - record.stamp))} behind"
    )
    return f"partition {partition} at offset {record.offset} ({lag})"


def _security(settings: Mapping[str, str], root: Path) -> dict[str, str]:
    config = {
        name: str(root / Path(settings[key]).expanduser()) for key, name in _FILES.items() if key in settings
    }
    has_tls = settings.get("tls", str(bool(config))) == "True"
    if "user" in settings or "sasl_mechanism" in settings:
        protocol = "SASL_SSL" if has_tls else "SASL_PLAINTEXT"
    else:
        protocol = "SSL" if has_tls else "PLAINTEXT"
    given = {
        "security.protocol": settings.get("security_protocol", protocol),
        "sasl.mechanism": settings.get("sasl_mechanism", "PLAIN").upper(),
        "sasl.username": settings.get("user"),
        "sasl.password": settings.get("password", settings.get("sasl_password")),
        "ssl.key.password": settings.get("key_password"),
        "ssl.endpoint.identification.algorithm": "none"
        if settings.get("check_hostname") == "False"
        else None,
    }
    return config | {name: value for name, value in given.items() if value is not None}


def open_prober(settings: Mapping[str, str], root: Path, seconds: float) -> KafkaProber:
    config = {
        "bootstrap.servers": settings.get("bootstrap_servers")
        or f"{settings['host']}:{settings.get('port', 9092)}",
        "client.id": "dawnline",
        "allow.auto.create.topics": False,
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "enable.metrics.push": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "earliest",  # retention may delete records while it looks
        "fetch.wait.max.ms": 10,
        "fetch.queue.backoff.ms": 10,
        "queued.max.messages.kbytes": 8192,
        "logger": _SILENT,
    }
    return KafkaProber(config | _security(settings, root), seconds)
