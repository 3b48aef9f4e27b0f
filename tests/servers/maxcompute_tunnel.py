"""The MaxCompute stand-in with tables: it runs SQL on DuckDB, and has a tunnel for the results."""

import csv
import io
import json
import re
import struct
import threading
from urllib.parse import urlsplit

import duckdb
import pyarrow
import sqlglot
from odps.tunnel.checksum import Checksum
from sqlglot import exp

from tests.servers.maxcompute import MaxCompute, error

_LIMIT = 10_000
_CHUNK_BYTES = 4096
_BATCH_ROWS = 1000
_TYPES = {
    "VARCHAR": "string",
    "BLOB": "binary",
    "INTEGER": "int",
    "HUGEINT": "bigint",
    "TIMESTAMP_MS": "datetime",
    "TIMESTAMP_NS": "timestamp_ntz",
    "TIMESTAMPTZ_NS": "timestamp",
    "TIMESTAMP WITH TIME ZONE": "timestamp",
}
_STAMP = pyarrow.struct([("sec", "int64"), ("nano", "int32")])


class QueriedMaxCompute(MaxCompute):
    def __init__(self):
        super().__init__()
        self.database, self._lock = duckdb.connect(), threading.Lock()
        self._declared, self._results, self._downloads = {}, {}, []
        self.is_protected = False
        self.ranges = []  # that were asked for
        self.cut = lambda start, count: None  # or "bytes" or "rows", of which only half are then sent

    def create(self, name, columns, rows, partition=None, **declared):
        """In DuckDB's words. A TIMESTAMP_MS is a DATETIME, in UTC; `declared` gives other types."""
        self.database.execute(f'create table "{name}" ({columns}); insert into "{name}" {rows}')
        table = self.database.sql(f'from "{name}"')
        kinds = dict(zip(table.columns, map(_type, table.types), strict=True)) | declared
        self.tables[name] = {partition: kinds.pop(partition)} if partition else {}
        self._declared[name] = kinds
        if partition:
            values = table.project(f'"{partition}"::varchar').distinct().fetchall()
            self.partitions |= {((partition, value),): 1 for (value,) in values}

    def __call__(self, request):
        if request.path.endswith("/tunnel"):
            return 200, urlsplit(self.endpoint).netloc
        with self._lock:
            if "downloads" in request.query:
                return self._open(int(request.path.rpartition("job")[2]), request.query)
            if "data" in request.query:
                return self._send(request.query)
            return super().__call__(request)

    def _columns(self, name):
        return self._declared[name]

    def _execute(self, query):
        try:
            tree = sqlglot.parse_one(re.sub(r"json_format\(", "string(", query), read="spark")
            if not isinstance(tree, exp.Query):
                return "Success", ""
            for table in tree.find_all(exp.Table):
                if any(key not in str(tree.args.get("where")) for key in self.tables.get(table.name, ())):
                    return "Failed", f"ODPS-0130071:Table(shop,{table.name}) is full scan with all partitions"
            result = self.database.sql(tree.sql("duckdb"))
            kinds, table = list(map(_type, result.types)), result.to_arrow_table()
            shown = result.project("columns(*)::varchar").limit(_LIMIT).fetchall()
        except sqlglot.ParseError as failure:
            return "Failed", "ODPS-0130161:[{line},{col}] Parse exception".format(**failure.errors[0])
        except (duckdb.Error, sqlglot.errors.SqlglotError) as failure:
            return "Failed", f"ODPS-0130071:[1,1] Semantic analysis exception - {failure}"
        self._results[len(self.jobs)] = kinds, table
        text = io.StringIO()
        csv.writer(text).writerows(
            [result.columns, *([r"\N" if v is None else v for v in row] for row in shown)]
        )
        return "Success", text.getvalue()

    def _open(self, job, query):
        kinds, table = self._results[job]
        if "instance_tunnel_limit_enabled" in query:
            table = table.slice(0, _LIMIT)
        elif self.is_protected:
            return error(403, "NoPermission", "The project is protected.")
        self._downloads.append(pyarrow.table(list(map(_sent, table.columns)), table.column_names))
        columns = [{"name": name, "type": kind} for name, kind in zip(table.column_names, kinds, strict=True)]
        session = {"DownloadID": str(len(self._downloads) - 1), "Status": "normal", "RecordCount": len(table)}
        return 200, json.dumps(session | {"Schema": {"columns": columns, "partitionKeys": []}})

    def _send(self, query):
        start, count = map(int, query["rowrange"].strip("()").split(","))
        self.ranges.append((start, count))
        cut = self.cut(start, count)
        if isinstance(cut, tuple):
            return cut
        rows = self._downloads[int(query["downloadid"])].slice(start, count // 2 if cut == "rows" else count)
        body = _checksummed(
            b"".join(batch.serialize().to_pybytes() for batch in rows.to_batches(_BATCH_ROWS))
        )
        return 200, _Body(body[: len(body) // 2] if cut == "bytes" else body), ("Content-Length", len(body))


class _Body(bytes):
    def encode(self):
        return self


def _type(type):
    if type.id == "list":
        return f"array<{_type(type.child)}>"
    if type.id == "map":
        return f"map<{_type(type.key)},{_type(type.value)}>"
    if type.id == "struct":
        return f"struct<{','.join(f'{name}:{_type(each)}' for name, each in type.children)}>"
    return _TYPES.get(str(type), str(type).lower())


def _sent(column):
    """A sum of BIGINTs wraps round, and a TIMESTAMP is seconds and nanoseconds."""
    if column.type == pyarrow.decimal128(38, 0):
        wrapped = [None if v is None else (int(v) + 2**63) % 2**64 - 2**63 for v in column.to_pylist()]
        return pyarrow.array(wrapped, "int64")
    if not pyarrow.types.is_timestamp(column.type) or column.type.unit == "ms":
        return column
    scale, counts = 1000 if column.type.unit == "us" else 1, column.cast("int64").to_pylist()
    return pyarrow.array([None if n is None else divmod(n * scale, 10**9) for n in counts], _STAMP)


def _checksummed(data):
    """Each whole chunk ends in its own checksum, and the rest in that of all."""
    parts = [struct.pack("!I", _CHUNK_BYTES)]
    for start in range(0, len(data) + 1, _CHUNK_BYTES):
        chunk, checksum = data[start : start + _CHUNK_BYTES], Checksum()
        checksum.update(chunk if len(chunk) == _CHUNK_BYTES else data)
        parts += [chunk, struct.pack("!I", checksum.getvalue())]
    return b"".join(parts)
