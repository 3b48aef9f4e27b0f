"""Defines the keys under `dbt` in a workflow file."""

from typing import Any

from pydantic import Field

from dawnline.core.interfaces.keys.section import Section
from dawnline.core.interfaces.keys.values import Many, Word


class DbtSection(Section):
    """Names a dbt project. Each of its seeds, snapshots and models becomes a node."""

    project: Word = Field(description="The folder that has dbt_project.yml.")
    executable: Word = Field("dbt", description="The dbt program. Default: dbt, on the PATH.")
    profiles_dir: Word | None = Field(
        None, description="The folder that has profiles.yml. Default: the dbt project, or else ~/.dbt."
    )
    target: Word | None = Field(None, description="The profile's target. Default: the profile's own default.")
    select: Many[Word] = Field(default_factory=list, description="What becomes a node, in dbt's syntax.")
    exclude: Many[Word] = Field(default_factory=list, description="What is left out, in dbt's syntax.")
    vars: dict[str, Any] = Field(
        default_factory=dict, description="dbt's vars, which may hold expressions like ${yyyy-mm-dd}."
    )
    prefix: str = Field("", description="Text that is put before the name of each node.")
