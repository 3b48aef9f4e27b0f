import signal
import subprocess
import sys
from contextlib import closing
from queue import SimpleQueue

import pytest

from dawnline.core.common.errors import RefusedError
from dawnline.core.executors.shared import file_upload
from dawnline.core.executors.shared.file_upload import FileUpload, upload_chunks
from dawnline.core.store import lease, log_chunks
from dawnline.core.store.notifications import NotificationTopic, announce
from tests.servers.running import driver

PAUSED_WRITER = """
import sys
from dawnline.core.store import lease, postgres
with postgres.PostgresDatabase.open(sys.argv[1]).write() as connection:
    lease.set_fields(connection, last_structure_change=7)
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
            lease.set_fields(connection, change_number=1)
        paused.send_signal(signal.SIGCONT)
        assert b"OutageError" in paused.communicate()[1]
        with database.read() as connection:
            assert (lease.read(connection).change_number, lease.read(connection).last_structure_change) == (
                1,
                0,
            )


def test_news_is_heard_in_its_own_schema_alone(opened, postgres_state):
    heard = SimpleQueue()
    with opened() as ours, opened(f"{postgres_state}_other") as theirs, ours.listening(heard.put):
        assert [heard.get() for _ in NotificationTopic] == list(NotificationTopic)
        for database, topic in ((theirs, NotificationTopic.KILL), (ours, NotificationTopic.REPORT)):
            with database.write() as connection:
                announce(connection, topic)
        assert heard.get() is NotificationTopic.REPORT


def test_a_schema_of_another_program_is_left_alone(opened, postgres):
    postgres.rows("create schema dawnline", "create table dawnline.orders (id int)")
    with pytest.raises(RefusedError, match=r"another program's tables: name another with \?schema="):
        opened(postgres.url)
    assert postgres.rows("select count(*) from pg_tables where schemaname = 'dawnline'") == [(1,)]


def test_a_log_that_is_emptied_or_too_long_is_copied_with_a_note(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(file_upload, "MOST_LOG_BYTES", 20)
    log, sent = tmp_path / "a.log", FileUpload(str(tmp_path), "a.log")
    with opened() as database, database.autocommit() as connection:
        for text in (b"first\n", b"new\n", b"new\n" + b"x" * (3 * log_chunks.CHUNK_BYTES) + b"last\n"):
            log.write_bytes(text)
            if text.endswith(b"last\n"):
                sent.mark_complete()
            rival = FileUpload(sent.folder, sent.file, sent.extent, final_size=sent.final_size)
            while upload_chunks(connection, [sent]) | upload_chunks(connection, [rival]):
                pass
        copy = log_chunks.read(connection, "a.log", 0)
        assert log_chunks.tail(connection, "a.log", 6) == b"xlast\n"
    assert copy.startswith(
        b"first\n\ndawnline: the task has emptied its log\nnew\n\ndawnline: 2,097,157 bytes are left"
    )
    assert len(copy) < log_chunks.CHUNK_BYTES + 1000
