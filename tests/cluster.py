"""A project on several machines. Each is a folder with the same files, and a state folder of its own."""

import shutil
from contextlib import closing

from dawnline.core.store.postgres import PostgresDatabase
from tests.commands import Shell, wait_until
from tests.projects import write_project


class Cluster:
    """Tasks meet the test in the folder `${out}`. `desk` is a machine that runs nothing."""

    def __init__(self, folder, database, broker, nodes, settings="", files=None):
        self._folder, self._database, self._machines = folder, database, []
        executor = f"executor: {{type: celery, broker: '{broker}'}}" if broker else ""
        settings = f"database: {database}\n{executor}\nvariables: {{out: '{folder}/out'}}\n{settings}"
        write_project(folder / "files", nodes, settings, files)
        self.out = Shell(folder / "out")
        self.out.root.mkdir()
        self.desk = self.machine()
        assert self.desk("deploy", "--yes").code == 0

    def machine(self):
        root = shutil.copytree(self._folder / "files", self._folder / f"machine{len(self._machines)}")
        self._machines.append(Shell(root))
        return self._machines[-1]

    def worker(self, *options, on=None):
        return self.started(on, "worker started", "worker", *options)

    def serve(self, on=None, says="engine started"):
        return self.started(on, says, "serve")

    def started(self, machine, says, *arguments):
        machine = machine or self.machine()
        process = machine.start(*arguments)
        process.machine = machine
        wait_until(lambda: says in process.output.read_text() or process.poll() is not None)
        assert process.poll() is None, process.output.read_text()
        return process

    def sql(self, statement):
        with closing(PostgresDatabase.open(self._database)) as database, database.autocommit() as connection:
            result = connection.exec_driver_sql(statement)
            return result.all() if result.returns_rows else None

    def close(self):
        for machine in self._machines:
            machine.close()
