"""Defines a connector, which is everything that Dawnline knows about one type of connection.

Settings have three forms. Users write *keys* in dawnline.yaml. A deploy keeps them as *stored* text,
with references in place of secrets. They are *resolved* where they are used, and the connector gets
them as a typed object.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.interfaces.prober import ProbeError, Prober
from dawnline.core.interfaces.registry import Registry
from dawnline.core.interfaces.session import DatabaseError, Session
from dawnline.core.interfaces.task_host import TaskHost
from dawnline.core.interfaces.typed_settings import SettingError, typed_settings

if TYPE_CHECKING:  # A task's process reads no keys, and importing pydantic is slow.
    from dawnline.core.interfaces.connection_keys import ConnectionSection
    from dawnline.core.interfaces.sql_dialect import SqlDialect

TypedSettings = TypeVar("TypedSettings")

LOCAL = "local"  # A check with no connection looks at this machine's files. No connection has this type.


class Connector(Generic[TypedSettings]):
    """Describes one type of connection. A subclass sets the attributes, and an instance is registered.

    Each `..._path` is a `module:attribute`. It is imported when it is first needed, so that a command
    loads only the drivers that it uses.
    """

    name: ClassVar[str]
    settings_class: type[TypedSettings]  # a dataclass; see `typed_settings`

    keys_path: ClassVar[str]  # a subclass of ConnectionSection
    prober_path: ClassVar[str]  # a function (settings, root, seconds) -> Prober
    # A type that runs SQL sets both of these. There is no default dialect: wrong escaping gives no error.
    session_path: ClassVar[str | None] = None  # a function (settings, root) -> Session
    dialect_path: ClassVar[str | None] = None  # a SqlDialect
    # If other systems speak its protocol: the SqlDialect for each value of the connection's key `dialect`.
    other_dialect_paths: ClassVar[Mapping[str, str]] = MappingProxyType({})
    # Set this if several processes can have the database open at once only when all of them just read.
    read_only_session_path: ClassVar[str | None] = None
    # A function (settings, root, handle) that cancels a RecoverableSession's work, from another process.
    cancel_path: ClassVar[str | None] = None
    records_comparison_queries: ClassVar[bool] = True  # With `cancel_path`, its Side calls `record_query`.
    compare_side_path: ClassVar[str | None] = None  # a subclass of Side, which reads tables for a comparison
    # A function (settings, root, attempt_id) -> TaskHost, for `runs_on`. Its module must start no thread.
    host_path: ClassVar[str | None] = None

    checks: ClassVar[tuple[str, ...]] = ()  # what a check may name on it: path, table, topic or sql
    is_object_store: ClassVar[bool] = False  # A check's path on it is a key, with no scheme or bucket.
    has_home_folder: ClassVar[bool] = False  # In a check's path on it, a leading `~` is expanded.
    runs_on_server: ClassVar[bool] = False  # Its statements can keep running after our process has died.
    # Set this if importing its session's module starts no thread. A warm process then imports it in advance.
    is_fork_safe: ClassVar[bool] = False
    # A function that a warm process then calls, for set-up that the driver does once in each process.
    warm_up_path: ClassVar[str | None] = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if (cls.session_path is None) != (cls.dialect_path is None):
            raise TypeError(f"{cls.__name__} must set both session_path and dialect_path, or neither")

    @property
    def keys(self) -> "type[ConnectionSection]":
        section: type[ConnectionSection] = self._load(self.keys_path)
        return section

    @property
    def runs_sql(self) -> bool:
        return self.session_path is not None

    @property
    def has_read_only_sessions(self) -> bool:
        return self.read_only_session_path is not None

    @property
    def hosts_tasks(self) -> bool:
        return self.host_path is not None

    @property
    def can_cancel_work(self) -> bool:
        return self.cancel_path is not None

    @property
    def can_compare(self) -> bool:
        return self.compare_side_path is not None

    @cached_property
    def dialect(self) -> "SqlDialect":
        """Return the SQL dialect of this type. For a connection, use `dialect_for`. Ask `runs_sql` first."""
        if self.dialect_path is None:
            raise UsageError(f"a {self.name} connection cannot run SQL")
        dialect: SqlDialect = self._load(self.dialect_path)
        return dialect

    def dialect_for(self, stored: Mapping[str, str]) -> "SqlDialect":
        """Return the SQL dialect of the connection with these settings."""
        return self.dialect_named(stored.get("dialect"))

    def dialect_named(self, name: str | None) -> "SqlDialect":
        if name is None or name not in self.other_dialect_paths:
            return self.dialect
        dialect: SqlDialect = self._load(self.other_dialect_paths[name])
        return dialect

    def locked_file(self, stored: Mapping[str, str]) -> str | None:
        """Return the database file, as the settings write it, if a writer locks out all other processes."""
        return None

    def database_name(self, stored: Mapping[str, str]) -> str | None:
        """Return the name of the default database, which SQL may write in front of `schema.table`."""
        return None

    def default_schema(self, stored: Mapping[str, str]) -> str | None:
        """Return the schema that SQL may leave out. If it is `dw`, then `orders` means `dw.orders`."""
        return None

    def target(self, settings: Mapping[str, str], root: Path) -> object:
        """Return a value that is equal for connections to the same data, or None if it is never shared."""
        logins = (*self.keys.secret_keys, "user", "access_key")
        return frozenset((key, text) for key, text in settings.items() if key not in logins)

    def certificate_warning(self, url: str) -> str | None:
        """Return a warning if the server's certificate is not verified with this `url` setting."""
        return None

    def missing_driver_message(self, error: ImportError) -> str:
        if not type(self).__module__.startswith("dawnline."):
            return f"the driver for {self.name} is not installed: {error}"
        extra = self.name.replace("_", "-")
        return f"the driver for {self.name} is not installed: pip install 'dawnline[{extra}]'"

    def parse_settings(self, resolved: Mapping[str, str]) -> TypedSettings:
        """Convert resolved text to typed settings. Raise SettingError if a value does not fit."""
        return typed_settings(self.settings_class, resolved)

    def open_session(self, resolved: Mapping[str, str], root: Path, *, read_only: bool = False) -> Session:
        """Connect for SQL. Relative paths start at `root`.

        Pass `read_only` if the SQL will not write. It has an effect only with `has_read_only_sessions`.
        """
        path = self.session_path
        if path is None:
            raise UsageError(f"a {self.name} connection cannot run SQL")
        if read_only and self.read_only_session_path:
            path = self.read_only_session_path
        connect: Callable[[TypedSettings, Path], Session] = self._load(path)
        try:
            settings = self.parse_settings(resolved)
        except SettingError as error:
            raise DatabaseError(str(error)) from None
        return connect(settings, root)

    def cancel_work(self, resolved: Mapping[str, str], root: Path, handle: str) -> None:
        """Cancel a session's work. Raise DatabaseError unless the server soon shows that it is over."""
        assert self.cancel_path
        self._load(self.cancel_path)(self.parse_settings(resolved), root, handle)

    def open_host(self, resolved: Mapping[str, str], root: Path, attempt_id: str) -> TaskHost:
        """Return the host for the attempt with this random id. This does not connect yet."""
        if self.host_path is None:
            raise UsageError(f"a {self.name} connection cannot run tasks")
        host: TaskHost = self._load(self.host_path)(self.parse_settings(resolved), root, attempt_id)
        return host

    def warm_up(self) -> None:
        """In a warm process, load what a session needs. A task reports a missing driver, not this call."""
        if self.host_path:
            with suppress(RefusedError, SettingError):
                self._load(self.host_path)
                self.parse_settings({})
        if self.is_fork_safe and self.session_path and self.dialect_path:
            with suppress(RefusedError, SettingError):
                self._load(self.dialect_path)
                self._load(self.session_path)
                if self.warm_up_path:
                    self._load(self.warm_up_path)()
                self.parse_settings({})  # The first call inspects the class of the settings.

    def open_prober(self, resolved: Mapping[str, str], root: Path, seconds: float) -> Prober:
        """Connect for checks. `seconds` is the time limit of one probe."""
        connect: Callable[[TypedSettings, Path, float], Prober] = self._load(self.prober_path)
        try:
            settings = self.parse_settings(resolved)
        except SettingError as error:
            raise ProbeError(str(error)) from None
        return connect(settings, root, seconds)

    def compare_side_class(self) -> type[Any]:
        """Return the class that reads its tables for a comparison. Ask `can_compare` first."""
        if self.compare_side_path is None:
            raise UsageError(f"a {self.name} connection has no tables to compare")
        side_class: type[Any] = self._load(self.compare_side_path)
        return side_class

    def _load(self, path: str) -> Any:
        try:
            return resolve_name(path)
        except ImportError as error:
            raise RefusedError(self.missing_driver_message(error)) from error


CONNECTORS: Registry[Connector[Any]] = Registry(
    "connection type",
    "dawnline.connectors",
    {
        "duckdb": "dawnline.core.connectors.duckdb.connector:CONNECTOR",
        "sqlite": "dawnline.core.connectors.sqlite.connector:CONNECTOR",
        "postgres": "dawnline.core.connectors.postgres.connector:CONNECTOR",
        "mysql": "dawnline.core.connectors.mysql.connector:CONNECTOR",
        "maxcompute": "dawnline.core.connectors.maxcompute.connector:CONNECTOR",
        "hive": "dawnline.core.connectors.hive.connector:CONNECTOR",
        "trino": "dawnline.core.connectors.trino.connector:CONNECTOR",
        "snowflake": "dawnline.core.connectors.snowflake.connector:CONNECTOR",
        "clickhouse": "dawnline.core.connectors.clickhouse.connector:CONNECTOR",
        "bigquery": "dawnline.core.connectors.bigquery.connector:CONNECTOR",
        "paimon": "dawnline.core.connectors.paimon.connector:CONNECTOR",
        "ftp": "dawnline.core.connectors.ftp.connector:CONNECTOR",
        "sftp": "dawnline.core.connectors.sftp.connector:CONNECTOR",
        "ssh": "dawnline.core.connectors.ssh.connector:CONNECTOR",
        "container": "dawnline.core.connectors.container.connector:CONNECTOR",
        "s3": "dawnline.core.connectors.s3.connector:CONNECTOR",
        "oss": "dawnline.core.connectors.oss.connector:CONNECTOR",
        "hdfs": "dawnline.core.connectors.hdfs.connector:CONNECTOR",
        "oss_hdfs": "dawnline.core.connectors.oss_hdfs.connector:CONNECTOR",
        "kafka": "dawnline.core.connectors.kafka.connector:CONNECTOR",
    },
)


def connector_to_probe(name: str) -> Connector[Any]:
    """Return the connector for a check. `name` is a connection type, or LOCAL."""
    if name != LOCAL:
        return CONNECTORS[name]
    connector: Connector[Any] = resolve_name("dawnline.core.connectors.local.connector:CONNECTOR")
    return connector


def all_connectors() -> list[Connector[Any]]:
    """Return every connector that can be loaded. This is slow, so use it only for messages and schemas."""
    connectors = []
    for name in CONNECTORS.names():
        with suppress(RefusedError):  # A broken package is reported where a connection uses it.
            connectors.append(CONNECTORS[name])
    return connectors
