"""Reading dawnline.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from dawnline.core.errors import UsageError
from dawnline.core.project.connection_keys import CONNECTION_TYPES
from dawnline.core.project.definitions import AlertRules, Calendar, Connection, Retention, Settings
from dawnline.core.project.expressions import BUILT_INS, Name, check_name, parse_expression
from dawnline.core.project.files import SETTINGS_FILE
from dawnline.core.project.keys.settings import CalendarSection, SettingsFile
from dawnline.core.project.limits import PARAMETER_CHARACTERS
from dawnline.core.project.names import fold, likely
from dawnline.core.project.reading.channels import read_channels
from dawnline.core.project.reading.sections import read_section
from dawnline.core.project.report import Report
from dawnline.core.project.secrets import conceal, conceal_in_url
from dawnline.core.project.tls_warnings import certificate_warning
from dawnline.core.project.yaml_tree import Blank, Keys, read_yaml

_BUILT_IN_LENGTHS = {name: len(text) for name, text in BUILT_INS.items()}


@dataclass(frozen=True, slots=True)
class Scope:
    """What a node may refer to, other than nodes."""

    root: Path
    settings: Settings
    calendars: dict[str, Calendar]
    lengths: Mapping[str, int]  # roughly, of the value of each built-in and variable
    baselines: Keys | None = None  # as written: they need the nodes


def read_settings(root: Path, report: Report) -> Scope:
    """After a mistake the result is partial: good only for finding further mistakes."""
    written = read_yaml(root, SETTINGS_FILE, report)
    declared = [key for key, value in (written or {}).items() if not isinstance(value, Blank)]
    file = None if written is None else read_section(SettingsFile, written, report, project=root.name or "?")
    if written is None or file is None:
        return Scope(root, Settings(root.name), {}, _BUILT_IN_LENGTHS)
    channels = read_channels(file, written, report)
    for key, names in (
        ("pools", file.pools),
        ("connections", file.connections),
        ("calendars", file.calendars),
        ("baselines", file.baselines),
        ("channels", channels),
    ):
        _refuse_twins(written, key, names, report)
    known = dict(_BUILT_IN_LENGTHS)
    for name, text in file.variables.items():
        known[name] = check_expression(written, ("variables", name), text, known, report)
    pools = {"default" if fold(name) == "default" else name: slots for name, slots in file.pools.items()}
    connections = [_connection(name, written["connections"], report) for name in file.connections]
    kept = file.retention
    settings = Settings(
        project=file.project,
        timezone=file.timezone,
        state_group=file.state_group,
        variables=file.variables,
        pools=Settings(file.project).pools | pools,
        connections={connection.name: connection for connection in connections if connection},
        channels=channels,
        alerts=AlertRules(file.alerts.repeat_every, file.alerts.repeats),
        broker=file.executor.broker and conceal_in_url(file.executor.broker, ("executor", "broker")),
        retention=Retention(kept.instances, kept.logs or kept.instances, kept.reports or kept.instances),
        max_log=file.max_log,
    )
    if file.executor.broker and "database" not in declared:
        cause = "executor: Celery's workers need a 'database' in PostgreSQL, which they can all reach"
        report.add(written.place("executor"), cause)
    _warn_of_certificates(file, written, report)
    if file.heartbeat:
        path = ("heartbeat", "url") if isinstance(written["heartbeat"], Keys) else ("heartbeat",)
        url = conceal(file.heartbeat.url, path)
        settings = replace(settings, heartbeat=url, heartbeat_every=file.heartbeat.every)
    calendars = {name: _calendar(name, days) for name, days in file.calendars.items()}
    return Scope(root, settings, calendars, known, written["baselines"] if file.baselines else None)


def check_expression(
    written: Keys, path: tuple[str, str], text: str, known: Mapping[str, int], report: Report
) -> int:
    """Returns roughly the length of its value, as `known` has it for each name: names can double it."""
    length = len(text)
    try:
        for part in parse_expression(text):
            if isinstance(part, Name):
                length += known.get(part.name, 0)
                if not report.may_declare(part.name):
                    check_name(part, known)
    except UsageError as error:
        report.add(written.place(*path), f"{'.'.join(path)}: {error}")
    if length > PARAMETER_CHARACTERS:
        cause = f"its value would be longer than {PARAMETER_CHARACTERS:,} characters"
        report.stop(written.place(*path), f"{'.'.join(path)}: {cause}")
    return length


def _warn_of_certificates(file: SettingsFile, written: Keys, report: Report) -> None:
    if file.database and (warning := certificate_warning(file.database, "postgres")):
        report.warn(written.place("database"), f"database: {warning}")
    if file.executor.broker and (warning := certificate_warning(file.executor.broker, "broker")):
        report.warn(written.place("executor", "broker"), f"executor.broker: {warning}")


def _refuse_twins(written: Keys, key: str, names: Mapping[str, object], report: Report) -> None:
    first: dict[str, str] = {}
    for name in names:
        if first.setdefault(fold(name), name) != name:
            report.add(
                written.place(key, name), f"{key}: {name!r} and {first[fold(name)]!r} differ only in case"
            )


def _connection(name: str, connections: Keys, report: Report) -> Connection | None:
    written: Keys = connections[name]
    kind = _connection_type(name, connections, report)
    section = read_section(CONNECTION_TYPES[kind], written.over(), report) if kind else None
    if kind is None or section is None:
        report.skip(name)
        return None
    for key, text in section.warnings():
        report.warn(connections.place(name, key), f"connection {name!r}: {text}")
    settings = {}
    for key, value in section.model_dump(exclude={"type"}, exclude_none=True, by_alias=True).items():
        text, path = str(value), ("connections", name, key)
        if key in section.secret_keys:
            text = conceal(text, path)
        elif key in section.url_keys:
            text = conceal_in_url(text, path)
        settings[key] = text
    return Connection(name, kind, settings)


def _connection_type(name: str, connections: Keys, report: Report) -> str | None:
    """The mistake does not quote the value, which may be a URL with a password."""
    word = connections[name].get("type")
    if not isinstance(word, str) or not word:
        report.add(connections.place(name), f"{name!r} needs a 'type': {', '.join(CONNECTION_TYPES)}")
    elif fold(word) in CONNECTION_TYPES:
        return fold(word)
    else:
        meant = likely(word, CONNECTION_TYPES)
        hint = f"; did you mean {meant!r}?" if meant else f" (known: {', '.join(CONNECTION_TYPES)})"
        report.add(connections.place(name, "type"), f"unknown connection type for {name!r}{hint}")
    return None


def _calendar(name: str, section: CalendarSection) -> Calendar:
    weekdays = range(7) if section.weekdays is None else {day for days in section.weekdays for day in days}
    return Calendar(
        name, tuple(sorted(weekdays)), tuple(sorted(section.excepted)), tuple(sorted(section.also))
    )
