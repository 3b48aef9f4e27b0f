"""Reads dawnline.yaml into the project's settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from dawnline.core.common.errors import Mistake, ProjectError, RefusedError, UsageError
from dawnline.core.common.expressions import BUILT_INS, NameExpression, ResultReference, all_parts, check_name
from dawnline.core.common.limits import PARAMETER_CHARACTERS
from dawnline.core.common.mistakes import Mistakes, Place
from dawnline.core.common.names import closest_name, fold
from dawnline.core.common.pause_times import parse_window
from dawnline.core.common.yaml_tree import YamlBlank, YamlMapping, read_yaml
from dawnline.core.config.environments import Environment, choose_environment, read_environments
from dawnline.core.config.files import SETTINGS_FILE, ProjectFiles
from dawnline.core.config.inline_secrets import conceal, conceal_in_url
from dawnline.core.config.keys.settings import CalendarSection, SettingsFile
from dawnline.core.config.overlay import overlaid, path_in_file
from dawnline.core.config.reading.channels import read_channels
from dawnline.core.config.reading.owners import read_owners
from dawnline.core.config.reading.sections import read_section
from dawnline.core.config.tls_warnings import broker_url_warning, postgres_url_warning
from dawnline.core.interfaces.connection_keys import ConnectionSection
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.model.definitions import (
    AlertRules,
    Calendar,
    Connection,
    MaintenanceWindow,
    Retention,
    Settings,
)

_BUILT_IN_LENGTHS = {name: len(text) for name, text in BUILT_INS.items()}


@dataclass(frozen=True, slots=True)
class ProjectContext:
    """Holds everything that a node may refer to, apart from other nodes."""

    root: Path
    settings: Settings
    calendars: dict[str, Calendar]
    value_lengths: Mapping[str, int]  # the rough length of each built-in parameter and each variable
    baselines: YamlMapping | None = None  # They are read later, because they refer to nodes.
    owner_places: Mapping[str, Place] = field(default_factory=dict)  # of the entries in `owners`
    external_tables: tuple[str, ...] = ()  # names and patterns
    find_script: Callable[[str], Path] | None = None  # for scripts that are not at their place under `root`
    files: ProjectFiles | None = None  # for folders that are not at their place under `root`
    copy_of: Path | None = None  # the real project, if `root` is a temporary copy
    may_start_programs: bool = True  # If not, generated nodes are as they were last cached, or are left out.
    environments: Mapping[str, Environment] = field(default_factory=dict)
    connection_places: Mapping[str, Place] = field(default_factory=dict)


def read_settings(
    root: Path, report: Mistakes, environment: str | None = None, *, may_lack_environment: bool = False
) -> ProjectContext:
    """Read dawnline.yaml. After a mistake, the result is incomplete and only helps to find more mistakes."""
    written = read_yaml(root, SETTINGS_FILE, report)
    if written is None:
        return ProjectContext(root, Settings(root.name), {}, _BUILT_IN_LENGTHS)
    environments = read_environments(written, report)
    if environments:
        from dawnline.core.config.reading.environment_entries import check_entries

        check_entries(written, environments, report)
    if environment not in environments and (may_lack_environment or report.mistakes):
        environment = None  # The entry may be missing because of a mistake, which is reported instead.
    chosen = choose_environment(environments, environment) or _stand_in_for_default(environments)
    written = overlaid(written, chosen)
    keys_with_values = [key for key, value in written.items() if not isinstance(value, YamlBlank)]
    file = read_section(SettingsFile, written, report, project=root.name or "?")
    if file is None:
        return ProjectContext(root, Settings(root.name), {}, _BUILT_IN_LENGTHS)
    channels = read_channels(file, written, chosen, report)
    for key, names in (
        ("pools", file.pools),
        ("connections", file.connections),
        ("calendars", file.calendars),
        ("baselines", file.baselines),
        ("channels", channels),
        ("owners", file.owners),
    ):
        _refuse_case_duplicates(written, key, names, report)
    value_lengths = dict(_BUILT_IN_LENGTHS)
    for name, text in file.variables.items():
        value_lengths[name] = check_expression(written, ("variables", name), text, value_lengths, report)
    pools = {"default" if fold(name) == "default" else name: slots for name, slots in file.pools.items()}
    sections = {
        name: section
        for name in file.connections
        if (section := _connection_section(name, written["connections"], report))
    }
    retention = file.retention
    broker = file.executor.broker
    settings = Settings(
        project=file.project,
        timezone=file.timezone,
        state_group=file.state_group,
        variables=file.variables,
        pools=Settings(file.project).pools | pools,
        connections={name: _connection(name, section, chosen) for name, section in sections.items()},
        maintenance={
            name: tuple(MaintenanceWindow(text, *parse_window(text)) for text in section.maintenance)
            for name, section in sections.items()
            if section.maintenance
        },
        records_uses=True,
        channels=channels,
        owners=read_owners(file, written, channels, report),
        alerts=AlertRules(file.alerts.repeat_every, file.alerts.repeats),
        executor=file.executor.type,
        broker=broker and conceal_in_url(broker, path_in_file(chosen, ("executor", "broker"))),
        retention=Retention(
            retention.instances,
            retention.logs or retention.instances,
            retention.reports or retention.instances,
        ),
        max_log=file.max_log,
        strict_shell=file.strict_shell,
        environment=chosen.name if chosen else None,
        protected=chosen is not None and chosen.is_protected,
    )
    if file.executor.broker and "database" not in keys_with_values:
        cause = "executor: Celery's workers need a 'database' in PostgreSQL, which they can all reach"
        report.add(written.place("executor"), cause)
    _warn_about_certificates(file, written, report)
    if file.heartbeat:
        path = ("heartbeat", "url") if isinstance(written["heartbeat"], YamlMapping) else ("heartbeat",)
        url = conceal(file.heartbeat.url, path_in_file(chosen, path))
        settings = replace(settings, heartbeat=url, heartbeat_every=file.heartbeat.every)
    calendars = {name: _calendar(name, days) for name, days in file.calendars.items()}
    baselines = written["baselines"] if file.baselines else None
    owner_places = {name: written.place("owners", name) for name in file.owners}
    external_tables = tuple(file.external_tables)
    return ProjectContext(
        root,
        settings,
        calendars,
        value_lengths,
        baselines,
        owner_places,
        external_tables,
        environments=environments,
        connection_places={name: written.place("connections", name) for name in file.connections},
    )


def mistakes_in_settings(root: Path) -> list[Mistake]:
    """Return the mistakes in dawnline.yaml, as the default environment reads it."""
    report = Mistakes()
    try:
        read_settings(root, report)
    except ProjectError as error:
        return error.mistakes
    return report.mistakes


def _stand_in_for_default(environments: Mapping[str, Environment]) -> Environment | None:
    """Return the entry for a command that only reads the files: the first protected one, or the first."""
    protected = [each for each in environments.values() if each.is_protected]
    return next(iter(protected or environments.values()), None)


def check_expression(
    written: YamlMapping, path: tuple[str, str | int], text: str, known: Mapping[str, int], report: Mistakes
) -> int:
    """Report the mistakes in an expression, and return the rough length of its value.

    `known` has that length for each name. The length has a limit, because a chain of values such as
    `b: ${a}${a}` and `c: ${b}${b}` doubles it at each step.
    """
    key = ".".join(step for step in path if isinstance(step, str))
    length = len(text)
    try:
        for part in all_parts(text):
            if isinstance(part, ResultReference) and path[0] == "variables":
                raise UsageError(f"a variable cannot read a result; put {part} in the `params` of a node")
            if isinstance(part, NameExpression):
                length += known.get(part.name, 0)
                if not report.may_declare(part.name):
                    check_name(part, known)
    except UsageError as error:
        report.add(written.place(*path), f"{key}: {error}")
    if length > PARAMETER_CHARACTERS:
        cause = f"its value would be longer than {PARAMETER_CHARACTERS:,} characters"
        report.stop(written.place(*path), f"{key}: {cause}")
    return length


def _warn_about_certificates(file: SettingsFile, written: YamlMapping, report: Mistakes) -> None:
    if file.database and (warning := postgres_url_warning(file.database)):
        report.warn(written.place("database"), f"database: {warning}")
    if file.executor.broker and (warning := broker_url_warning(file.executor.broker)):
        report.warn(written.place("executor", "broker"), f"executor.broker: {warning}")


def _refuse_case_duplicates(
    written: YamlMapping, key: str, names: Mapping[str, object], report: Mistakes
) -> None:
    first_spellings: dict[str, str] = {}
    for name in names:
        if first_spellings.setdefault(fold(name), name) != name:
            report.add(
                written.place(key, name),
                f"{key}: {name!r} and {first_spellings[fold(name)]!r} differ only in case",
            )


def _connection_section(name: str, connections: YamlMapping, report: Mistakes) -> ConnectionSection | None:
    """Return the connection's keys, or None after a mistake."""
    connection_type = _connection_type(name, connections, report)
    section = None
    if connection_type:
        try:
            section = read_section(
                CONNECTORS[connection_type].keys, connections[name].editable_copy(), report
            )
        except RefusedError as error:  # The type comes from another package, which cannot be loaded.
            report.add(connections.place(name, "type"), str(error))
    if connection_type is None or section is None:
        report.skip(name)
        return None
    for key, text in section.warnings():
        report.warn(connections.place(name, key), f"connection {name!r}: {text}")
    return section


def _connection(name: str, section: ConnectionSection, environment: Environment | None) -> Connection:
    """Return the connection as it is stored: each value is text, with references in place of secrets."""
    settings = {}
    for_driver = section.model_dump(exclude={"type", "maintenance"}, exclude_none=True, by_alias=True)
    for key, value in for_driver.items():
        text = str(value)
        path = path_in_file(environment, ("connections", name, key))
        if key in section.secret_keys:
            text = conceal(text, path)
        elif key in section.url_keys:
            text = conceal_in_url(text, path)
        settings[key] = text
    return Connection(name, fold(section.type), settings)


def _connection_type(name: str, connections: YamlMapping, report: Mistakes) -> str | None:
    """Return the connection's type. A mistake never quotes the value, which may hold a password."""
    word = connections[name].get("type")
    if not isinstance(word, str) or not word:
        report.add(connections.place(name), f"{name!r} needs a 'type': {', '.join(CONNECTORS.names())}")
    elif fold(word) in CONNECTORS:
        return fold(word)
    else:
        meant = closest_name(word, CONNECTORS.names())
        hint = f"; did you mean {meant!r}?" if meant else f" (known: {', '.join(CONNECTORS.names())})"
        report.add(connections.place(name, "type"), f"unknown connection type for {name!r}{hint}")
    return None


def _calendar(name: str, section: CalendarSection) -> Calendar:
    weekdays = range(7) if section.weekdays is None else {day for days in section.weekdays for day in days}
    return Calendar(
        name, tuple(sorted(weekdays)), tuple(sorted(section.excepted)), tuple(sorted(section.also))
    )
