"""Defines the keys of a workflow file. Each task kind adds one key to a node."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import Field, ModelWrapValidatorHandler, create_model, field_validator, model_validator

from dawnline.core.common.env_references import ENV_REFERENCE, VARIABLE_NAME, default_of
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import choose, fold
from dawnline.core.common.yaml_tree import YamlBlank
from dawnline.core.interfaces.keys import forms
from dawnline.core.interfaces.keys.section import Section
from dawnline.core.interfaces.keys.values import (
    Count,
    Day,
    Duration,
    Limit,
    LogSize,
    Many,
    Offset,
    Output,
    Setting,
    Slots,
    VariableName,
    Word,
    Zone,
    keyword,
    one_of,
    parsed_by,
    short_for,
)
from dawnline.core.interfaces.task_kind import (
    TASK_KINDS,
    UnavailableKind,
    built_in_kinds,
    is_node_key,
    task_kind,
)
from dawnline.core.model.definitions import Catchup, Match, RerunRule, RetryReason, RunIf

Model = TypeVar("Model", bound=Section)


class AfterSection(Section):
    """Names one parent, and says which of its instances to wait for."""

    node: Word = Field(description="A node or an output.")
    match: Annotated[Match, keyword("value", "all", "nearest")] | None = Field(
        None, description="Wait for all of the parent's instances that day, or for the nearest."
    )
    start: Offset | None = Field(
        None,
        alias="from",
        description="The start of a range, as an offset from this instance's time, like -24h.",
    )
    end: Offset | None = Field(None, alias="to", description="The end of that range, included. Default: 0s.")

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.start is None:
            if self.end is not None:
                raise ValueError("'to' needs 'from'")
        elif self.match:
            raise ValueError("give either 'match' or a range with 'from' and 'to', not both")
        elif self.start > (self.end or 0):
            raise ValueError("'from' is later than 'to'; an offset into the past is negative, like -24h")
        return self


class WhenSection(Section):
    """Says when an instance runs. If the comparison does not hold, the instance is skipped."""

    never_blank = ("value", "is", "is_not")

    value: str = Field(description="An expression, such as ${result:survey:mode}.")
    texts: Many[str] | None = Field(None, alias="is", description="It runs if the value is one of these.")
    other_texts: Many[str] | None = Field(
        None, alias="is_not", description="It runs if the value is none of these."
    )

    @model_validator(mode="wrap")
    @classmethod
    def _check_form(cls, written: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Refuse a blank. It could mean empty text, the word null, or a value that was forgotten."""
        if not isinstance(written, dict):
            raise ValueError('expected a comparison, like {value: "${result:survey:mode}", is: full}')
        for key in cls.never_blank:
            if isinstance(written.get(key), YamlBlank):
                raise ValueError(f'{key!r} needs a value; write "" for empty text, or "null" for that word')
        return validate(written)

    @model_validator(mode="after")
    def _check_one_comparison(self) -> Self:
        if (self.texts is None) == (self.other_texts is None):
            raise ValueError("give either 'is' or 'is_not'")
        if not (self.texts or self.other_texts):
            raise ValueError("the list of texts to compare with is empty")
        return self


class WebhookSection(Section):
    """Lets `serve --listen` accept triggers of the node."""

    token: str = Field(description="The bearer token that callers must send, written as ${env:NAME}.")

    @field_validator("token")
    @classmethod
    def _check_reference(cls, token: str) -> str:
        reference = ENV_REFERENCE.fullmatch(token.strip())
        if not (reference and VARIABLE_NAME.fullmatch(reference[1])):
            raise ValueError("write ${env:NAME}, and keep the token itself in that environment variable")
        if default_of(reference[0]) is not None:
            raise ValueError("a token cannot have a default, because a deploy would store it")
        return token.strip()


def _retry_reason(text: str) -> str:
    if fold(text.strip()) == "lost":
        raise UsageError("a lost attempt is never retried, because it may still be running; remove 'lost'")
    return choose("value", map(str, RetryReason), text)


_RetryReason = Annotated[RetryReason, parsed_by(_retry_reason, forms.keywords(*map(str, RetryReason)))]


def _with_task_keys(base: type[Model], kinds: Iterable[str]) -> type[Model]:
    """Return a subclass of a model that has one more key for each task kind."""
    fields: dict[str, Any] = {}
    for name in kinds:
        kind = TASK_KINDS[name]
        fields[name] = (kind.keys() | None, Field(None, description=kind.description))
    model = create_model("NodeSection", __base__=base, __doc__=base.__doc__, **fields)
    model.never_blank = (*base.never_blank, *fields)
    return model


if TYPE_CHECKING:  # A type checker needs a base class that it can see.
    _BuiltInTaskKeys = Section
    _GeneratorKeys = Section
else:
    _BuiltInTaskKeys = _with_task_keys(Section, built_in_kinds(generate_nodes=False))
    _GeneratorKeys = _with_task_keys(Section, built_in_kinds(generate_nodes=True))


class NodeSection(_BuiltInTaskKeys):
    """Defines one node: what it does, when it runs and what it waits for."""

    schedule: Annotated[Word, forms.SCHEDULE] = Field(
        "daily", description="When it runs: a friendly form such as daily 02:00, or cron. Default: daily."
    )
    timezone: Zone | None = Field(None, description="The zone of its schedule. Default: the project's.")
    calendar: Word | None = Field(
        None, description="A calendar in dawnline.yaml. On other days its instances are skipped."
    )
    valid_from: Day | None = Field(None, description="The first day on which it has instances.")
    valid_until: Day | None = Field(None, description="The last day on which it has instances.")
    catchup: Annotated[Catchup, one_of(Catchup)] = Field(
        Catchup.ALL, description="Which of the instances missed in downtime run. Default: all."
    )
    paused: bool = Field(False, description="true freezes its instances.")
    after: Many[Annotated[AfterSection, short_for("node")]] = Field(
        default_factory=list, description="The nodes or outputs that it waits for."
    )
    previous: Many[Word] = Field(
        default_factory=list, description="Whose previous cycle it waits for: self, children, or nodes."
    )
    run_if: Annotated[RunIf, one_of(RunIf)] = Field(
        RunIf.ALL_SUCCEEDED, description="What its parents must have done. Default: all_succeeded."
    )
    when: WhenSection | None = Field(None, description="A comparison that must hold, or it is skipped.")
    for_each: Many[str] | None = Field(
        None, description="A list, or a result. The task runs once for each value, with $item."
    )
    webhook: WebhookSection | None = Field(
        None, description="Lets callers with a token trigger it over HTTP."
    )
    outputs: Many[Output] = Field(
        default_factory=list, description="Names that other nodes may wait for, by convention project.table."
    )
    params: dict[VariableName, str] = Field(
        default_factory=dict, description="Parameters, which may hold expressions like ${yyyy-mm-dd}."
    )
    env: dict[VariableName, str] = Field(default_factory=dict, description="Environment variables.")
    rerun: Annotated[RerunRule, one_of(RerunRule)] = Field(
        RerunRule.ALWAYS, description="When it may run again. Default: always."
    )
    retries: Count = Field(0, description="Further attempts after a failure. Default: 0.")
    retry_delay: Duration = Field(0, description="The pause before a retry. Default: 0s.")
    retry_on: Many[_RetryReason] = Field(
        default_factory=lambda: [RetryReason.FAILURE],
        description="What is retried: failure, timeout or both. Default: failure.",
    )
    retry_backoff: float = Field(
        1, ge=1, le=1000, description="Each retry waits this many times as long as the last. Default: 1."
    )
    max_retry_delay: Limit | None = Field(None, description="The longest pause before a retry.")
    strict_shell: bool | None = Field(
        None, description="true runs its `shell` with -e -o pipefail. Default: the project's."
    )
    interpreter: Setting | None = Field(
        None, description="The Python that runs its `python`, like .venv/bin/python. Default: Dawnline's own."
    )
    timeout: Limit | None = Field(None, description="An attempt that takes longer is killed, and fails.")
    pool: Word = Field("default", description="The pool whose slots it takes. Default: default.")
    priority: int = Field(1, ge=1, le=8, description="1 (the default) to 8, which is served first.")
    max_parallel: Slots | None = Field(None, description="How many of its instances run at once.")
    uses: Many[Word] = Field(default_factory=list, description="Connections that its task opens itself.")
    runs_on: Word | None = Field(
        None, description="The connection on which its `shell` or `python` runs. Default: this machine."
    )
    expected: Duration | None = Field(
        None, description="How long it is expected to take. This is used until it has a history."
    )
    owner: Word | None = Field(None, description="Who is responsible for it. `owners` can give it channels.")
    description: Word | None = Field(None, description="What it is for.")
    notify: Many[Word] = Field(default_factory=list, description="The channels that are told of its events.")
    max_log: LogSize | None = Field(
        None, description="The size limit of each attempt's log, like 10MB. The start and the end are kept."
    )
    renamed_from: Word | None = Field(
        None, description="The node's earlier name. It keeps that node's state and history."
    )

    @field_validator("retry_on")
    @classmethod
    def _check_retry_on(cls, reasons: list[RetryReason]) -> list[RetryReason]:
        if not reasons:
            raise ValueError("the list is empty; for no retries, write `retries: 0`")
        return [reason for reason in RetryReason if reason in reasons]


class WorkflowFile(_GeneratorKeys):
    """Holds the nodes of one workflow."""

    workflow: Word | None = Field(None, description="The workflow's name. Default: the file's.")
    defaults: NodeSection | None = Field(
        None, description="Keys that every node in this file has, unless it has its own."
    )
    nodes: dict[Annotated[str, forms.NODE_NAME], NodeSection] = Field(
        default_factory=dict, description="The nodes, by name. Each name must be unique in the project."
    )


@cache
def node_section(added_kinds: tuple[str, ...]) -> type[NodeSection]:
    """Return the model of a node that may also use these task kinds from other packages."""
    return _with_task_keys(NodeSection, added_kinds) if added_kinds else NodeSection


def installed_node_section() -> type[NodeSection]:
    """Return the model of a node with every installed task kind. This imports all of them."""
    own_keys = NodeSection.keys()
    added = [name for name in TASK_KINDS.names() if name not in own_keys and is_node_key(name)]
    # A broken package is reported where a node uses it.
    return node_section(tuple(name for name in added if not isinstance(task_kind(name), UnavailableKind)))


def installed_workflow_file() -> type[WorkflowFile]:
    """Return the model of a workflow file with every installed task kind, for the JSON Schema."""
    node: Any = installed_node_section()
    if node is NodeSection:
        return WorkflowFile
    return create_model(
        "WorkflowFile",
        __base__=WorkflowFile,
        __doc__=WorkflowFile.__doc__,
        defaults=(node | None, WorkflowFile.model_fields["defaults"]),
        nodes=(dict[Annotated[str, forms.NODE_NAME], node], WorkflowFile.model_fields["nodes"]),
    )
