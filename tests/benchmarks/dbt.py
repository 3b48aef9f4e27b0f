"""Whole commands on dbt projects in PostgreSQL, against dbt alone. Each is the mean of two runs."""

import json
import os
import subprocess
import time
from datetime import datetime
from statistics import median

from tests.benchmarks.sql_tasks import timed
from tests.commands import DAWNLINE, PAST
from tests.dbt_projects import PROJECT_FILE, postgres_profile, write_dbt_project
from tests.servers.databases import new_database, postgres_server
from tests.servers.dbt import NO_TRACKING, dbt_program

ROUNDS = int(os.environ.get("ROUNDS", "2"))
SLOTS = 8
TABLES = {"dbt_project.yml": f"{PROJECT_FILE}models: {{analytics: {{+materialized: table}}}}\n"}


def layered_models(count):
    """Return layers of 20 models. Each model reads two of the layer above."""
    models = {}
    for number in range(count):
        above = number - number % 20 - 20
        parents = [f"select id from {{{{ ref('m{above + (number + step) % 20}') }}}}" for step in (0, 7)]
        models[f"models/m{number}.sql"] = " union ".join(parents) if above >= 0 else f"select {number} as id"
    return models


def chain_among_short_models():
    """Return a chain of 8 models of one second each, and 96 independent models of half a second."""
    models = {f"models/short{n}.sql": "select pg_sleep(0.5)::text as slept" for n in range(96)}
    for number in range(8):
        parent = f" from {{{{ ref('step{number - 1}') }}}}" if number else ""
        models[f"models/step{number}.sql"] = f"select pg_sleep(1)::text as slept{parent}"
    return models


class Race:
    """Makes a new project and a new database for each run."""

    def __init__(self, folder, admin):
        self._folder = folder
        self._admin = admin

    def project(self, files, settings=""):
        root = self._folder / os.urandom(4).hex()
        login = new_database(self._admin)
        os.environ["WAREHOUSE_PASSWORD"] = login.password
        os.environ["XDG_CACHE_HOME"] = str(root / "cache")
        keys = {"vars": {"day": "${yyyy-mm-dd}"}}
        profile = postgres_profile(login)
        return write_dbt_project(root, dbt_program(), TABLES | files, profile, keys=keys, settings=settings)

    def dbt(self, root, *arguments):
        """As on each new day, dbt has not parsed the project with these vars."""
        return timed([dbt_program(), *arguments, "--vars", "{day: '2025-03-09'}"], root / "analytics")

    def deployed(self, files, settings=""):
        root = self.project(files, settings)
        timed([*DAWNLINE, "deploy", "--yes"], root)
        return root

    def day(self):
        files = layered_models(200)
        theirs = self.dbt(self.project(files), "build", "--threads", str(SLOTS))
        return theirs, timed([*DAWNLINE, "run", "--day", PAST], self.deployed(files))

    def chain(self):
        """Return the seconds from each command's start to the end of the chain."""
        files = chain_among_short_models()
        root = self.project(files)
        began = time.time()
        self.dbt(root, "build", "--threads", str(SLOTS))
        results = json.loads((root / "analytics/target/run_results.json").read_text())["results"]
        last = next(each for each in results if each["unique_id"].endswith(".step7"))
        theirs = datetime.fromisoformat(last["timing"][-1]["completed_at"]).timestamp() - began
        root = self.deployed(files, "baselines: {report: {nodes: [step7], committed: '06:00', priority: 8}}")
        began = time.time()
        timed([*DAWNLINE, "run", "--day", PAST], root)
        shown = json.loads(subprocess.check_output([*DAWNLINE, "show", f"step7@{PAST}", "--json"], cwd=root))
        return theirs, datetime.fromisoformat(shown["finished"]).timestamp() - began

    def deploys(self):
        """Return the times of a first deploy, of one after an edit, and of one with no change."""
        root = self.project(layered_models(700))
        pairs = []
        for edit in ("", " union select 0", ""):
            if edit:
                model = root / "analytics/models/m0.sql"
                model.write_text(model.read_text() + edit)
            pairs.append((self.dbt(root, "parse"), timed([*DAWNLINE, "deploy", "--yes"], root)))
        return pairs


def report(title, pairs, target):
    theirs, ours = map(median, zip(*pairs, strict=True))
    print(f"{title:60}{theirs:7.1f}s{ours:9.1f}s{ours / theirs:7.2f}x  {target}", flush=True)


def run(folder):
    """PARTS="day chain" in the environment picks some of them."""
    os.environ.update(NO_TRACKING)
    parts = os.environ.get("PARTS", "day chain deploy").split()
    print(f"{'':60}{'dbt':>8}{'dawnline':>10}{'ratio':>8}  target")
    with postgres_server(durable=True) as admin:
        race = Race(folder, admin)
        if "day" in parts:
            report("A day of 200 small models", [race.day() for _ in range(ROUNDS)], "3x")
        if "chain" in parts:
            report("The end of a long chain among short models", [race.chain() for _ in range(ROUNDS)], "<1x")
        if "deploy" in parts:
            rounds = [race.deploys() for _ in range(ROUNDS)]
            for title, *pairs in zip(("first", "after one edit", "with no change"), *rounds, strict=True):
                report(f"A deploy of 700 models against `dbt parse`, {title}", pairs, "about 1x")
