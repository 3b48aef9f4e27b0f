"""Runs the graph in tasks.json under Luigi, with 8 workers and its scheduler in the same process."""

import json
import subprocess
import sys
from pathlib import Path

import luigi

TASKS = json.loads(Path("tasks.json").read_text())


class Step(luigi.Task):
    name = luigi.Parameter()

    def requires(self):
        return [Step(parent) for parent in TASKS[self.name][1]]

    def output(self):
        return luigi.LocalTarget(f"{self.name}.done")

    def run(self):
        subprocess.run(TASKS[self.name][0].split(), check=True)
        Path(self.output().path).touch()


sys.exit(not luigi.build([Step("last")], workers=8, local_scheduler=True, log_level="ERROR"))
