"""Chooses the connection for a DataWorks data source. An export has its name, but none of its settings."""

import re

from dawnline.core.common.names import fold
from dawnline.core.config.files import SETTINGS_FILE
from dawnline.core.importers.credentials import variables_in
from dawnline.core.importers.proposal import Proposal
from dawnline.core.importers.yaml_text import inline
from dawnline.core.interfaces.connector import CONNECTORS

_BUCKET_KEYS = ("endpoint", "bucket", "access_key", "secret_key")
_KEYS_BY_TYPE = {
    "maxcompute": ("endpoint", "project", "access_key", "secret_key"),
    "postgres": ("url",),
    "mysql": ("url",),
    "paimon": ("uri", "warehouse", "access_key", "secret_key"),
    "ftp": ("host", "user", "password"),
    "sftp": ("host", "user", "password"),
    "hdfs": ("url",),
    "oss": _BUCKET_KEYS,
    "oss_hdfs": _BUCKET_KEYS,
    "s3": _BUCKET_KEYS,
}
_TYPE_BY_DATAWORKS_NAME = {
    **{kind.replace("_", ""): kind for kind in _KEYS_BY_TYPE},
    "odps": "maxcompute",
    **dict.fromkeys(("postgresql", "holo", "hologres"), "postgres"),
    "mariadb": "mysql",
    "dlf": "paimon",
}


def connection_type(word: str) -> str | None:
    """Return the connection type for DataWorks' name of a kind of data source, if there is one."""
    return _TYPE_BY_DATAWORKS_NAME.get(word)


class Datasources:
    """Finds a connection of the project for each data source, or proposes a new one."""

    def __init__(self, proposal: Proposal) -> None:
        self._proposal = proposal
        self._chosen: dict[tuple[str, str], tuple[str, bool]] = {}  # the results of `connection`

    def connection(self, source: str, kind: str, place: str) -> tuple[str, bool]:
        """Return the connection's name, and whether the project has it or gets it from this import.

        `source` is the data source's name, or empty if the export has none. `kind` is the type of connection.
        """
        if (fold(source), kind) not in self._chosen:
            self._chosen[fold(source), kind] = self._choose(source, kind, place)
        return self._chosen[fold(source), kind]

    def _choose(self, source: str, kind: str, place: str) -> tuple[str, bool]:
        proposal = self._proposal
        settings = proposal.existing.settings
        existing = list(settings.connections.values()) if settings else []
        name = re.sub(r"[^\w.-]+", "_", source) or kind
        matching = [
            each for each in existing if fold(each.name) == fold(name) and _can_replace(each.type, kind)
        ]
        if not matching and not source:
            matching = [each for each in existing if each.type == kind]
        if len(matching) == 1:
            return matching[0].name, True
        taken = {fold(each.name) for each in existing} | set(map(fold, proposal.connections))
        while fold(name) in taken:
            name += f"_{kind}"
        # The settings come from environment variables, whose names must be ASCII and not start with a digit.
        ascii_name = name if name.isascii() else f"{kind}_{len(self._chosen) + 1}"
        prefix = re.sub(r"\W+|^(?=\d)", "_", ascii_name).upper()
        keys = {"type": kind} | {key: f"${{env:{prefix}_{key.upper()}}}" for key in _KEYS_BY_TYPE[kind]}
        if settings:
            entry = inline({name: keys})[1:-1]  # without the outer braces
            proposal.warn(
                place, f"the project lacks a connection; add under `connections` in {SETTINGS_FILE}: {entry}"
            )
            return name, False
        proposal.connections[name] = keys
        variables = ", ".join(variables_in(" ".join(keys.values())))
        proposal.warn(place, f"fill in the connection {name!r} in {SETTINGS_FILE}, or set {variables}")
        return name, True


def _can_replace(existing: str, wanted: str) -> bool:
    """Return whether one type can do the work of another, as DuckDB for a warehouse or S3 for OSS."""
    offered = CONNECTORS[existing]
    needed = CONNECTORS[wanted]
    return (offered.runs_sql or not needed.runs_sql) and set(offered.checks) >= set(needed.checks)
