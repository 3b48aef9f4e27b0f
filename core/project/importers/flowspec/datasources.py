"""The connection for a DataWorks data source. An export names it, but holds none of its settings."""

import re

from dawnline.core.project.connection_keys import CONNECTION_TYPES
from dawnline.core.project.files import SETTINGS_FILE
from dawnline.core.project.importers.credentials import variables_in
from dawnline.core.project.importers.proposal import Proposal
from dawnline.core.project.importers.yaml_text import inline
from dawnline.core.project.names import fold

_BUCKET = ("endpoint", "bucket", "access_key", "secret_key")
_SETTINGS = {
    "maxcompute": ("endpoint", "project", "access_key", "secret_key"),
    "postgres": ("url",),
    "mysql": ("url",),
    "paimon": ("uri", "warehouse", "access_key", "secret_key"),
    "ftp": ("host", "user", "password"),
    "sftp": ("host", "user", "password"),
    "hdfs": ("url",),
    "oss": _BUCKET,
    "oss_hdfs": _BUCKET,
    "s3": _BUCKET,
}
_TYPES = {
    **{kind.replace("_", ""): kind for kind in _SETTINGS},
    "odps": "maxcompute",
    **dict.fromkeys(("postgresql", "holo", "hologres"), "postgres"),
    "mariadb": "mysql",
    "dlf": "paimon",
}


def connection_type(word: str) -> str | None:
    return _TYPES.get(word)


class Datasources:
    def __init__(self, proposal: Proposal) -> None:
        self._proposal = proposal
        self._chosen: dict[tuple[str, str], tuple[str, bool]] = {}

    def connection(self, source: str, kind: str, place: str) -> tuple[str, bool]:
        """Its name, and whether the project has it or is about to. `source` is empty if it is not named."""
        if (fold(source), kind) not in self._chosen:
            self._chosen[fold(source), kind] = self._choose(source, kind, place)
        return self._chosen[fold(source), kind]

    def _choose(self, source: str, kind: str, place: str) -> tuple[str, bool]:
        proposal, settings = self._proposal, self._proposal.existing.settings
        present = list(settings.connections.values()) if settings else []
        name = re.sub(r"[^\w.-]+", "_", source) or kind
        fitting = [
            each for each in present if fold(each.name) == fold(name) and _can_stand_for(each.type, kind)
        ]
        fitting = fitting or [each for each in present if each.type == kind and not source]
        if len(fitting) == 1:
            return fitting[0].name, True
        taken = {fold(each) for each in (*(each.name for each in present), *proposal.connections)}
        while fold(name) in taken:
            name += f"_{kind}"
        prefix = re.sub(
            r"\W+|^(?=\d)", "_", name if name.isascii() else f"{kind}_{len(self._chosen) + 1}"
        ).upper()
        keys = {"type": kind} | {key: f"${{env:{prefix}_{key.upper()}}}" for key in _SETTINGS[kind]}
        if settings:
            entry = inline({name: keys})[1:-1]
            proposal.warn(
                place, f"the project lacks a connection; add under `connections` in {SETTINGS_FILE}: {entry}"
            )
            return name, False
        proposal.connections[name] = keys
        variables = ", ".join(variables_in(" ".join(keys.values())))
        proposal.warn(place, f"fill in the connection {name!r} in {SETTINGS_FILE}, or set {variables}")
        return name, True


def _can_stand_for(present: str, wanted: str) -> bool:
    """A DuckDB file may stand for the warehouse, or S3 for OSS."""
    has, needs = CONNECTION_TYPES[present], CONNECTION_TYPES[wanted]
    return has.runs_sql >= needs.runs_sql and set(has.checks) >= set(needs.checks)
