"""Declares the tables of the state database. Times are seconds since the Unix epoch.

Any change here needs a migration; a test proves that the migrations give exactly this schema.
"""

from datetime import date

from sqlalchemy import BigInteger, Double, Index, LargeBinary, Table, Text, text
from sqlmodel import Field, SQLModel

UNREPORTED = "worker <> '' AND report IS NULL"  # A worker has claimed the attempt, and not reported its end.
SCHEMA = SQLModel.metadata


class _Row(SQLModel):
    """Declares a table. No row is ever validated, so pydantic need not build a validator."""

    model_config = {"defer_build": True}


class EngineRow(_Row, table=True):
    """The single row that holds the lease. `store.lease.Lease` has plainer names for some columns."""

    __tablename__ = "engine"

    id: int = Field(primary_key=True)
    epoch: int = Field(sa_type=BigInteger)  # It rises with each new holder, so earlier ones cannot commit.
    role: str | None = Field(sa_type=Text)  # None while nobody holds the lease
    host: str | None = Field(sa_type=Text)
    pid: int | None
    birth: str | None = Field(sa_type=Text)  # identifies the process, because a pid may be used again
    heartbeat: float | None = Field(sa_type=Double)  # real time, even if schedules follow another clock
    wanted: float | None = Field(sa_type=Double)  # when a full engine last asked a limited one to yield
    reserved: bool | None  # `serve` had the lease last, or wants it, so no console takes it unasked
    covered: float | None = Field(sa_type=Double)  # when a full engine last ran: downtime starts there
    planned_through: date | None  # the last day whose instances are all stored
    stamp: int = Field(sa_type=BigInteger)  # the change number: it rises whenever anything shown changes
    reshaped: int = Field(sa_type=BigInteger)  # the change number of the last node change or instance removal
    environment: str | None = Field(sa_type=Text)  # whose state this is; None without environments


class VersionRow(_Row, table=True):
    """The definitions of one deploy."""

    __tablename__ = "version"

    number: int = Field(primary_key=True)
    created: float = Field(sa_type=Double)
    author: str = Field(sa_type=Text)
    message: str | None = Field(sa_type=Text)
    git_commit: str | None = Field(sa_type=Text)
    git_modified: bool | None  # the files differed from that commit; None if that is not known
    node_count: int
    settings: str = Field(sa_type=Text)  # JSON
    files: str = Field(sa_type=Text)  # JSON: the size and time of each file that it was read from
    nodes: str = Field(sa_type=Text)  # JSON


class NodeRow(_Row, table=True):
    """Every node that was ever deployed, with its latest definition."""

    __tablename__ = "node"

    number: int = Field(primary_key=True)
    folded: str = Field(sa_type=Text, unique=True)  # the name with its case folded, for comparing
    name: str = Field(sa_type=Text)
    workflow: str = Field(sa_type=Text)
    kind: str = Field(sa_type=Text)
    owner: str | None = Field(sa_type=Text)
    timezone: str = Field(sa_type=Text)
    live: bool
    paused: bool
    since: float = Field(sa_type=Double)  # when it was deployed as a new node
    definition: str = Field(sa_type=Text)  # JSON


class InstanceRow(_Row, table=True):
    """The fields of `model.instance.Instance`, which explains them, and a change number."""

    __tablename__ = "instance"
    __table_args__ = (
        # These two are partial in PostgreSQL too. A query uses the first only if it has `IS_NOT_ITEM`.
        Index("instance_by_node", "node_number", "scheduled", sqlite_where=text("loop IS NULL")),
        Index("instance_by_loop", "loop", "state", sqlite_where=text("loop IS NOT NULL")),
        Index("instance_by_day", "day", "stamp"),
        Index("instance_by_state", "state"),
    )

    key: int = Field(primary_key=True, sa_type=BigInteger, sa_column_kwargs={"autoincrement": False})
    node_number: int
    scheduled: int = Field(sa_type=BigInteger)
    day: date
    due: float = Field(sa_type=Double)
    state: str = Field(sa_type=Text)
    hold: str | None = Field(sa_type=Text)
    dry_run: str | None = Field(sa_type=Text)
    cause: str = Field(sa_type=Text)
    stop: str | None = Field(sa_type=Text)
    attempts: int
    retries_used: int
    started: float | None = Field(sa_type=Double)
    finished: float | None = Field(sa_type=Double)
    exit_code: int | None
    reason: str | None = Field(sa_type=Text)
    values: str | None = Field(sa_type=Text)
    backfill: int | None
    request: int | None
    revision: int
    stamp: int = Field(sa_type=BigInteger)  # the change number of the commit that last wrote it
    items: int | None
    items_to_repeat: str | None = Field(sa_type=Text)
    position: int | None
    loop: int | None = Field(sa_type=BigInteger)
    item: str | None = Field(sa_type=Text)
    given: str | None = Field(sa_type=Text)


class EdgeRow(_Row, table=True):
    """A child instance and a parent that it waits for. The parent need not be stored."""

    __tablename__ = "edge"
    __table_args__ = (Index("edge_by_parent", "parent"), {"sqlite_with_rowid": False})

    child: int = Field(primary_key=True, sa_type=BigInteger)
    parent: int = Field(primary_key=True, sa_type=BigInteger)
    kind: str = Field(sa_type=Text)
    optional: bool  # not waited for while the parent is not stored
    unlinked: bool


class AttemptRow(_Row, table=True):
    """The fields of `model.attempt.Attempt`, and a worker's report."""

    __tablename__ = "attempt"
    __table_args__ = (
        # It is partial in PostgreSQL too, but saying so here would make every command import that dialect.
        Index("attempt_in_hand", "worker", sqlite_where=text(UNREPORTED)),
        {"sqlite_with_rowid": False},
    )

    instance: int = Field(primary_key=True, sa_type=BigInteger)
    number: int = Field(primary_key=True)
    state: str = Field(sa_type=Text)
    cause: str = Field(sa_type=Text)
    request: int | None
    version: int
    started: float = Field(sa_type=Double)
    finished: float | None = Field(sa_type=Double)
    exit_code: int | None
    reason: str | None = Field(sa_type=Text)
    log: str | None = Field(sa_type=Text)  # below the state folder; unique, so it names the attempt too
    executor: str | None = Field(sa_type=Text)  # the type of the executor that runs it
    boot: str | None = Field(sa_type=Text)  # that executor's handle; None if the attempt has no process
    result: str | None = Field(sa_type=Text)  # JSON: what the task returned
    values: str | None = Field(sa_type=Text)  # JSON: the parameter values that it ran with
    # In a shared database only:
    worker: str | None = Field(sa_type=Text)  # who has claimed it; empty if the engine has taken it back
    folder: str | None = Field(sa_type=Text)  # the state folder on that machine
    report: str | None = Field(sa_type=Text)  # JSON: how the worker saw it end


class WorkerRow(_Row, table=True):
    """The fields of `store.workers.WorkerRecord`. `birth` is its `process_identity`."""

    __tablename__ = "worker"

    name: str = Field(primary_key=True, sa_type=Text)
    host: str = Field(sa_type=Text)
    pid: int
    birth: str | None = Field(sa_type=Text)
    folder: str = Field(sa_type=Text)
    pools: str | None = Field(sa_type=Text)  # JSON
    in_engine: bool
    heartbeat: float = Field(sa_type=Double)
    stopped: bool


class ChunkRow(_Row, table=True):
    """A piece of a log or a report, for machines that do not have the file."""

    __tablename__ = "chunk"

    file: str = Field(primary_key=True, sa_type=Text)  # below the state folder
    start: int = Field(primary_key=True, sa_type=BigInteger)  # its offset in the copy
    reached: int = Field(sa_type=BigInteger)  # its end in the original; a long log's copy leaves parts out
    data: bytes = Field(sa_type=LargeBinary)


class DeployedFileRow(_Row, table=True):
    """A file of a folder that a deploy has fixed, or the listing of such a folder."""

    __tablename__ = "deployed_file"

    digest: str = Field(primary_key=True, sa_type=Text)  # the SHA-256 of the content
    content: bytes = Field(sa_type=LargeBinary)  # compressed with zlib


class RequestRow(_Row, table=True):
    """What people asked of the engine, and its answers: the audit trail."""

    __tablename__ = "request"
    __table_args__ = (Index("request_by_state", "state"),)

    id: int | None = Field(default=None, primary_key=True)
    created: float = Field(sa_type=Double)
    user: str = Field(sa_type=Text)
    verb: str = Field(sa_type=Text)
    subject: str = Field(sa_type=Text)  # what it was about, for people
    message: str | None = Field(sa_type=Text)
    state: str = Field(sa_type=Text)
    answered: float | None = Field(sa_type=Double)
    answer: str | None = Field(sa_type=Text)  # for people
    affected: str | None = Field(sa_type=Text)  # JSON: instance keys
    arguments: str | None = Field(sa_type=Text)  # JSON; dropped once answered, as a deploy's are large


class BackfillRow(_Row, table=True):
    """The fields of `store.backfills.StoredBackfill`."""

    __tablename__ = "backfill"

    request: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    first: date
    last: date
    parallel: int
    reverse: bool
    state: str = Field(sa_type=Text)
    days_opened: int
    open_days: str = Field(sa_type=Text)  # JSON: the days whose turn has come and that are not done
    nodes: str = Field(sa_type=Text)  # JSON: their numbers
    fresh_params: bool | None  # whether its instances take the live version's parameter values
    keep_going: bool | None
    slots: int | None
    stopped_days: str | None = Field(sa_type=Text)  # JSON: the open days that a failure has stopped
    days_to_resume: str | None = Field(sa_type=Text)  # JSON: the open days that wait for their turn again
    is_resumed: bool | None


class TriggeredRunRow(_Row, table=True):
    """One accepted trigger. It outlives its instances, so that its key can never start a second run."""

    __tablename__ = "triggered_run"
    __table_args__ = (Index("triggered_run_by_key", "node_number", "key", unique=True),)

    request: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})  # the run's number
    node_number: int
    created: float = Field(sa_type=Double)
    downstream: bool
    key: str | None = Field(sa_type=Text)  # the caller's own name for the call


class BackfillMemberRow(_Row, table=True):
    """An instance that a backfill has created or reset, with the state that a cancel restores."""

    __tablename__ = "backfill_member"
    __table_args__ = ({"sqlite_with_rowid": False},)

    backfill: int = Field(primary_key=True)
    day: date = Field(primary_key=True)
    instance: int = Field(primary_key=True, sa_type=BigInteger)
    attempts: int  # how many attempts it had before the backfill
    before: str | None = Field(sa_type=Text)  # JSON: its earlier state; None if the backfill created it


class BaselineInstanceRow(_Row, table=True):
    """The record of one promise."""

    __tablename__ = "baseline_instance"

    day: date = Field(primary_key=True)
    baseline: str = Field(primary_key=True, sa_type=Text)
    cycle: int = Field(primary_key=True, sa_type=BigInteger)  # when its hour begins; 0 for a whole day
    committed: float = Field(sa_type=Double)
    alert_time: float = Field(sa_type=Double)
    status: str = Field(sa_type=Text)
    finished: float | None = Field(sa_type=Double)  # the first finish, which a rerun does not change
    restated: float | None = Field(sa_type=Double)  # the latest finish after that one
    found_missed: float | None = Field(sa_type=Double)  # when a deploy found it unfinished and overdue


class EventRow(_Row, table=True):
    """The columns of `baselines.forecast.events.Event`."""

    __tablename__ = "event"
    __table_args__ = (Index("event_by_day", "day"), Index("event_by_end", "closed"))

    id: int | None = Field(default=None, primary_key=True)
    kind: str = Field(sa_type=Text)
    day: date
    instance: int | None = Field(sa_type=BigInteger)
    baselines: str = Field(sa_type=Text)  # JSON
    text: str = Field(sa_type=Text)
    attempt: int
    status: str | None = Field(sa_type=Text)
    opened: float = Field(sa_type=Double)
    state: str = Field(sa_type=Text)
    closed: float | None = Field(sa_type=Double)
    muted_until: float | None = Field(sa_type=Double)
    user: str | None = Field(sa_type=Text)
    untold: bool
    told: float | None = Field(sa_type=Double)
    repeats: int
    notified: str | None = Field(sa_type=Text)  # JSON
    owners_told: str | None = Field(sa_type=Text)  # JSON
    is_answered: bool | None
    escalation_due: float | None = Field(sa_type=Double)
    escalated: float | None = Field(sa_type=Double)
    escalated_to: str | None = Field(sa_type=Text)  # JSON


class AlertRow(_Row, table=True):
    """The outbox: the columns of `store.outbox.Alert`."""

    __tablename__ = "alert"
    __table_args__ = (Index("alert_by_state", "state"), Index("alert_by_incident", "incident"))

    id: int | None = Field(default=None, primary_key=True)
    channel: str = Field(sa_type=Text)
    events: str = Field(sa_type=Text)  # JSON: their ids
    tone: str = Field(sa_type=Text)
    title: str = Field(sa_type=Text)
    body: str = Field(sa_type=Text)
    created: float = Field(sa_type=Double)
    due: float = Field(sa_type=Double)
    state: str = Field(sa_type=Text)
    tries: int
    error: str | None = Field(sa_type=Text)
    delivered: float | None = Field(sa_type=Double)
    kind: str | None = Field(sa_type=Text)
    reason: str | None = Field(sa_type=Text)
    tried: float | None = Field(sa_type=Double)
    refusals: int | None
    incident: str | None = Field(sa_type=Text)
    fields: str | None = Field(sa_type=Text)  # JSON


class PollRow(_Row, table=True):
    """The columns of `model.polls.Poll`."""

    __tablename__ = "poll"

    instance: int = Field(primary_key=True, sa_type=BigInteger, sa_column_kwargs={"autoincrement": False})
    attempt: int
    waits_for: str = Field(sa_type=Text)
    deadline: float = Field(sa_type=Double)
    next_at: float | None = Field(sa_type=Double)
    probes: int
    probed: float | None = Field(sa_type=Double)
    finding: str | None = Field(sa_type=Text)
    detail: str | None = Field(sa_type=Text)
    fingerprint: str | None = Field(sa_type=Text)
    steady_since: float | None = Field(sa_type=Double)
    failed_probes: int | None  # how many of the latest probes in a row had the result "could not tell"


class PauseRow(_Row, table=True):
    """A person's pause. `model.pauses.Pause` explains the columns."""

    __tablename__ = "pause"

    id: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    scope: str = Field(sa_type=Text)
    name: str = Field(sa_type=Text)
    began: float = Field(sa_type=Double)
    user: str = Field(sa_type=Text)
    until: float | None = Field(sa_type=Double)
    message: str | None = Field(sa_type=Text)
    resumed: float | None = Field(sa_type=Double)


class PurgedDayRow(_Row, table=True):
    """A day from which retention has deleted instances. So a missing instance of that day may have run."""

    __tablename__ = "purged_day"

    day: date = Field(primary_key=True)


class DowntimeRow(_Row, table=True):
    """A period in which no engine served the schedule."""

    __tablename__ = "downtime"

    ended: float = Field(primary_key=True, sa_type=Double)
    began: float = Field(sa_type=Double)  # 0 for the time before the first engine


class RankingRow(_Row, table=True):
    """A large day's ranks, which a new engine uses until it has computed them again."""

    __tablename__ = "ranking"

    day: date = Field(primary_key=True)
    urgencies: str = Field(sa_type=Text)  # JSON: each instance's key, priority and latest start


class ForecastRow(_Row, table=True):
    """The engine's last forecast of a large project, which a console shows until it has its own."""

    __tablename__ = "forecast"

    at: float = Field(primary_key=True, sa_type=Double)
    outlooks: str = Field(sa_type=Text)  # JSON


def _table(name: str) -> Table:
    return SCHEMA.tables[name]


# Queries use the Core tables: the ORM is about twenty times slower.
ENGINE = _table("engine")
VERSION = _table("version")
NODE = _table("node")
INSTANCE = _table("instance")
EDGE = _table("edge")
ATTEMPT = _table("attempt")
REQUEST = _table("request")
BACKFILL = _table("backfill")
TRIGGERED_RUN = _table("triggered_run")
BACKFILL_MEMBER = _table("backfill_member")
BASELINE_INSTANCE = _table("baseline_instance")
EVENT = _table("event")
ALERT = _table("alert")
POLL = _table("poll")
PAUSE = _table("pause")
WORKER = _table("worker")
CHUNK = _table("chunk")
DEPLOYED_FILE = _table("deployed_file")
PURGED_DAY = _table("purged_day")
DOWNTIME = _table("downtime")
RANKING = _table("ranking")
FORECAST = _table("forecast")
