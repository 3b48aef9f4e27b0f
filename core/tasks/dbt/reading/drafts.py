"""Turns the steps of a dbt project into node drafts, and adds the nodes that run its hooks."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from dawnline.core.common.expressions import BUILT_INS
from dawnline.core.common.mistakes import Place
from dawnline.core.common.names import closest_name, fold
from dawnline.core.common.plain_text import shortened
from dawnline.core.config.reading.generated import FullTableName, GeneratedRead, GeneratedTask
from dawnline.core.config.reading.node_generator import NodeGenerator
from dawnline.core.config.reading.node_tasks import locked_file
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.task_kind import is_node_key
from dawnline.core.model.definitions import Dependency, Lock
from dawnline.core.tasks.dbt.definition import (
    END_HOOKS,
    FILE_ADAPTERS,
    START_HOOKS,
    TESTS,
    DbtProject,
    DbtTask,
)
from dawnline.core.tasks.dbt.keys import DbtSection
from dawnline.core.tasks.dbt.reading.files import PROJECT_FILE, DbtFiles
from dawnline.core.tasks.dbt.reading.graph import REF, Step, StepGraph
from dawnline.core.tasks.dbt.reading.hook_cycles import HookCycle, cycles_of
from dawnline.core.tasks.dbt.reading.manifest import Manifest, Resource, checksum
from dawnline.core.tasks.dbt.reading.meta import keys_at, meta_keys

_HOOK = "dbt hook"
_CLASH_ADVICE = "rename one of them, or add a `prefix` under `dbt`"
_NOT_IN_NAMES = re.compile(r"[\s@/=:]")
_LONGEST_DESCRIPTION = 200
_ADAPTERS_THAT_DROP_VIEWS = ("postgres", "redshift")  # dbt replaces a table with DROP ... CASCADE.
_MEMORY_DATABASE = "memory"


class DraftMaker:
    """Makes the drafts of one dbt project."""

    def __init__(
        self, generator: NodeGenerator[DbtSection], project: DbtProject, manifest: Manifest, files: DbtFiles
    ) -> None:
        self._generator = generator
        self._workflow = generator.workflow
        self._manifest = manifest
        self._files = files
        self._hooks = {
            kind: [each for each in manifest.resources if each.type == "operation" and kind in each.tags]
            for kind in (START_HOOKS, END_HOOKS)
        }
        self._project = replace(project, has_hooks=any(self._hooks.values()))
        self._graph = StepGraph(manifest.resources, next(iter(files.packages)))
        self._drafts: dict[Step, NodeDraft] = {}

    def drafts(self) -> list[NodeDraft]:
        for step in self._graph.steps:  # Steps that have only tests come last.
            self._drafts[step] = self._draft_step(step)
        for resource in self._manifest.resources:
            for line, cause in resource.mistakes:
                self._generator.report.add(Place(self._files.shown(resource.file), line), cause)
        for exposure, steps in self._graph.exposures():
            for name in dict.fromkeys((exposure, self._name(exposure))) if steps else ():
                self._generator.parts.groups[name] += [self._drafts[step].name for step in steps]
        hooks: list[NodeDraft] = []
        if self._project.has_hooks:
            schedules = {step: draft.section.schedule for step, draft in self._drafts.items()}
            for cycle in cycles_of(schedules, self._workflow.default_section.schedule, self._workflow.name):
                hooks += self._draft_hooks(cycle)
        drafts = [*self._drafts.values(), *hooks]
        self._warn_about_misspelt_entries([draft.name for draft in drafts])
        return [self._with_parameters(draft) for draft in drafts]

    def _name(self, name: str) -> str:
        return self._generator.keys.prefix + _NOT_IN_NAMES.sub("_", name)

    def _place(self, resource: Resource) -> Place:
        return Place(self._files.shown(resource.file), 1)

    def _draft_step(self, step: Step) -> NodeDraft:
        place = self._place(step.resources[0])
        built = step.built
        generated = GeneratedTask(
            self._task(step),
            parents=tuple(Dependency(self._name(each.name), why) for each, why in step.parents.items()),
            reads=tuple(
                GeneratedRead(self._table(each), "dbt source" if each.type == "source" else REF, place)
                for each in step.outside
            ),
            writes=(self._table(built),) if built and built.type != "function" else (),
            locks=self._locks,
            clash_advice=_CLASH_ADVICE,
        )
        if built is None:
            own = keys_at(place, self._shared_schedule(step))
        else:
            description = shortened(" ".join(built.description.split()), _LONGEST_DESCRIPTION)
            described = keys_at(place, {"description": description} if description else {})
            if "max_parallel" not in self._workflow.defaults:  # Two runs of one model would clash.
                described = keys_at(place, {"max_parallel": 1}).merged_over(described)
            own = meta_keys(built, self._files, self._generator.report).merged_over(described)
        return self._workflow.draft_generated((self._name(step.name), step.name), place, generated, own)

    def _task(self, step: Step) -> DbtTask:
        resources = {each.id: each.selector for each in step.resources}
        checksums = {"tests": checksum([test.checksums for test in step.tests])} if step.tests else {}
        for model in step.ephemeral:
            checksums[f"ephemeral model {model.name}"] = checksum([model.text, model.checksums])
        built = step.built
        if built is None:
            unit_tested = {each for test in step.tests if test.type == "unit_test" for each in test.parents}
            models = {model.id: model.selector for model in step.ephemeral if model.id in unit_tested}
            return DbtTask(self._project, TESTS, resources, models, checksums=checksums)
        return DbtTask(
            self._project,
            built.type,
            resources,
            file=self._files.shown(built.file),
            text=built.text,
            materialized=built.materialized,
            is_microbatch=built.is_microbatch,
            dropped_views=self._dropped_views(step),
            table=f"{built.schema}.{built.table}",
            checksums=built.checksums | checksums,
        )

    def _dropped_views(self, step: Step) -> tuple[str, ...]:
        found: dict[Step, None] = {}
        pending = [step] if self._manifest.adapter in _ADAPTERS_THAT_DROP_VIEWS else []
        while pending:
            views = [each for each in self._views_on.get(pending.pop(), ()) if each not in found]
            found |= dict.fromkeys(views)
            pending += views
        return tuple(self._name(each.name) for each in found)

    @cached_property
    def _views_on(self) -> dict[Step, list[Step]]:
        views = defaultdict(list)
        for step in self._graph.steps:
            if step.built and step.built.materialized in ("view", "materialized_view"):
                for parent in step.parents:
                    views[parent].append(step)
        return views

    def _shared_schedule(self, step: Step) -> dict[str, str]:
        """Give a node of tests the schedule of the models around it, if they all have the same one."""
        neighbours = list(step.parents) or [each for each in self._drafts if step in each.parents]
        schedules = {self._drafts[each].section.schedule for each in neighbours}
        return {"schedule": schedules.pop()} if len(schedules) == 1 else {}

    def _table(self, resource: Resource) -> FullTableName:
        database = fold(resource.database or "")
        schema = fold(resource.schema or "")
        is_in_file = self._manifest.adapter in FILE_ADAPTERS
        # A system that has no databases may repeat the schema's name.
        has_database = database and (is_in_file or database != schema)
        return FullTableName(
            database if has_database else None, schema, fold(resource.table or ""), is_in_file
        )

    @cached_property
    def _locks(self) -> tuple[Lock, ...]:
        """Lock the database's file under the names that Dawnline's own connections have for it.

        DuckDB names a database after its file. Two files with one name take turns too, which does no harm.
        """
        if self._manifest.adapter not in FILE_ADAPTERS:
            return ()
        tables = [
            each for each in self._manifest.resources if each.is_built and each.materialized != "external"
        ]
        if in_memory := next((each for each in tables if each.database == _MEMORY_DATABASE), None):
            cause = "is built in memory, where the next node cannot see it; give the profile a `path`"
            self._generator.report.add(self._place(in_memory), f"{in_memory.name!r} {cause}")
        databases = {fold(each.database) for each in self._manifest.resources if each.database}
        context = self._generator.context
        files = {}
        for connection in context.settings.connections.values():
            if file := locked_file(connection, context):
                database = fold(CONNECTORS[connection.type].database_name(connection.settings) or "")
                if database in databases or "${" in file:
                    files[file] = database
        others = [f"{name}.{self._manifest.adapter}" for name in databases.difference(files.values())]
        return tuple(Lock(file) for file in sorted([*files, *others]))

    def _draft_hooks(self, cycle: HookCycle[Step]) -> Iterator[NodeDraft]:
        """Yield the nodes that run the hooks of a cycle, and tie the cycle's own nodes to them."""
        place = Place(self._files.shown(PROJECT_FILE), 1)
        names = {
            kind: f"{self._workflow.name}_{kind.replace('-', '_')}{cycle.suffix}" for kind in self._hooks
        }
        end_hooks = self._name(names[END_HOOKS]) if self._hooks[END_HOOKS] else None
        parents: tuple[Dependency, ...]
        members = set(cycle.members)
        for step in cycle.members:
            draft = _with_task(self._drafts[step], end_hooks=end_hooks, is_daily=cycle.is_daily)
            if self._hooks[START_HOOKS] and members.isdisjoint(step.parents):
                assert draft.generated
                parents = (Dependency(self._name(names[START_HOOKS]), _HOOK), *draft.generated.parents)
                draft = replace(draft, generated=replace(draft.generated, parents=parents))
            self._drafts[step] = draft
        for kind, hooks in self._hooks.items():
            if not hooks:
                continue
            task = DbtTask(
                self._project,
                kind,
                text="\n".join(hook.text for hook in hooks),
                members=tuple(step.built.id for step in cycle.members if step.built),
                end_hooks=end_hooks,
                is_daily=cycle.is_daily,
            )
            keys = {"schedule": cycle.schedule}
            parents = ()
            if kind == END_HOOKS:  # As in dbt, they also run after a failure.
                keys["run_if"] = "all_done"
                parents = tuple(Dependency(self._drafts[step].name, _HOOK) for step in cycle.members)
            generated = GeneratedTask(task, parents, locks=self._locks, clash_advice=_CLASH_ADVICE)
            name = names[kind]
            yield self._workflow.draft_generated(
                (self._name(name), name), place, generated, keys_at(place, keys)
            )

    def _with_parameters(self, draft: NodeDraft) -> NodeDraft:
        variables = self._generator.context.settings.variables
        known = {*BUILT_INS, *variables, *draft.section.params}
        return _with_task(draft, parameters=tuple(name for name in self._manifest.variables if name in known))

    def _warn_about_misspelt_entries(self, names: Iterable[str]) -> None:
        """Warn about an entry that was meant for a model. It would silently become a virtual node."""
        entries = self._workflow.entries
        for name, keys in entries.items():
            if not keys or isinstance(keys, str) or "after" in keys or any(map(is_node_key, keys)):
                continue
            similar = closest_name(name, names)
            hint = f"; did you mean {similar!r}?" if similar else ""
            cause = f"dbt has no selected model {name!r}, so this is a virtual node{hint}"
            self._generator.report.warn(entries.place(name), cause)


def _with_task(draft: NodeDraft, **changes: Any) -> NodeDraft:
    assert draft.generated
    assert isinstance(draft.generated.task, DbtTask)
    return replace(draft, generated=replace(draft.generated, task=replace(draft.generated.task, **changes)))
