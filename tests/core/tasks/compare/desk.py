"""Tables in each kind of place, and comparisons of them from project files."""

import json
import sqlite3
from contextlib import closing
from itertools import count

import duckdb

from dawnline.core.config.loading import load_project
from dawnline.core.tasks.compare.background_run import compare
from dawnline.core.tasks.compare.differences import Differences
from dawnline.core.tasks.compare.request import CompareWork
from dawnline.core.workspace.file_jobs import job_to_test
from tests.projects import DAY, write_project


class Comparer:
    def __init__(self, root):
        self.root, self.connections, self.node = root, {}, {}
        self.differences = []  # of the last comparison

    def write(self, source, target, **keys):
        node = {"compare": {"source": source, "target": target, **keys}, **self.node}
        settings = f"connections: {json.dumps(self.connections, ensure_ascii=False)}"
        return write_project(self.root, f"copy: {json.dumps(node, ensure_ascii=False)}", settings)

    def __call__(self, source, target, *, watch=lambda progress: None, **keys):
        project = load_project(self.write(source, target, **keys))
        job = job_to_test(self.root, project, "copy", lambda _: DAY)
        file = self.root / "differences"
        report = compare(CompareWork.of(job.node.task, job), self.root, file, watch)
        self.differences = list(Differences(file, report.rows).all_rows()) if report.rows else []
        return report

    def counts(self, source, target, key="id", **rule):
        """Only in the source, only in the target, changed, equal."""
        report = self(source, target, rows={"key": key, **rule} if key else rule)
        assert report.error is None
        rows = report.rows
        assert len(self.differences) == rows.difference
        return rows.only_source, rows.only_target, rows.changed, rows.equal


class Places:
    def __init__(self, compare, fixture):
        self._compare, self._fixture, self._numbers = compare, fixture, count(1)
        self.root = compare.root

    def table(self, place, columns, values="", **more):
        """A side. `values` is SQL in that place's dialect, or rows of Python values."""
        name = f"t{next(self._numbers)}"
        if place in ("parquet", "csv"):
            with duckdb.connect() as connection:
                _fill(connection, name, columns, values, "?")
                connection.execute(f"copy {name} to '{self._compare.root}/{name}.{place}'")
            return {"file": f"{name}.{place}", **more}
        with self.connect(place) as connection:
            _fill(connection.cursor(), name, columns, values, "%s" if place in ("postgres", "mysql") else "?")
        return {"connection": place, "table": name, **more}

    def file(self, text, name=None, encoding="utf-8", **more):
        name = name or f"t{next(self._numbers)}.csv"
        (self._compare.root / name).write_bytes(text.encode(encoding))
        return {"file": name, **more}

    def connect(self, place):
        connections = self._compare.connections
        if place in ("postgres", "mysql"):
            connections[place] = {"type": place, "url": self._fixture(place).url}
            return closing(self._fixture(place).connect())
        connections[place] = {"type": place, "path": f"shop.{place}"}
        file = self._compare.root / f"shop.{place}"
        return closing(
            duckdb.connect(file) if place == "duckdb" else sqlite3.connect(file, isolation_level=None)
        )

    def rows(self, place, sql):
        with self.connect(place) as connection:
            cursor = connection.cursor()
            cursor.execute(sql)
            return list(cursor.fetchall()) if cursor.description else []


def _fill(cursor, name, columns, values, mark):
    cursor.execute(f"create table {name} ({columns})")
    if isinstance(values, str) and values:
        cursor.execute(f"insert into {name} {'' if values.startswith('select') else 'values'} {values}")
    elif values:
        row = f"({', '.join([mark] * len(values[0]))})"
        cursor.execute(
            f"insert into {name} values {', '.join([row] * len(values))}", [v for r in values for v in r]
        )
