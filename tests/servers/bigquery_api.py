"""A loopback stand-in for BigQuery's REST API and for Google's token endpoint. The real client talks to it.

It follows the documented API: a job's id is used once, a job outside US and EU is found only with its
location, results come in pages, and a cancel takes effect later. A query on `endless` runs until then.
"""

import json
import re
import threading
from dataclasses import dataclass, field
from itertools import count
from urllib.parse import parse_qsl

import duckdb
from sqlglot import exp

from tests.servers import bigquery_sql as sql
from tests.servers.bigquery_sql import ApiError

PROJECT = "shop-project"
LOCATION = "europe-west4"
TOKEN = "ya29.Qu1etQuokka"
REFRESH_TOKEN = "1//Re7reshRobin"
ACCOUNT = f"etl@{PROJECT}.iam.gserviceaccount.com"
PAGE_ROWS = 500


@dataclass
class Job:
    resource: dict
    cancelled: threading.Event = field(default_factory=threading.Event)
    result: dict = field(default_factory=dict)
    rows: list = field(default_factory=list)

    @property
    def text(self):
        return self.resource["configuration"]["query"]["query"]

    @property
    def is_running(self):
        return self.resource["status"]["state"] != "DONE"


@dataclass
class SqlSession:
    cursor: object
    variables: set = field(default_factory=set)


class BigQueryStandIn:
    def __init__(self):
        self.endpoint = ""
        self.jobs = {}
        self.sessions = {}
        self.table_options = {}  # (dataset, table): more fields of its resource
        self.intercept = lambda request, answer: answer()  # A test replaces this to cause faults.
        self.database = sql.open_database(PROJECT)
        self.database.execute(
            "create table partitions"
            " (table_name text, partition_id text, total_rows bigint, last_modified_time timestamptz)"
        )
        self._public_key = None
        self._numbers = count(1)
        self._lock = threading.Lock()

    def new_settings(self):
        """Return the keys of a connection to a new, empty dataset."""
        dataset = f"sales_{next(self._numbers)}"
        self.database.execute(f'create schema "{PROJECT}".{dataset}')
        return {"project": PROJECT, "dataset": dataset, "endpoint": self.endpoint, "token": TOKEN}

    def new_key(self):
        """Return the text of a service account's key file. Only the newest key is accepted."""
        from cryptography.hazmat.primitives import serialization
        from cryptography.hazmat.primitives.asymmetric import rsa

        key = rsa.generate_private_key(65537, 2048)
        pem = serialization.Encoding.PEM
        self._public_key = key.public_key().public_bytes(pem, serialization.PublicFormat.PKCS1)
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        account = {"type": "service_account", "project_id": PROJECT, "client_email": ACCOUNT}
        return json.dumps(account | {"private_key": private.decode(), "token_uri": f"{self.endpoint}/token"})

    def running(self):
        return [job for job in list(self.jobs.values()) if job.is_running and "endless" in job.text]

    def close(self):
        for job in self.running():
            job.cancelled.set()

    def reply(self, request):
        status, body = self.intercept(request, lambda: self._answer(request))
        return status, json.dumps(body), ("Content-Type", "application/json")

    def _answer(self, request):
        if request.path == "/token":
            return self._grant_token(dict(parse_qsl(request.body)))
        try:
            if request.headers.get("Authorization") != f"Bearer {TOKEN}":
                raise ApiError(401, "authError", "Request had invalid authentication credentials.")
            return 200, self._route(request)
        except ApiError as refusal:
            return error_reply(refusal.status, **refusal.error)

    def _grant_token(self, form):
        from google.auth import jwt

        try:
            if form.get("refresh_token") != REFRESH_TOKEN:
                jwt.decode(form.get("assertion", ""), self._public_key)
        except ValueError:
            return 400, {"error": "invalid_grant", "error_description": "Invalid JWT Signature."}
        return 200, {"access_token": TOKEN, "expires_in": 3600, "token_type": "Bearer"}

    def _route(self, request):
        match request.method, request.path.split("/")[5:]:
            case "POST", ["jobs"]:
                return self._insert(json.loads(request.body))
            case "GET", ["jobs"]:
                jobs = self.running() if request.query["stateFilter"] == "running" else []
                return {"jobs": [job.resource for job in jobs]}
            case "GET", ["jobs", id]:
                return self._job(id, request).resource
            case "POST", ["jobs", id, "cancel"]:
                job = self._job(id, request)
                job.cancelled.set()
                return {"job": job.resource}
            case "GET", ["queries", id]:
                return self._page(self._job(id, request), request.query)
            case "GET", ["datasets", dataset]:
                reference = {"projectId": PROJECT, "datasetId": dataset}
                return {"datasetReference": reference, "location": LOCATION}
            case "GET", ["datasets", dataset, "tables"]:
                return {"tables": [_table_name(dataset, name) for name in self._tables(dataset)]}
            case "GET", ["datasets", dataset, "tables", name]:
                return self._table(dataset, name)
        raise ApiError(404, "notFound", f"The stand-in has no {request.path}")

    def _job(self, id, request):
        job = self.jobs.get(id)
        if not job or job.resource["jobReference"]["location"] != request.query.get("location", "US"):
            raise ApiError(404, "notFound", f"Not found: Job {PROJECT}:{id}")
        return job

    def _page(self, job, query):
        first = int(query.get("pageToken") or query.get("startIndex", 0))
        end = first + min(int(query.get("maxResults", PAGE_ROWS)), PAGE_ROWS)
        page = {"jobReference": job.resource["jobReference"], "jobComplete": not job.is_running, **job.result}
        if rows := job.rows[first:end]:
            page["rows"] = [sql.row_of(row) for row in rows]
        if end < len(job.rows):
            page["pageToken"] = str(end)
        return page

    def _tables(self, dataset):
        listing = "select table_name, table_type from information_schema.tables where table_schema = ?"
        return dict(self.database.cursor().execute(listing, [dataset]).fetchall())

    def _table(self, dataset, name):
        kind = self._tables(dataset).get(name)
        if not kind:
            raise ApiError(404, "notFound", f"Not found: Table {PROJECT}:{dataset}.{name}")
        cursor = self.database.cursor()
        rows = cursor.sql(f'from "{PROJECT}".{dataset}."{name}"')
        fields = [sql.field_of(*each) for each in zip(rows.columns, rows.types, strict=True)]
        return {
            **_table_name(dataset, name),
            "type": kind.removeprefix("BASE "),
            "schema": {"fields": [each for each in fields if not each["name"].startswith("_PARTITION")]},
            "numRows": "0" if kind == "VIEW" else str(len(rows)),
            **self.table_options.get((dataset, name), {}),
        }

    def _insert(self, resource):
        config = resource["configuration"]
        query = config["query"]
        reference = resource["jobReference"]
        for text in (*config.get("labels", {}), *config.get("labels", {}).values()):
            if not re.fullmatch("[a-z0-9_-]{0,63}", text):
                raise ApiError(400, "invalid", f'Label value "{text}" has invalid characters.')
        reads_table = re.search(r"\b(from|insert|update|table)\b", query["query"])
        reference["location"] = reference.get("location") or (LOCATION if reads_table else "US")
        job = Job(resource | {"status": {"state": "RUNNING"}, "statistics": {"query": {}}})
        if config.get("dryRun"):
            self._run_script(job, SqlSession(self.database.cursor()))
            return job.resource | {"status": {"state": "DONE"}}
        with self._lock:
            id = reference["jobId"]
            if id in self.jobs:
                place = self.jobs[id].resource["jobReference"]["location"]
                raise ApiError(409, "duplicate", f"Already Exists: Job {PROJECT}:{place}.{id}")
            session = self._session_for(job)
            self.jobs[id] = job
        accepted = json.loads(json.dumps(job.resource))
        worker = threading.Thread(target=self._run_job, args=(job, session), daemon=True)
        worker.start()
        return accepted

    def _session_for(self, job):
        query = job.resource["configuration"]["query"]
        id = next((each["value"] for each in query.get("connectionProperties", ())), None)
        if query.get("createSession"):
            id = f"CgwKCm15+{next(self._numbers)}=="
            self.sessions[id] = SqlSession(self.database.cursor())
        if id is None:
            return SqlSession(self.database.cursor())
        job.resource["statistics"]["sessionInfo"] = {"sessionId": id}
        return self.sessions[id]

    def _run_job(self, job, session):
        status = {"state": "DONE"}
        try:
            if ended := re.fullmatch(r"call bq.abort_session\('(.*)'\)", job.text):
                self.sessions.pop(ended[1]).cursor.close()
            elif "endless" in job.text:
                job.cancelled.wait()
                threading.Event().wait(0.2)
                raise ApiError(200, "stopped", "Job execution was cancelled: User requested cancellation")
            else:
                self._run_script(job, session)
        except ApiError as failure:
            status["errorResult"] = failure.error
        except Exception as failure:
            status["errorResult"] = {"reason": "internalError", "message": repr(failure)}
        job.resource["status"] = status

    def _run_script(self, job, session):
        dataset = job.resource["configuration"]["query"].get("defaultDataset", {}).get("datasetId", "main")
        trees = sql.parse(job.text)
        try:
            session.cursor.execute(f"""set search_path = '"{PROJECT}".{dataset},memory.main'""")
            session.cursor.execute("set timezone = 'UTC'")
            for tree in trees:
                self._run_statement(job, session, tree)
        except duckdb.Error as error:
            raise sql.translate_error(error, PROJECT, dataset) from None
        if len(trees) > 1:
            job.resource["statistics"]["query"] = {"statementType": "SCRIPT"}

    def _run_statement(self, job, session, tree):
        statistics = {"statementType": tree.key.upper()}
        job.result = {}
        job.rows = []
        needs_session = isinstance(tree, exp.Transaction | exp.Declare) or tree.find(exp.TemporaryProperty)
        if needs_session and session not in self.sessions.values():
            raise sql.invalid_query("This statement is supported only in scripts or sessions")
        if isinstance(tree, exp.Declare):
            (item,) = tree.expressions
            value = sql.to_duckdb(exp.select(item.args["default"]), session.variables)
            session.cursor.execute(f"set variable {item.this[0].name} = ({value})")
            session.variables.add(item.this[0].name)
        elif isinstance(tree, exp.Query):
            rows = session.cursor.sql(sql.to_duckdb(tree, session.variables))
            schema = {"fields": [sql.field_of(*each) for each in zip(rows.columns, rows.types, strict=True)]}
            job.rows = rows.fetchall()
            job.result = {"schema": schema, "totalRows": str(len(job.rows))}
            statistics = {"statementType": "SELECT", "schema": schema, "totalBytesBilled": "10485760"}
        else:
            changed = session.cursor.execute(sql.to_duckdb(tree, session.variables)).fetchone()
            if isinstance(tree, exp.Insert | exp.Update | exp.Delete | exp.Merge):
                statistics["numDmlAffectedRows"] = str(changed[0])
                job.result = {"numDmlAffectedRows": str(changed[0])}
        job.resource["statistics"]["query"] = statistics


def error_reply(status, reason, message):
    errors = [{"reason": reason, "message": message}]
    return status, {"error": {"code": status, "message": message, "errors": errors}}


def _table_name(dataset, name):
    return {"tableReference": {"projectId": PROJECT, "datasetId": dataset, "tableId": name}}
