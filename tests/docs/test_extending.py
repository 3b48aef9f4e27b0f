"""The page's example package, installed into a temporary folder and used with an unchanged Dawnline."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.docs.manual import CHECKOUT, DOCS, blocks_of, code_in, prose_of
from tests.docs.reader import Reader, steps_of

PAGE = DOCS / "extending.md"
TOKEN = "the-right-token"
PROJECT = "project: shop\nconnections:\n  partner: {type: web, host: 127.0.0.1}\n"


class Partner(BaseHTTPRequestHandler):
    def do_HEAD(self):
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.send_response(401)
        else:
            self.send_response(200 if self.path == "/prices/20250309.csv" else 404)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def port():
    with HTTPServer(("127.0.0.1", 0), Partner) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Write the page's files, and return the folder into which pip has installed them, offline."""
    folder = tmp_path_factory.mktemp("extending")
    for block in blocks_of("python", "toml", pages=[PAGE]):
        title, _, body = block.text.partition("\n")
        file = folder / title.removeprefix("# ")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(body)
    offline = ["--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", "install", *offline, "--target", "site", "./dawnline-web"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "site"


def reader_with(folder, *packages, **variables):
    paths = [*map(str, packages), os.environ.get("PYTHONPATH")]
    return Reader(folder, PYTHONPATH=os.pathsep.join(filter(None, paths)), **variables)


@pytest.mark.slow
def test_the_example_package_serves_a_check(tmp_path, installed, port):
    reader = reader_with(tmp_path, installed, WEB_HOST="127.0.0.1", WEB_PORT=str(port), WEB_TOKEN=TOKEN)
    (step,) = steps_of(PAGE)
    reader.follow(*step)

    code, printed = reader.paste("dawnline validate")
    assert code == 0, printed
    code, printed = reader.paste("dawnline check prices_arrived --day 2025-03-11 --json")
    assert (code, json.loads(printed)["detail"]) == (1, "not there")
    code, printed = reader.paste("WEB_TOKEN=another dawnline connections --test --json")
    assert (code, json.loads(printed)[0]["detail"]) == (3, "the server answered 401 Unauthorized")


@pytest.mark.slow
def test_validate_knows_the_keys_of_the_example(tmp_path, installed):
    reader = reader_with(tmp_path, installed)
    (reader.folder / "dawnline.yaml").write_text(PROJECT.replace("}", ", tokn: abc}"))
    code, printed = reader.paste("dawnline validate")
    assert code != 0
    assert "did you mean 'token'" in printed


@pytest.mark.slow
def test_a_package_that_cannot_be_loaded_is_a_mistake_at_its_connection(tmp_path, installed):
    (tmp_path / "dawnline_web.py").write_text("raise RuntimeError('it is broken')")
    reader = reader_with(tmp_path, tmp_path, installed)
    (reader.folder / "dawnline.yaml").write_text(PROJECT)
    code, printed = reader.paste("dawnline validate")
    assert code != 0
    assert "dawnline.yaml:3" in printed
    assert (
        "cannot load the connection type 'web' from dawnline_web.connector:CONNECTOR: it is broken" in printed
    )
    assert "Traceback" not in printed


def test_the_files_that_it_names_exist():
    named = [word for word in code_in(prose_of(PAGE)) if "/" in word and " " not in word]
    assert named
    tops = (CHECKOUT, CHECKOUT / "core/connectors")
    assert [path for path in named if not any((top / path).exists() for top in tops)] == []
