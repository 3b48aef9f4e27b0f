"""Groups dbt's resources into nodes, so that a failure holds back exactly what `dbt build` would skip.

`dbt build` skips a model if a test has failed and *all* that the test reads is upstream of the model.
So a test joins a model's node if it reads only that model and things upstream of it. Any other test, such
as one on a source or on two unrelated models, goes into a node that has only tests.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from dawnline.core.common.names import fold
from dawnline.core.tasks.dbt.reading.manifest import TEST_TYPES, Resource

REF = "dbt ref"
TEST = "dbt test"


@dataclass(eq=False, slots=True)
class Step:
    """Holds the work of one node."""

    name: str
    built: Resource | None
    tests: list[Resource] = field(default_factory=list)
    parents: dict["Step", str] = field(default_factory=dict)  # each with the origin of its edge
    outside: list[Resource] = field(default_factory=list)  # the sources and unselected models that it reads
    ephemeral: list[Resource] = field(default_factory=list)  # the models that dbt pastes into its SQL

    @property
    def resources(self) -> list[Resource]:
        return [self.built, *self.tests] if self.built else self.tests


class StepGraph:
    """Makes the steps of a dbt project."""

    def __init__(self, resources: Iterable[Resource], own_package: str) -> None:
        self._resources = {each.id: each for each in sorted(resources, key=lambda each: each.id)}
        self._own_package = own_package
        self._bits: dict[str, int] = {}  # A set of resources is a number, with one bit for each.
        self._ancestors: dict[str, int] = {}
        self._built_parents: dict[str, dict[str, None]] = {}  # also through what is not built
        self._steps: dict[str, Step] = {}  # by the id of what they build, or by what their tests read
        tables = [each for each in self._resources.values() if each.type not in TEST_TYPES]
        self._name_counts = Counter(fold(each.name) for each in tables if each.is_built)
        for unique_id in TopologicalSorter({each.id: self._parents(each) for each in tables}).static_order():
            self._add_table(self._resources[unique_id])
        for resource in self._resources.values():
            if resource.type in TEST_TYPES and resource.is_selected:
                self._add_test(resource)

    @property
    def steps(self) -> list[Step]:
        return list(self._steps.values())

    def exposures(self) -> Iterator[tuple[str, list[Step]]]:
        """Yield the name of each exposure, with the steps that build what it uses."""
        for resource in self._resources.values():
            if resource.type == "exposure":
                yield resource.name, [self._steps[each] for each in self._built_parents[resource.id]]

    def _parents(self, resource: Resource) -> list[str]:
        return [each for each in resource.parents if each in self._resources and each != resource.id]

    def _add_table(self, resource: Resource) -> None:
        self._bits[resource.id] = 1 << len(self._bits)
        self._ancestors[resource.id] = 0
        for parent in self._parents(resource):
            self._ancestors[resource.id] |= self._bits[parent] | self._ancestors[parent]
        self._built_parents[resource.id] = self._find_built_parents(resource)
        if resource.is_built:
            is_ambiguous = (
                self._name_counts[fold(resource.name)] > 1 and resource.package != self._own_package
            )
            name = f"{resource.package}.{resource.name}" if is_ambiguous else resource.name
            self._add_step(resource.id, Step(name, resource), resource, REF)

    def _find_built_parents(self, resource: Resource) -> dict[str, None]:
        found: dict[str, None] = {}
        for parent in self._parents(resource):
            found |= {parent: None} if self._resources[parent].is_built else self._built_parents[parent]
        return found

    def _add_step(self, key: str, step: Step, reader: Resource, origin: str) -> None:
        self._steps[key] = step
        step.parents = {self._steps[each]: origin for each in self._find_built_parents(reader)}
        pending = self._parents(reader)
        seen = set(pending)
        while pending:
            parent = self._resources[pending.pop(0)]
            if parent.is_ephemeral:
                step.ephemeral.append(parent)
                pending += [each for each in self._parents(parent) if each not in seen]
                seen.update(pending)
            elif not parent.is_built:
                step.outside.append(parent)

    def _add_test(self, test: Resource) -> None:
        read = self._parents(test)
        if test.type == "unit_test" and not all(self._resources[each].is_selected for each in read):
            return  # dbt runs a unit test only together with its model.
        wanted = sum(self._bits[each] for each in read)
        for each in read:
            if self._resources[each].is_built and not wanted & ~(self._bits[each] | self._ancestors[each]):
                self._steps[each].tests.append(test)
                return
        # The tests on one source or one ephemeral model share a node.
        name = f"{self._resources[read[0]].name}_tests" if len(read) == 1 else test.name
        key = f"{name} {sorted(read)}"
        if key not in self._steps:
            is_taken = any(fold(step.name) == fold(name) for step in self._steps.values())
            step = Step(f"{name}_{test.id.rpartition('.')[2]}" if is_taken else name, None)
            self._add_step(key, step, test, TEST)
            if wanted:
                self._hold_back(wanted, step)
        self._steps[key].tests.append(test)

    def _hold_back(self, tested: int, step: Step) -> None:
        """Make the step a parent of the first models that have all the tested resources upstream."""

        def is_downstream(unique_id: str) -> bool:
            return not tested & ~self._ancestors[unique_id]

        for child in self._steps.values():
            built = child.built
            if (
                built
                and is_downstream(built.id)
                and not any(map(is_downstream, self._built_parents[built.id]))
            ):
                child.parents[step] = TEST
