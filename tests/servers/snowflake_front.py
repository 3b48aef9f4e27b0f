"""Serves fakesnow behind a front that adds what it lacks. This runs in fakesnow's own environment.

fakesnow runs the SQL, on DuckDB. The front speaks the rest of the protocol, as the driver's source shows it:
logins that can be refused, asynchronous queries with statuses, cancelling, and results in chunks.
It also gives errors Snowflake's wording, and makes quoted table names case-sensitive.

A comment in a statement asks for a fault: see `submit` and `status`. `GET /front` shows what has happened.
"""

import asyncio
import base64
import gzip
import itertools
import json
import re
import sys
import uuid
from dataclasses import dataclass, field
from importlib import import_module

import jwt
import pyarrow
import sqlglot
import uvicorn
from fakesnow import arrow, cursor, transforms
from fakesnow.variables import Variables
from sqlglot import exp
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

server = import_module("fakesnow.server")  # The package has a function of the same name.

PORT, TLS_PORT, PLAIN_PORT, PASSWORD, TOKEN = sys.argv[1:]
CHUNK_ROWS = 100
ABORTING_SECONDS = 0.3
UNFINISHED = ("RUNNING", "ABORTING")
TYPE = exp.DataType.Type


@dataclass
class Query:
    session: int
    text: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    status: str = "RUNNING"
    polls: int = 0
    reply: dict | None = None
    cancelled: asyncio.Event = field(default_factory=asyncio.Event)


session_ids = itertools.count(10**15)
sessions = {}  # by token
queries = {}  # by id
chunks = []
public_keys = []
requests = []
tasks = []  # asyncio itself keeps only weak references to them.


def correct_fakesnow():
    """Keep the digits that fakesnow drops, add one collation, and allow any character in strings."""
    narrowed = transforms.integer_precision
    in_microseconds = transforms.timestamp_ntz
    rounded = transforms.to_timestamp

    def keep_38_digits(node):
        is_wide = isinstance(node, exp.DataType) and node.this is TYPE.DECIMAL and node.expressions
        return node if is_wide else narrowed(node)

    def keep_nanoseconds(node):
        if isinstance(node, exp.DataType) and node.sql("snowflake") == "TIMESTAMPNTZ(9)":
            return exp.DataType(this=TYPE.TIMESTAMP_NS)
        return in_microseconds(node)

    def cast_without_rounding(node):
        is_cast = isinstance(node, exp.Cast) and node.to.this is TYPE.TIMESTAMPNTZ
        return node.this if is_cast and isinstance(node.this, exp.Column) else rounded(node)

    def with_collation(node):
        if isinstance(node, exp.CollateColumnConstraint) and node.name == "en-ci":
            return exp.CollateColumnConstraint(this=exp.var("nocase"))
        return node

    transforms.integer_precision = keep_38_digits
    transforms.timestamp_ntz = keep_nanoseconds
    transforms.to_timestamp = cast_without_rounding
    transforms.extract_text_length = with_collation  # The original fails on a name that has a quote.
    Variables.inline_variables = lambda self, sql: sql
    cursor.SQL_CREATED_TABLE.template = "SELECT 'Table successfully created.' as 'status'"
    server.shared_fs.duck_conn.execute("set global autoinstall_known_extensions = false")


def failure(code, message):
    return {"success": False, "code": code, "message": message, "data": {}}


def one_value(value, type="text"):
    column = {"name": "VALUE", "type": type, "length": None, "precision": 18, "scale": 0, "nullable": True}
    rows = [[None if value is None else str(value)]]
    return {"success": True, "data": {"rowtype": [column], "rowset": rows, "total": 1}}


async def body_of(request):
    return json.loads(gzip.decompress(await request.body()))


def is_accepted(login):
    method = login.get("AUTHENTICATOR", "SNOWFLAKE")
    if method != "SNOWFLAKE_JWT":
        return login.get("PASSWORD") == PASSWORD if method == "SNOWFLAKE" else login.get("TOKEN") == TOKEN
    try:
        claims = jwt.decode(login["TOKEN"], public_keys[-1], ["RS256"])
    except (jwt.PyJWTError, IndexError):
        return False
    return claims["sub"] == f"{login['ACCOUNT_NAME']}.{login['LOGIN_NAME']}".upper()


async def log_in(request):
    login = (await body_of(request))["data"]
    if not is_accepted(login):
        return JSONResponse(failure("390100", "Incorrect username or password was specified."))
    reply = json.loads((await server.login_request(request)).body)
    session = {"id": next(session_ids), "login": login, "asked": dict(request.query_params), "open": True}
    sessions[reply["data"]["token"]] = session
    reply["data"] |= {"sessionId": session["id"], "masterToken": "master", "masterValidityInSeconds": 14400}
    reply["data"]["parameters"].append({"name": "CLIENT_TELEMETRY_ENABLED", "value": True})
    return JSONResponse(reply)


async def log_out(request):
    """Leave the session's queries running, so that only a real cancel can pass a test."""
    token = server.to_token(request)
    sessions[token]["open"] = False
    server.to_conn(token).close()
    return await server.session(request)


async def submit(request):
    body = await body_of(request)
    query = Query(sessions[server.to_token(request)]["id"], body["sqlText"])
    queries[query.id] = query
    task = asyncio.create_task(run(query, request))
    tasks.append(task)
    if not body["asyncExec"] or "/* answer at once */" in query.text:
        await task
        return JSONResponse(query.reply)
    if "/* lose the answer */" in query.text:
        return Response(status_code=503)
    if "/* hold the answer */" in query.text:
        await task
    data = {"queryId": query.id, "getResultUrl": f"/queries/{query.id}/result"}
    return JSONResponse({"success": True, "code": "333334", "data": data})


async def run(query, request):
    reply = await answer_here(query, request) or await ask_fakesnow(query, request)
    reply["data"] = (reply["data"] or {}) | {"queryId": query.id}
    query.reply = reply
    query.status = "SUCCESS" if reply["success"] else "FAILED_WITH_ERROR"


async def answer_here(query, request):
    """Return the reply to a statement that fakesnow does not know, or None."""
    if "system$wait(" in query.text:
        await query.cancelled.wait()
        query.status = "ABORTING"
        await asyncio.sleep(ABORTING_SECONDS)
        return failure("000604", "SQL execution canceled")
    if found := re.search(r"system\$(cancel_query|cancel_all_queries|abort_session)\('?([\w-]+)", query.text):
        for other in queries.values():
            if found[2] in (other.id, str(other.session)):
                other.cancelled.set()
        for session in sessions.values():
            if found.groups() == ("abort_session", str(session["id"])):
                session["open"] = False
        return one_value("cancelled")
    if found := re.search(r"query_history_by_session\(session_id => (\d+)\)", query.text):
        statuses = [each.status for each in queries.values() if each.session == int(found[1])]
        return one_value(sum(status in UNFINISHED for status in statuses), "fixed")
    if query.text == "select current_transaction()":
        texts = [each.text for each in queries.values() if each.session == query.session]
        changes = [text for text in texts if re.match("begin|commit|rollback|create", text)]
        return one_value(7 if changes[-1].startswith("begin") else None)
    return missing_table(query.text, server.to_conn(server.to_token(request)))


def missing_table(text, connection):
    """Return Snowflake's error if the statement is `select * from "name"`, and no table has that spelling."""
    if not text.startswith('select * from "'):
        return None
    name = sqlglot.parse_one(text, "snowflake").find(exp.Table).name
    listing = "from information_schema.tables where table_name = ? and table_catalog = ?"
    if server.shared_fs.duck_conn.execute(listing, [name, connection.database]).fetchall():
        return None
    return failure("002003", f"SQL compilation error:\nObject '{name}' does not exist or not authorized.")


async def ask_fakesnow(query, request):
    reply = json.loads((await server.query_request(request)).body)
    if not reply["success"]:
        if place := re.search(r"Line (\d+), Col: (\d+)", reply["message"]):
            message = f"SQL compilation error:\nsyntax error line {place[1]} at position {place[2]}."
            return failure("001003", message)
    elif reply["data"].get("total", 0) > CHUNK_ROWS:
        data = reply["data"]
        table = pyarrow.ipc.open_stream(base64.b64decode(data["rowsetBase64"])).read_all()
        first, *rest = [table.slice(start, CHUNK_ROWS) for start in range(0, len(table), CHUNK_ROWS)]
        data |= {"rowsetBase64": base64.b64encode(arrow.to_ipc(first)).decode(), "chunks": []}
        for part in rest:
            url = f"http://127.0.0.1:{PORT}/chunks/{len(chunks)}?signature={TOKEN}"
            chunks.append(None if "LOST_CHUNKS" in query.text else arrow.to_ipc(part).to_pybytes())
            data["chunks"].append(
                {"url": url, "rowCount": len(part), "uncompressedSize": 1, "compressedSize": 1}
            )
    return reply


async def status(request):
    query = queries[request.path_params["id"]]
    query.polls += 1
    if "/* refuse the status */" in query.text and query.status in UNFINISHED:
        return JSONResponse(failure("390114", "Authentication token has expired."))
    if "/* fail one poll */" in query.text and query.polls == 2:
        return Response(status_code=503)
    listed = [] if query.polls == 1 else [{"status": query.status}]  # A new query has no status yet.
    return JSONResponse({"success": True, "data": {"queries": listed}})


async def result(request):
    return JSONResponse(queries[request.path_params["id"]].reply)


async def chunk(request):
    content = chunks[request.path_params["number"]]
    return Response(content, 200 if content else 404)


async def front(request):
    if request.method == "POST":
        public_keys.append(await request.body())
    listed = [
        {key: getattr(each, key) for key in ("id", "session", "text", "status")} for each in queries.values()
    ]
    return JSONResponse({"sessions": list(sessions.values()), "queries": listed, "requests": requests})


routes = Starlette(
    routes=[
        Route("/session/v1/login-request", log_in, methods=["POST"]),
        Route("/session", log_out, methods=["POST"]),
        Route("/queries/v1/query-request", submit, methods=["POST"]),
        Route("/monitoring/queries/{id}", status),
        Route("/queries/{id}/result", result),
        Route("/chunks/{number:int}", chunk),
        Route("/front", front, methods=["GET", "POST"]),
    ]
)


async def app(scope, receive, send):
    requests.append(scope["path"])
    await routes(scope, receive, send)


async def serve(app, port, **options):
    config = uvicorn.Config(app, "127.0.0.1", int(port), access_log=False, lifespan="off", **options)
    await uvicorn.Server(config).serve()


async def main():
    await asyncio.gather(
        serve(app, PORT),
        serve(app, TLS_PORT, ssl_certfile="server.pem", ssl_keyfile="server.key"),
        serve(server.app, PLAIN_PORT),
    )


correct_fakesnow()
asyncio.run(main())
