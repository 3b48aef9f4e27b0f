"""A stand-in for OSS-HDFS, with the replies that JindoSDK's parser takes.

The SDK is a closed library with cloud addresses in it. So it runs only in a process of its own,
beside the stand-in, in a network namespace that has nothing but loopback.
"""

import fcntl
import json
import socket
import struct
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote, unquote
from xml.etree import ElementTree

import pytest

from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.prober import ProbeError, ProbeTarget
from tests.servers.running import HOST, free_port, missing, program

_PAGE = 2


def _status(path, size):
    fields = {
        "fileId": 1, "length": size or 0, "path": quote(path, safe=""), "permission": 0o755, "owner": "etl",
        "ownerGroup": "etl", "mtime": 1_790_000_000_000, "atime": 0, "isDir": str(size is None).lower(),
        "storagePolicy": 0, "fsState": 0, "storageState": 0, "childNum": 0, "blockSize": 1024,
        "deltaGeneration": 0, "replication": 1,
    }  # fmt: skip
    return f"<status>{''.join(f'<{key}>{value}</{key}>' for key, value in fields.items())}</status>"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = ElementTree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
        path, files = unquote(request.findtext("parameters/path")), self.server.files
        if "Credential=right/" not in self.headers["Authorization"]:
            self._reply(403, "<errCode>5001</errCode><errMsg>InvalidAccessKeyId</errMsg>")
        elif request.findtext("user") != "etl":
            self._reply(200, "<errCode>5002</errCode><errMsg>Permission denied</errMsg>")
        elif path not in files:
            self._reply(200, "<errCode>30001</errCode><errMsg>File not found</errMsg>")
        elif request.findtext("requestType") == "getFileInfo":
            self._reply(200, _status(path, files[path]))
        else:
            after = unquote(request.findtext("parameters/marker") or "")
            names = sorted(
                each
                for each in files
                if Path(each).name > after and each != "/" and Path(each).parent == Path(path)
            )
            page = names[:_PAGE]
            statuses = "".join(_status(Path(each).name, files[each]) for each in page)
            self._reply(
                200,
                f"<isTruncated>{str(page != names).lower()}</isTruncated>"
                f"<nextMarker>{quote(max(page, default=''), safe='')}</nextMarker>"
                f"<fileStatuses>{statuses}</fileStatuses>",
            )

    def _reply(self, code, text):
        body = f"<response>{text}</response>".encode()
        self.send_response(code)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _probe(server, files, path=None, is_down=False, **settings):
    """`files` gives each file's size, and None for a folder."""
    server.files = files
    # The SDK speaks OSS-HDFS, not plain OSS, when it finds this text anywhere in the endpoint.
    endpoint = f"http://{HOST}:{free_port() if is_down else server.server_port}/.oss-dls.aliyuncs.com"
    login = {"endpoint": endpoint, "bucket": "lake", "access_key": "right", "secret_key": "x", "user": "etl"}
    try:
        with closing(CONNECTORS["oss_hdfs"].open_prober(login | settings, Path("/"), 10)) as prober:
            return asdict(prober.probe(ProbeTarget(path, watch=True))) if path else prober.test()
    except ProbeError as error:
        return {"error": str(error)}


def _serve_and_probe():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    set_flags, up = 0x8914, 1
    with socket.socket() as control:
        fcntl.ioctl(control, set_flags, struct.pack("16sH22x", b"lo", up))
    server = ThreadingHTTPServer((HOST, 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(json.dumps([_probe(server, **step) for step in json.load(sys.stdin)]))


@pytest.fixture
def oss_hdfs(tmp_path):
    """Call it with a mapping of `_probe`'s arguments for each probe. It gives their outcomes."""
    if not find_spec("pyjindo"):
        missing("pyjindosdk")
    if sys.version_info >= (3, 12):
        pytest.skip("JindoSDK is built for Python 3.11 alone")
    confined = [program("unshare"), "--map-root-user", "--net"]
    if subprocess.run([*confined, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no network namespace, and JindoSDK is not run outside one")

    def probe(*steps, **environment):
        done = subprocess.run(
            [*confined, sys.executable, "-m", __name__],
            input=json.dumps(steps),
            env={"TMPDIR": str(tmp_path), **environment},
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    return probe


if __name__ == "__main__":
    _serve_and_probe()
