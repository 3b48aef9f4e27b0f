"""A night of comparisons. They really compare, and leave their reports as an attempt's process does."""

from dataclasses import replace

import duckdb

from dawnline.core.model.instance import Outcome
from dawnline.core.model.states import State
from dawnline.core.tasks.compare.background_run import compare
from dawnline.core.tasks.compare.report import DIFFERENCES_SUFFIX, REPORT_SUFFIX
from dawnline.core.tasks.compare.request import CompareWork
from dawnline.core.tasks.compare.summary import one_line_summary

SETTINGS = "baselines: {morning: {nodes: [publish], committed: '06:00'}}"
NODES = """
    copy: {shell: ./copy.sh, schedule: "daily 01:00"}
    check_copy:
      schedule: daily 01:00
      after: [copy]
      compare:
        source: {file: source.parquet}
        target: {file: target.parquet}
        row_count: {within: 20%}
        metrics: [{column: amount, of: sum, within: 0.01}]
        rows: {key: [id]}
    publish: {shell: ./publish.sh, schedule: "daily 01:00", after: [check_copy]}
    same:
      schedule: daily 01:00
      compare: {source: {file: source.parquet}, target: {file: source.parquet}, row_count: exact}
    no_file:
      schedule: daily 01:00
      compare: {source: {file: source.parquet}, target: {file: gone.csv}, row_count: exact}
    slow:
      schedule: daily 01:00
      compare: {source: {file: a.csv}, target: {file: b.csv}, row_count: exact}
    later:
      schedule: daily 05:00
      compare: {source: {file: a.csv}, target: {file: b.csv}, row_count: exact}
    """
SOURCE = """from (values
    (1, 10.50, 'a', '上海'), (2, 7.25, null, '北京'), (3, 1.00, '', '=1+1'), (4, 2.00, 'b', '[bold]'),
    (5, 3.00, 'c', '杭州'), (6, -4.00, 'd', '成都'), (7, 5.00, 'e', '西安')) t(id, amount, 备注, city)"""
TARGET = """from (values
    (1, 10.40, 'a', '上海'), (2, 7.25, 'NULL', '北京'), (3, 1.00, null, '=1+1'), (4, 2.00, 'b ', '[/]'),
    (5, 3.00, 'c', '杭州'), (7, 5.00, 'e', '西安'), (8, 9.00, 'f', '广州')) t(id, amount, 备注, city)"""


def write_sides(root, source=SOURCE, target=TARGET):
    with duckdb.connect() as connection:
        for name, query in (("source", source), ("target", target)):
            connection.sql(query).write_parquet(str(root / f"{name}.parquet"))


def finish_comparing(night, name):
    _, job = night.executor.running[night[name].id]
    night.write_log(name, b"")
    log = night.workspace.instances.attempts(night[name].key)[-1].log
    report = compare(CompareWork.of(job.node.task, job), night.root, log.with_suffix(DIFFERENCES_SUFFIX), str)
    error = report.error and report.error.replace(f"{night.root}/", "")
    report = replace(report, error=error)
    log.with_suffix(REPORT_SUFFIX).write_text(report.to_json())
    if report.passed:
        night.finish(name)
        return
    failure = Outcome(State.FAILED, night.clock.now(), 3 if error else 1, reason=one_line_summary(report))
    night.executor.end(night[name].id, failure)
    night.tick()


def copying(night, **sides):
    """At 01:05: check_copy differs, no_file could not compare, same has passed, slow runs and later waits."""
    made = night(NODES, SETTINGS)
    write_sides(made.root, **sides)
    made.go_to("01:00")
    made.finish("copy")
    made.write_log(
        "slow", b"   0.1s  reading both sides\n   5.1s  reading both sides: 2,400,000 source rows\n"
    )
    made.go_to("01:05")
    for name in ("check_copy", "same", "no_file"):
        finish_comparing(made, name)
    return made
