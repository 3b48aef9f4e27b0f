"""Times the whole `dawnline run` of 200 trivial tasks over SSH, as the median of three alternating runs."""

import json
import os
import shutil
import subprocess
from statistics import median

from tests.benchmarks.sql_tasks import timed
from tests.commands import DAWNLINE, PAST
from tests.projects import write_project
from tests.servers.running import HOST
from tests.servers.ssh import ssh_daemon

NODES = int(os.environ.get("NODES", "200"))
ROUNDS = 3


def time_dawnline(root, server):
    """The project is new, so the time includes its first deploy and the login."""
    nodes = {f"t{number}": {"runs_on": "box", "shell": "true"} for number in range(NODES)}
    connection = server.settings | {"known_hosts": "known_hosts"}  # With its own file, it gets a new link.
    write_project(root, json.dumps(nodes), f"connections: {json.dumps({'box': connection})}")
    shutil.copy(server.home / "known_hosts", root)
    return timed([*DAWNLINE, "run", "--day", PAST], root, env=os.environ | {"HOME": str(root)})


def time_without_ssh(root):
    """The same tasks on this machine show how much of the time is not caused by SSH."""
    write_project(root, json.dumps({f"t{number}": {"shell": "true"} for number in range(NODES)}))
    return timed([*DAWNLINE, "run", "--day", PAST], root, env=os.environ | {"HOME": str(root)})


def time_make(root, server):
    """The shared link is open before the time starts."""
    ssh = f"ssh -F none -S {server.home}/link -p {server.port} etl@{HOST}"
    login = f"-i {server.home}/id -o UserKnownHostsFile={server.home}/known_hosts -o BatchMode=yes"
    names = [f"t{number}" for number in range(NODES)]
    root.mkdir()
    (root / "Makefile").write_text(f"all: {' '.join(names)}\nt%:\n\t@{ssh} -n true\n")
    alone = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    subprocess.run(f"{ssh} {login} -M -N -f".split(), check=True)
    try:
        return timed(["make", "-s", "-j8"], root, env=alone)
    finally:
        subprocess.run(f"{ssh} -q -O exit".split(), check=True)


def run(folder):
    print(f"{'login shell':14}{'make -j8':>9}{'dawnline':>10}{'ratio':>8}{'target':>8}")
    for name in ("bash", "sh"):
        with ssh_daemon(login_shell=shutil.which(name)) as server:
            pairs = [
                (time_make(folder / f"make-{name}{n}", server), time_dawnline(folder / f"{name}{n}", server))
                for n in range(ROUNDS)
            ]
        theirs, ours = map(median, zip(*pairs, strict=True))
        print(f"{name:14}{theirs:8.2f}s{ours:9.2f}s{ours / theirs:7.2f}x{2:7}x", flush=True)
    local = median(time_without_ssh(folder / f"local{n}") for n in range(ROUNDS))
    print(f"The same tasks without runs_on: {local:.2f}s")
