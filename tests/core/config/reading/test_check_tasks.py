import pytest

from dawnline.core.common.errors import ProjectError
from dawnline.core.config.loading import load_project
from tests.projects import write_project

SETTINGS = """
    connections:
      db: {type: sqlite, path: w.db}
      store: {type: s3, bucket: b, endpoint: "http://127.0.0.1:9", access_key: a, secret_key: s}
"""


def check_of(tmp_path, keys):
    return load_project(write_project(tmp_path, f"a: {{check: {keys}}}", SETTINGS)).nodes["a"].task


def test_its_keys_are_read(tmp_path):
    task = check_of(
        tmp_path, "{connection: DB, table: t, partition: 'dt=${bizdate}/hh=02', until: 4:00, for: 2h}"
    )
    assert (task.connection, task.partition) == ("db", {"dt": "${bizdate}", "hh": "02"})
    assert (task.every, task.until, task.lasts) == (300, 14400, 7200)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("{every: 1m}", "one 'path', 'table', 'topic' or 'sql'"),
        ("{path: a, sql: b}", "this has path and sql"),
        ("{path: a, every: 0.5s}", "from 1s to 30m"),
        ("{path: a, every: 31m}", "from 1s to 30m"),
        ("{path: a, until: '25:00'}", "not a time of day"),
        ("{path: a, max_checks: 0}", "max_checks"),
        ("{path: a, untill: '04:00'}", "did you mean 'until'"),
        ("{path: '${bizdat}'}", "did you mean 'bizdate'"),
        ("{path: a, connection: dv}", "unknown connection"),
        ("{path: a, connection: db}", "db is sqlite"),
        ("{path: 's3://b/a', connection: store}", "no scheme"),
        ("{path: a, connection: store, folder_object: true}", "ends in /"),
        ("{table: t, connection: db}", "needs a 'partition'"),
        ("{sql: select 1}", "needs a 'connection'"),
        ("{sql: select 1, connection: db, unchanged_for: 1m}", "for files and partitions"),
    ],
)
def test_a_mistake_has_its_line_and_cause(tmp_path, keys, cause):
    with pytest.raises(ProjectError, match=rf"workflows/main.yaml:2: .*{cause}"):
        check_of(tmp_path, keys)
