"""Defines a dbt task as a deploy stores it. A new field needs a default."""

from dataclasses import dataclass, field
from typing import Literal

from dawnline.core.model.task import Task

START_HOOKS = "on-run-start"
END_HOOKS = "on-run-end"
TESTS = "tests"  # the resource type of a node that has only tests
FILE_ADAPTERS = ("duckdb", "sqlite")  # Their queries run inside dbt, which locks the database file.


@dataclass(frozen=True, slots=True)
class DbtProject:
    """Holds what all the nodes of one workflow share. Paths start at the Dawnline project's folder."""

    folder: str  # It is also the key of the deployed files in `Settings.folders`.
    adapter: str
    executable: str = "dbt"
    profiles_dir: str | None = None
    target: str | None = None
    vars: str = "{}"  # JSON, in which each text is an expression
    inner_folder: str = "."  # where dbt_project.yml is among the deployed files
    has_hooks: bool = False
    secret_variables: tuple[str, ...] = ()  # those that the project reads, and that are named like secrets


@dataclass(frozen=True, slots=True)
class DbtTask(Task):
    """Builds a model, a seed, a snapshot or a function and runs its tests, or runs only tests or hooks."""

    project: DbtProject
    resource_type: str
    # The selector of each resource to build or to test, by its unique id. What is built comes first.
    resources: dict[str, str] = field(default_factory=dict)
    compiled_only: dict[str, str] = field(default_factory=dict)  # ephemeral models that unit tests need
    file: str | None = None
    text: str = ""
    materialized: str | None = None
    is_microbatch: bool = False
    table: str | None = None
    # The nodes whose views the database drops when this table is replaced.
    dropped_views: tuple[str, ...] = field(default=(), compare=False)
    checksums: dict[str, str] = field(default_factory=dict)  # so that a deploy can say what has changed
    parameters: tuple[str, ...] = ()  # those that the dbt project reads with `env_var`
    members: tuple[str, ...] = ()  # for hooks: the unique ids of all that is built in the cycle
    end_hooks: str | None = None  # the node that needs this task's results for `on-run-end`
    is_daily: bool = True  # whether that node has at most one instance a day
    kind: Literal["dbt"] = "dbt"

    @property
    def is_hooks(self) -> bool:
        return self.resource_type in (START_HOOKS, END_HOOKS)
