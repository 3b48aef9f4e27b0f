"""Serves chDB, the real ClickHouse engine, through a small part of ClickHouse's HTTP interface.

It runs in chDB's own environment. This file imitates logins, sessions, the settings in a URL, query ids and
errors after the status 200. The engine does everything else, including KILL QUERY and KILL MUTATION.
"""

import base64
import json
import os
import re
import ssl
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from chdb import _chdb

PORT = int(sys.argv[1])
# Each user has a password and a profile.
USERS = {
    "etl": ("Corr3ctHorse", {}),
    "reader": ("Corr3ctHorse", {"readonly": "1"}),
    "proxied": ("Corr3ctHorse", {}),  # A proxy drops this user's parameters, and ClickHouse's own headers.
}
SERVER_DEFAULTS = {"mutations_sync": "0", "implicit_select": "0"}  # chDB has other defaults than a server.
NOT_SETTINGS = {
    *("query", "query_id", "database", "default_format", "session_id", "session_check"),
    *("wait_end_of_query", "client_protocol_version"),
}
# chDB chooses its own query ids, so a harmless setting carries the client's id.
ID_SETTING = "query_cache_tag"
ERROR_TAG = "qwertyuiopasdfgh"
LATE_ERRORS = ("394", "395")  # A cancel and throwIf happen while a query runs.

sessions = {}
opening = threading.Lock()


def literal(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def apply(engine, settings):
    if settings:
        engine.query("set " + ", ".join(f"{name} = {literal(value)}" for name, value in settings.items()))


def new_engine():
    with opening:
        engine = _chdb.connect(os.path.abspath("data"))
    apply(engine, SERVER_DEFAULTS)
    return engine


def run_in_session(sql, parameters, settings, output_format):
    """As on a server, the settings and the database in the URL hold only for this statement."""
    name = parameters["session_id"]
    if name not in sessions:
        if parameters.get("session_check") == "1":
            raise RuntimeError(f"Code: 372. DB::Exception: Session {name} not found. (SESSION_NOT_FOUND)")
        sessions[name] = new_engine()
    engine = sessions[name]
    if re.match(r"(?i)\s*(set|use)\b", sql):
        return engine.query(sql, output_format)
    listing = f"select name, value from system.settings where name in {tuple(settings)}"
    earlier = dict(json.loads(engine.query(listing, "JSONCompact").bytes())["data"])
    database = json.loads(engine.query("select currentDatabase()", "JSONCompact").bytes())["data"][0][0]
    apply(engine, settings)
    engine.query(f"use `{parameters.get('database', database)}`")
    try:
        return engine.query(sql, output_format)
    finally:
        apply(engine, earlier)
        engine.query(f"use `{database}`")


def run(sql, parameters, profile, output_format):
    settings = {name: value for name, value in parameters.items() if name not in NOT_SETTINGS}
    if settings and profile.get("readonly") == "1":
        raise RuntimeError("Code: 164. DB::Exception: Cannot modify a setting in readonly mode. (READONLY)")
    settings |= profile | {ID_SETTING: parameters.get("query_id", "")}
    sql = sql.replace("hostName()", f"'server{PORT}'")
    sql = sql.replace("queryID()", literal(settings[ID_SETTING]))
    if re.match(r"kill query|select .* from system\.processes", sql):
        sql = sql.replace("query_id", f"Settings['{ID_SETTING}']")
    if "session_id" in parameters:
        return run_in_session(sql, parameters, settings, output_format)
    engine = new_engine()
    try:
        engine.query(f"use `{parameters.get('database', 'default')}`")
        apply(engine, settings)
        return engine.query(sql, output_format)
    finally:
        with opening:
            engine.close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        parameters = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        sql = parameters.get("query", "") + self.rfile.read(int(self.headers["Content-Length"])).decode()
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        user, _, password = login.partition(":")
        self.is_proxied = user == "proxied"
        if self.is_proxied:
            parameters = {"database": parameters.get("database", "default"), "wait_end_of_query": "1"}
        if user not in USERS or password != USERS[user][0]:
            message = f"Code: 516. DB::Exception: {user}: Authentication failed. (AUTHENTICATION_FAILED)"
            self.answer(403, message.encode(), {"Exception-Code": "516"})
            return
        own_format = re.search(r"(?i)\sformat (\w+)\s*\Z", sql)
        output_format = own_format[1] if own_format else parameters.get("default_format", "TabSeparated")
        try:
            result = run(sql, parameters, USERS[user][1], output_format)
        except Exception as error:
            code = re.search(r"Code: (\d+)|", str(error))[1] or "1001"
            if code in LATE_ERRORS and "wait_end_of_query" not in parameters:
                self.answer_late_error(str(error))
            else:
                self.answer(500, f"{error} (version 26.11)\n".encode(), {"Exception-Code": code})
            return
        headers = {"Summary": json.dumps({"written_rows": str(result.rows_written())})}
        if body := result.bytes():
            headers["Format"] = output_format
        self.answer(200, body, headers)

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Exception-Tag": ERROR_TAG}).items():
            if not self.is_proxied:
                self.send_header(f"X-ClickHouse-{name}", value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if body:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(body), body))
        if not headers.get("Broken"):
            self.wfile.write(b"0\r\n\r\n")

    def answer_late_error(self, message):
        body = (
            f"\r\n__exception__\r\n{ERROR_TAG}\r\n{message}\n{len(message)} {ERROR_TAG}\r\n__exception__\r\n"
        )
        self.answer(200, body.encode(), {"Broken": "1"})
        self.close_connection = True

    def handle(self):
        with suppress(OSError):  # As on a server, a statement continues when its client has gone.
            super().handle()

    def log_message(self, *_):
        pass


def main():
    first_engine = new_engine()  # The engine stops when its last connection is closed.
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    if os.path.exists("server.pem"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("server.pem", "server.key")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    print("ready for connections", flush=True)
    server.serve_forever()
    first_engine.close()


if __name__ == "__main__":
    main()
