"""Keeps a `dbt build` open at the point where it has parsed the project, and has not yet connected.

This uses classes that dbt does not promise to keep. If one has changed, the warm process ends with an error,
and each node is then built by a dbt command of its own.
"""

import multiprocessing.dummy
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import dbt.mp_context

# dbt's own locks are shared among processes. A fork that was killed while it held one would block the others.
dbt.mp_context._MP_CONTEXT = multiprocessing.dummy

from dbt import tracking
from dbt.adapters import cache
from dbt.adapters.contracts.connection import AdapterResponse
from dbt.adapters.factory import get_adapter
from dbt.artifacts.schemas.results import RunStatus, TimingInfo
from dbt.artifacts.schemas.run.v5.run import RunResult, process_run_result
from dbt.cli import requires
from dbt.cli.main import cli
from dbt.context.providers import generate_runtime_macro_context
from dbt_common.clients.jinja import template_cache
from dbt_common.context import get_invocation_context
from dbt_common.invocation import reset_invocation_id

from dawnline.core.tasks.dbt.call import DbtCall
from dawnline.core.tasks.dbt.profiles import ProfileMask
from dawnline.core.tasks.dbt.running.partial_parse import keep_parse, restore_parse
from dawnline.core.tasks.dbt.running.scratch_folders import scratch_folder

_SET_UP_STEPS = ("preflight", "profile", "project", "catalogs", "runtime_config", "manifest")


class WarmDbt:
    """Holds dbt's flags, config, manifest and adapter."""

    def __init__(self, call: DbtCall, mask: ProfileMask) -> None:
        files = Path(call.files)
        os.chdir(call.folder)
        with scratch_folder(files) as target:
            restore_parse(files, Path(target))
            options = [*call.options(files, Path(target)), "--no-write-json", "--no-fail-fast"]
            options.append("--partial-parse")
            # Without --no-populate-cache, each model would list the tables of every schema.
            options += ["--threads", "1", "--single-threaded", "--no-populate-cache"]
            if call.full_refresh:
                options.append("--full-refresh")
            sys.argv = ["dbt", "build", *options]
            self._context = cli.commands["build"].make_context("build", options)
            _parse_in_child(self._context)
            _set_up(self._context)
            keep_parse(files, Path(target), mask)
        self.flags = self._context.obj["flags"]
        self.config = self._context.obj["runtime_config"]
        self.manifest = self._context.obj["manifest"]
        self.adapter = get_adapter(self.config)
        self.manifest.build_parent_and_child_maps()
        # Each fork lists the tables of its schema. dbt would build a debug event for each, which is slow.
        cache.CacheAction = cache.fire_event = lambda *_, **__: None
        self._compile_macros()
        with suppress(Exception):  # It only saves time.
            self._load_lazy_code()

    def begin_invocation(self, target: str) -> None:
        """In a fork, give dbt what a new command would have: an id, a start time and the environment."""
        reset_invocation_id()
        tracking.active_user.run_started_at = datetime.now(UTC)
        get_invocation_context().env.update(os.environ)
        self.config.target_path = target

    def _load_lazy_code(self) -> None:
        """Use once what dbt imports or generates at its first use, so that no fork has to."""
        from dbt_common.clients.agate_helper import table_from_data_flat

        table_from_data_flat([{"number": 1}], ["number"])
        macro = next(iter(self.manifest.macros.values()))
        generate_runtime_macro_context(macro, self.config, self.manifest, None)
        self.adapter.Relation.create().to_dict()
        AdapterResponse("").to_dict()
        TimingInfo("").to_dict()
        for node in {node.resource_type: node for node in self.manifest.nodes.values()}.values():
            node.to_dict()
            process_run_result(RunResult.from_node(node, RunStatus.Skipped, None)).to_dict()

    def _compile_macros(self) -> None:
        """Compile the macros that nodes are likely to call, so that no fork has to."""
        macros = self.manifest.macros
        nodes = self.manifest.nodes.values()
        materializations = tuple({f"materialization_{node.config.materialized}_" for node in nodes})
        adapter = f"{self.adapter.type()}__"
        pending = [
            key for key, macro in macros.items() if macro.name.startswith((adapter, *materializations))
        ]
        # dbt calls these macros from Python. Each one calls the adapter's own.
        pending += [f"macro.dbt.{macro.name.removeprefix(adapter)}" for macro in map(macros.get, pending)]
        pending += [f"macro.dbt.{name}" for name in ("drop_relation", "rename_relation")]
        pending += _macros_called_by(nodes)
        seen = set()
        while pending:
            key = pending.pop()
            if key in macros and key not in seen:
                seen.add(key)
                with suppress(Exception):  # The node that calls a broken macro reports it.
                    template_cache.get_node_template(macros[key])
                pending += _macros_called_by([macros[key]])


def _macros_called_by(callers: Iterable[Any]) -> list[str]:
    return [key for caller in callers for key in caller.depends_on.macros]


def _parse_in_child(context: Any) -> None:
    """Let a child save its parse for this process to load. dbt's parser starts threads that never end."""
    child = os.fork()
    if child == 0:
        try:
            _set_up(context)
        finally:
            os._exit(0)
    os.waitpid(child, 0)


def _set_up(context: Any) -> None:
    """Do the steps that dbt does before its `build` task. They store their results in the context."""
    steps: Any = lambda _context: None  # noqa: E731
    for name in reversed(_SET_UP_STEPS):
        if hasattr(requires, name):  # dbt has had `catalogs` since 1.10.
            steps = getattr(requires, name)(steps)
    with context.scope(cleanup=False):
        steps(context)
