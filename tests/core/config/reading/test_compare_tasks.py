import pytest

from dawnline.core.common.errors import ProjectError
from dawnline.core.config.loading import load_project
from dawnline.core.model.definitions import Lock
from tests.projects import write_project

SETTINGS = """
    connections:
      db: {type: duckdb, path: w.duckdb}
      bucket: {type: s3, bucket: b}
"""
SIDES = "source: {connection: db, table: t}, target: {file: a.csv}"


def node_of(tmp_path, keys):
    return load_project(write_project(tmp_path, f"a: {{compare: {{{keys}}}}}", SETTINGS)).nodes["a"]


def test_it_shares_a_duckdb_file_unless_it_stores_there(tmp_path):
    assert node_of(tmp_path, f"{SIDES}, row_count: ").locks == (Lock("w.duckdb", exclusive=False),)
    assert node_of(tmp_path, f"{SIDES}, rows: {{store: {{connection: db}}}}").locks == (Lock("w.duckdb"),)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (SIDES, "at least one of"),
        ("source: {file: a.csv}, row_count: true", "'target' is missing"),
        ("source: {connection: db}, target: {file: a.csv}, row_count: true", "'table' is missing"),
        ("source: {connection: bucket, table: t}, target: {file: a.csv}, rows: {}", "has no tables"),
        ("source: {file: a.xlsx}, target: {file: a.csv}, rows: {}", "give 'format'"),
        ("source: {file: a.parquet, delimiter: x}, target: {file: a.csv}, rows: {}", "is for CSV"),
        ("source: {file: '${bizdat}.csv'}, target: {file: a.csv}, rows: {}", "did you mean 'bizdate'"),
        (f"{SIDES}, row_count: {{within: -1}}", "not a threshold"),
        (f"{SIDES}, rows: ", "rows: expected keys"),
        (f"{SIDES}, rows: {{keys: id}}", "did you mean 'key'"),
        (f"{SIDES}, rows: {{key: id, exclude: ID}}", "cannot be excluded"),
        (f"{SIDES}, rows: {{ignore: [null_vs_zer]}}", "did you mean 'null_vs_zero'"),
        (f"{SIDES}, metrics: [{{column: a}}]", "needs 'of'"),
        (f"{SIDES}, metrics: [{{source_sql: select 1}}]", "needs both"),
    ],
)
def test_a_mistake_is_named_once_with_its_line(tmp_path, keys, cause):
    with pytest.raises(ProjectError) as failure:
        node_of(tmp_path, keys)
    ((line, told),) = [(mistake.line, mistake.cause) for mistake in failure.value.mistakes]
    assert (line, cause in told) == (2, True), told
