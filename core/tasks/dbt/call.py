"""Says how dbt is called for one project and one set of vars."""

import json
import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import yaml

from dawnline.core.tasks.dbt.profiles import ProfileMask, read_profiles

PARTIAL_PARSE_FILE = "partial_parse.msgpack"


@dataclass(frozen=True, slots=True)
class DbtCall:
    """Holds no secret, so it may be on a command line. All paths are absolute."""

    executable: str
    folder: str  # the user's own dbt project, at which the relative paths in a profile start
    profiles_dir: str
    target: str | None
    vars: str  # JSON
    secret_variables: list[str]  # the environment variables whose values must not be shown
    files: str = ""  # the deployed files
    inner_folder: str = "."  # where dbt_project.yml is among them
    full_refresh: bool = False
    profiles_changed: int = 0  # This makes a warm process end its service when profiles.yml is edited.

    def options(self, files: Path, scratch: Path) -> list[str]:
        """Return dbt's options for a project in `files`. dbt then writes only to `scratch`."""
        options = [
            *("--project-dir", str(files / self.inner_folder), "--profiles-dir", self.profiles_dir),
            *("--target-path", str(scratch), "--log-path", str(scratch), "--log-level-file", "none"),
            *("--log-format", "text", "--no-use-colors", "--vars", _as_yaml(self.vars)),
        ]
        if self.target:
            options += ["--target", self.target]
        return options

    def mask(self, environment: dict[str, str] | None = None) -> ProfileMask:
        """Raise BrokenProfileError if profiles.yml cannot be read."""
        known = os.environ if environment is None else environment
        others = {f"${{env:{name}}}": known[name] for name in self.secret_variables if name in known}
        return ProfileMask(read_profiles(Path(self.profiles_dir)), known, others)

    def to_json(self) -> str:
        return json.dumps(asdict(self))


def _as_yaml(json_text: str) -> str:
    """dbt reads its vars as YAML, in which JSON's `1e-05` would be text."""
    return yaml.safe_dump(
        json.loads(json_text), default_flow_style=True, allow_unicode=True, width=sys.maxsize
    )
