"""The page's example, added to a copy of the source as the page says."""

import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.docs.manual import CHECKOUT, DOCS, blocks_of, code_in, prose_of
from tests.docs.reader import Reader, steps_of

PAGE = DOCS / "extending.md"
TOKEN = "the-right-token"


class Partner(BaseHTTPRequestHandler):
    def do_HEAD(self):
        is_known = self.headers["Authorization"] == f"Bearer {TOKEN}"
        self.send_response(401 if not is_known else 200 if self.path == "/prices/20250309.csv" else 404)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def port():
    with HTTPServer(("127.0.0.1", 0), Partner) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_port
        server.shutdown()


def extend(package):
    for block in blocks_of("python", "diff", pages=[PAGE]):
        title, _, body = block.text.partition("\n")
        file = package / title.split()[-1]
        file.write_text(body if block.language == "python" else patched(file.read_text(), body))


def patched(text, diff):
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def test_the_example_type_serves_a_check(tmp_path, port):
    source = tmp_path / "source"
    shutil.copytree(CHECKOUT / "core", source / "dawnline/core")
    extend(source / "dawnline")
    path = os.pathsep.join([str(source), str(CHECKOUT / ".dev")])
    reader = Reader(tmp_path, PYTHONPATH=path, WEB_HOST="127.0.0.1", WEB_PORT=str(port), WEB_TOKEN=TOKEN)
    (step,) = steps_of(PAGE)
    reader.follow(*step)

    code, printed = reader.paste("dawnline check prices_arrived --day 2025-03-11 --json")
    assert (code, json.loads(printed)["detail"]) == (1, "not there")
    code, printed = reader.paste("WEB_TOKEN=another dawnline connections --test --json")
    assert (code, json.loads(printed)[0]["detail"]) == (3, "the server answered 401 Unauthorized")


def test_the_files_that_it_names_exist():
    named = [
        word for word in code_in(prose_of(PAGE)) if "/" in word and " " not in word and "TYPE" not in word
    ]
    assert named
    assert [
        path for path in named if not any((CHECKOUT / top / path).exists() for top in (".", "core"))
    ] == []
