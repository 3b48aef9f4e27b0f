"""Tells an attempt's process what to build."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from dawnline.core.tasks.dbt.call import DbtCall
from dawnline.core.tasks.dbt.definition import END_HOOKS, FILE_ADAPTERS, START_HOOKS


@dataclass(frozen=True, slots=True)
class DbtWork:
    """The scratch file holds this, so it has no secret. Most fields are as in `DbtTask`."""

    call: DbtCall
    adapter: str
    resource_type: str
    resources: dict[str, str]
    compiled_only: dict[str, str]
    batches_until: int | None  # for a microbatch model of an earlier day: a moment in its last batch
    members: list[str]
    has_hooks: bool
    cycle_file: str | None  # It collects the cycle's results, if there are `on-run-end` hooks.
    has_workers: bool  # whether other machines may have built some of the members

    @property
    def hooks(self) -> str | None:
        """Which hooks it runs, if that is its work."""
        return self.resource_type if self.resource_type in (START_HOOKS, END_HOOKS) else None

    @property
    def uses_server(self) -> bool:
        return self.adapter not in FILE_ADAPTERS

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> "DbtWork":
        fields = json.loads(path.read_text())
        return cls(**fields | {"call": DbtCall(**fields["call"])})
