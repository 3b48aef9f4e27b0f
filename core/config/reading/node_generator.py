"""Defines the base class with which a task kind makes nodes from one key of a workflow file."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

from dawnline.core.common.mistakes import Mistakes
from dawnline.core.config.reading.generated import GeneratedParts
from dawnline.core.config.reading.settings_file import ProjectContext
from dawnline.core.config.reading.workflow_file import NodeDraft, Workflow

Keys = TypeVar("Keys")


@dataclass(frozen=True)
class NodeGenerator(ABC, Generic[Keys]):
    """Makes the nodes of one workflow. `keys` is the validated value under the kind's key."""

    keys: Keys
    workflow: Workflow
    context: ProjectContext
    parts: GeneratedParts
    report: Mistakes

    @abstractmethod
    def generate(self) -> list[NodeDraft] | None:
        """Return the nodes, or None if they are not known. Make each with `workflow.draft_generated`."""
