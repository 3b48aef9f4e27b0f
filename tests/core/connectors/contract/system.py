"""A running database, with the tables that the cases share."""

import io
import json
import os
import threading
from contextlib import chdir, closing, redirect_stdout
from functools import cached_property
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.model.definitions import Connection
from dawnline.core.model.instance import Outcome
from dawnline.core.model.states import State
from dawnline.core.sql.parameters import fill_sql
from dawnline.core.tasks.command import command_for
from dawnline.core.tasks.result_file import ResultFile
from dawnline.core.tasks.sql import process
from dawnline.core.tasks.sql.definition import SqlTask
from tests.core.tasks.attempts import job_of, scratch_of

ODD_TEXT = """O'Neil "x" \\' `id` ${env:HOME} $$ 100% %s ? :a {b} 订单😀; --\\"""
# The columns are id, note, amount, sold and dt.
ORDERS = [
    (1, "a", "10.50", "2026-03-01", "20260228"),
    (2, "b", "-0.25", "2026-02-28", "20260228"),
    (3, "", "9999999999.99", "1999-12-31", "20260228"),
    (4, None, None, None, "20260227"),
    (5, ODD_TEXT, "0.01", "2026-03-01", "20260227"),
    (6, "same", "1.00", "2026-03-01", "20260227"),
    (7, "only here", "2.00", "2026-03-01", "20260227"),
]
ALL_DAYS = "dt <> 'none'"  # Some systems refuse a query that has no condition on the partitions.
CHANGED_ORDERS = [
    (1, "A", *ORDERS[0][2:]),
    (2, "b ", *ORDERS[1][2:]),
    (3, None, *ORDERS[2][2:]),
    (4, "", *ORDERS[3][2:]),
    (5, ODD_TEXT, "0.02", *ORDERS[4][3:]),
    ORDERS[5],
    (8, "only there", *ORDERS[6][2:]),
]


class TaskEnd(NamedTuple):
    code: int
    log: str
    results: dict


class System:
    def __init__(self, type, entry, settings, folder):
        self.type = type
        self.entry = entry
        self.settings = settings
        self.folder = folder
        self.connector = CONNECTORS[type]
        self.dialect = self.connector.dialect

    def keys(self, **changes):
        """Return the connection as dawnline.yaml has it."""
        return {"type": self.type, **self.settings, **changes}

    def connections(self, **changes):
        return {"db": Connection("db", self.type, self.settings | changes)}

    def session(self):
        return closing(self.connector.open_session(self.settings, self.folder))

    def prober(self, seconds=60):
        return closing(self.connector.open_prober(self.settings, self.folder, seconds))

    def run(self, *statements):
        """Return the rows of the last statement."""
        with self.session() as session:
            results = [session.run(statement, keep=1000) for statement in statements]
        return [list(row) for row in results[-1].rows]

    def run_task(self, root, text, *, result=False, values=None, **changes):
        """Run a SQL task in this process, which saves importing the driver again."""
        task = SqlTask("db", text, "load.sql", result=result)
        job = job_of(root, task, values=values, connections=self.connections(**changes))
        scratch = scratch_of(job)
        environment = command_for(job, scratch).environment
        never_stopped = SimpleNamespace(requested=threading.Event())
        with (
            patch.dict(os.environ, environment),
            patch.object(process, "_StopSignal", lambda: never_stopped),
            chdir(root),
            redirect_stdout(io.StringIO()) as log,
        ):
            code = process.main(scratch)
        outcome = ResultFile(scratch).add_to(Outcome(State.SUCCEEDED, 0, code), lambda text: None)
        return TaskEnd(code, log.getvalue(), json.loads(outcome.result or "{}"))

    def string(self, text):
        return "null" if text is None else fill_sql("'${text}'", {"text": text}, self.dialect)

    def create_table(self, table, columns, rows, partition=None):
        self.entry.create_table(self, table, columns, rows, partition)
        return table

    @cached_property
    def orders(self):
        return self._create_orders("orders", ORDERS)

    @cached_property
    def changed_orders(self):
        return self._create_orders("changed_orders", CHANGED_ORDERS)

    @cached_property
    def odd_table(self):
        """Return a table with the entry's odd names, whose one row is (1, 'x')."""
        quote = self.dialect.quote_name
        column = quote(self.entry.odd_column)
        columns = {"id": "bigint", column: self.entry.text_type}
        return self.create_table(quote(self.entry.odd_table), columns, [("1", "'x'")], column)

    def _create_orders(self, table, orders):
        text = self.entry.text_type
        columns = {"id": "bigint", "note": text, "amount": "decimal(12,2)", "sold": "date", "dt": text}
        rows = [
            (
                str(id),
                self.string(note),
                amount or "null",
                self.entry.date(sold) if sold else "null",
                f"'{dt}'",
            )
            for id, note, amount, sold, dt in orders
        ]
        return self.create_table(table, columns, rows, "dt")
