import signal
import subprocess
import sys
from contextlib import closing
from queue import SimpleQueue

import pytest

from dawnline.core.errors import RefusedError
from dawnline.core.executors.remote import shipment
from dawnline.core.executors.remote.shipment import Shipment, ship
from dawnline.core.store import chunks, lease
from dawnline.core.store.news import Topic, announce
from tests.servers.running import driver

PAUSED_WRITER = """
import sys
from dawnline.core.store import lease, postgres
with postgres.PostgresDatabase.open(sys.argv[1]).write() as connection:
    lease.note(connection, reshaped=7)
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def opened(postgres_state):
    driver("psycopg")
    from dawnline.core.store.postgres import PostgresDatabase

    return lambda url=postgres_state: closing(PostgresDatabase.open(url))


def test_a_writer_that_is_paused_loses_its_turn_and_commits_nothing(opened, postgres_state):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with (
        opened() as database,
        subprocess.Popen([sys.executable, "-c", PAUSED_WRITER, postgres_state], **pipes) as paused,
    ):
        paused.stdout.readline()
        paused.send_signal(signal.SIGSTOP)
        with database.write() as connection:
            lease.note(connection, stamp=1)
        paused.send_signal(signal.SIGCONT)
        assert b"OutageError" in paused.communicate()[1]
        with database.read() as connection:
            assert (lease.read(connection).stamp, lease.read(connection).reshaped) == (1, 0)


def test_news_is_heard_in_its_own_schema_alone(opened, postgres_state):
    heard = SimpleQueue()
    with opened() as ours, opened(f"{postgres_state}_other") as theirs, ours.listening(heard.put):
        assert [heard.get() for _ in Topic] == list(Topic)
        for database, topic in ((theirs, Topic.KILL), (ours, Topic.REPORT)):
            with database.write() as connection:
                announce(connection, topic)
        assert heard.get() is Topic.REPORT


def test_a_schema_of_another_program_is_left_alone(opened, postgres):
    postgres.rows("create schema dawnline", "create table dawnline.orders (id int)")
    with pytest.raises(RefusedError, match=r"another program's tables: name another with \?schema="):
        opened(postgres.url)
    assert postgres.rows("select count(*) from pg_tables where schemaname = 'dawnline'") == [(1,)]


def test_a_log_that_is_emptied_or_too_long_is_copied_with_a_note(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(shipment, "MOST_LOG_BYTES", 20)
    log, sent = tmp_path / "a.log", Shipment(str(tmp_path), "a.log")
    with opened() as database, database.singly() as connection:
        for text in (b"first\n", b"new\n", b"new\n" + b"x" * (3 * chunks.CHUNK_BYTES) + b"last\n"):
            log.write_bytes(text)
            if text.endswith(b"last\n"):
                sent.seal()
            rival = Shipment(sent.folder, sent.file, sent.extent, end=sent.end)
            while ship(connection, [sent]) | ship(connection, [rival]):
                pass
        copy = chunks.read(connection, "a.log", 0)
        assert chunks.tail(connection, "a.log", 6) == b"xlast\n"
    assert copy.startswith(
        b"first\n\ndawnline: the task has emptied its log\nnew\n\ndawnline: 2,097,157 bytes are left"
    )
    assert len(copy) < chunks.CHUNK_BYTES + 1000
