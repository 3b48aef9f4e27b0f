"""Runs dbt's `build` task for the resources of one node. This runs in a fork of the warm dbt process."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

import networkx
from dbt import selected_resources
from dbt.artifacts.schemas.results import RunStatus, TestStatus, TimingInfo
from dbt.artifacts.schemas.run import RunResult
from dbt.artifacts.schemas.run.v5.run import process_run_result
from dbt.graph import Graph, GraphQueue
from dbt.node_types import RunHookType
from dbt.task.build import BuildTask

from dawnline.core.tasks.dbt.definition import START_HOOKS
from dawnline.core.tasks.dbt.running.results import Result, members_built, results_of_cycle
from dawnline.core.tasks.dbt.running.warm_dbt import WarmDbt
from dawnline.core.tasks.dbt.running.work import DbtWork


def build(dbt: WarmDbt, work: DbtWork) -> list[Result]:
    """Do the work, and return dbt's results as run_results.json would have them."""
    task = _NodeBuild(dbt, [*work.resources, *work.compiled_only], work.batches_until)
    if work.hooks:
        task.run_hooks(work)
    else:
        task.run()
    return [process_run_result(result).to_dict() for result in task.node_results]


class _NodeBuild(BuildTask):  # type: ignore[misc]
    """Takes its resources by their ids, because linking and searching dbt's whole graph is slow."""

    def __init__(self, dbt: WarmDbt, unique_ids: Collection[str], batches_until: int | None) -> None:
        super().__init__(dbt.flags, dbt.config, dbt.manifest)
        self._adapter = dbt.adapter
        self._batches_until = batches_until
        tables = {**dbt.manifest.nodes, **getattr(dbt.manifest, "functions", {})}
        self._nodes = {key: tables[key] for key in unique_ids if key in tables}
        self._unit_tests = {key for key in unique_ids if key in dbt.manifest.unit_tests}

    def compile_manifest(self) -> None:
        graph: networkx.DiGraph[str] = networkx.DiGraph()
        graph.add_nodes_from(self._nodes)
        for key, node in self._nodes.items():
            graph.add_edges_from((parent, key) for parent in node.depends_on_nodes if parent in self._nodes)
        graph.add_nodes_from(self._unit_tests)
        self.graph = Graph(graph)

    def get_graph_queue(self) -> Any:
        self.selected_unit_tests = self._unit_tests
        self.build_model_to_unit_test_map(self._unit_tests)
        selected_resources.set_selected_resources(set(self._nodes))
        return GraphQueue(self.graph.graph.subgraph(self._nodes).copy(), self.manifest, set(self._nodes))

    def get_runner(self, node: Any) -> Any:
        """Let a microbatch model of an earlier day build the batches that dbt would have built then."""
        runner = super().get_runner(node)
        if (until := self._batches_until) and hasattr(runner, "get_microbatch_builder"):
            make_builder = runner.get_microbatch_builder

            def builder_for_that_day(model: Any) -> Any:
                builder = make_builder(model)
                if builder.is_incremental:  # A first build must go on until today, or it would leave a gap.
                    builder.default_end_time = datetime.fromtimestamp(until, UTC)
                return builder

            runner.get_microbatch_builder = builder_for_that_day
        return runner

    def create_schemas(self, adapter: Any, required_schemas: Any) -> None:
        try:
            super().create_schemas(adapter, required_schemas)
        except Exception:  # Another node may have created the schema in the same moment.
            with adapter.connection_named("master"):
                super().create_schemas(adapter, required_schemas)

    def safe_run_hooks(self, adapter: Any, hook_type: Any, extra_context: Any) -> Any:
        return RunStatus.Success  # The hooks have nodes of their own.

    def run_hooks(self, work: DbtWork) -> None:
        adapter = self._adapter
        selected_resources.set_selected_resources(set(work.members))
        try:
            if work.hooks == START_HOOKS:
                with adapter.connection_named("master"):  # Creating a schema closes this connection.
                    self.create_schemas(adapter, self.get_model_schemas(adapter, set(work.members)))
            with adapter.connection_named("master"):
                if work.hooks == START_HOOKS:
                    super().safe_run_hooks(adapter, RunHookType.Start, {})
                else:
                    super().safe_run_hooks(adapter, RunHookType.End, self._context_of_end_hooks(work))
        finally:
            adapter.cleanup_connections()
        self.task_end_messages(self.node_results)

    def _context_of_end_hooks(self, work: DbtWork) -> dict[str, Any]:
        nodes = {**self.manifest.nodes, **self.manifest.unit_tests}
        results = [each for each in results_of_cycle(work) if each["unique_id"] in nodes]
        built = [nodes[key] for key in members_built(work, results) if key in self.manifest.nodes]
        built = [node for node in built if node.is_relational]
        database_schemas = list(dict.fromkeys((node.database, node.schema) for node in built))
        not_run = set(work.members).intersection(nodes).difference(each["unique_id"] for each in results)
        skipped = [RunResult.from_node(nodes[key], RunStatus.Skipped, None) for key in sorted(not_run)]
        return {
            "schemas": list(dict.fromkeys(schema for _, schema in database_schemas)),
            "database_schemas": database_schemas,
            "results": [_run_result(each, nodes[each["unique_id"]]) for each in results]
            + ([] if work.has_workers else skipped),
        }


def _run_result(result: Result, node: Any) -> Any:
    statuses = TestStatus if node.resource_type in ("test", "unit_test") else RunStatus
    fields = {key: value for key, value in result.items() if key != "unique_id"}
    timing = [TimingInfo.from_dict(each) for each in result["timing"]]
    return RunResult(**fields | {"node": node, "status": statuses(result["status"]), "timing": timing})
