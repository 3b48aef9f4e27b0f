"""Asks dbt for the graph of a project, and caches the answer until something that dbt reads has changed."""

import json
import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from dawnline.core.common.cache_folder import CacheFile
from dawnline.core.common.errors import UsageError
from dawnline.core.common.folder_copy import digest_of
from dawnline.core.tasks.dbt.call import PARTIAL_PARSE_FILE, DbtCall
from dawnline.core.tasks.dbt.profiles import ENV_VAR_CALL, read_profiles
from dawnline.core.tasks.dbt.reading.files import DbtFiles
from dawnline.core.tasks.dbt.reading.manifest import Manifest, ManifestReader, Resource


class DbtFailedError(UsageError):
    """Reports that dbt could not parse the project. `output` may hold secrets."""

    def __init__(self, output: str) -> None:
        super().__init__("dbt could not parse the project")
        self.output = output


class ManifestCache:
    """Keeps the last manifest of one workflow, and what dbt needs to parse only the files that changed."""

    def __init__(self, root: Path, name: str) -> None:
        kind = f"dbt-{digest_of(name.encode())[:12]}"
        version = digest_of(
            b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
        )
        self._manifest = CacheFile(kind, root, version)
        self.partial_parse = CacheFile(f"{kind}-parse", root, "")

    def read(self, key: str | None = None) -> Manifest | None:
        """Return the manifest if it was stored with this key. Without a key, return any."""
        stored_key, _, content = (self._manifest.read() or b"").partition(b"\n")
        if not content or key not in (None, stored_key.decode()):
            return None
        fields = json.loads(content)
        return Manifest(**fields | {"resources": [Resource(**each) for each in fields["resources"]]})

    def write(self, key: str, manifest: Manifest) -> None:
        self._manifest.write(f"{key}\n{json.dumps(asdict(manifest))}".encode())


def parse(
    call: DbtCall,
    files: DbtFiles,
    selection: Sequence[str],
    environment: dict[str, str],
    cache: ManifestCache,
) -> Manifest:
    """Return the manifest. `selection` has dbt's options that say what is selected."""
    profiles = read_profiles(Path(call.profiles_dir))
    variables = files.variables.union(name for name, _ in ENV_VAR_CALL.findall(profiles + call.vars))
    read_by_dbt = [name for name in environment if name in variables or name.startswith("DBT_")]
    inputs = [
        *(files.copy.digest, profiles, call.executable, os.stat(call.executable).st_mtime_ns),
        *(call.target, call.vars, selection, {name: environment[name] for name in sorted(read_by_dbt)}),
    ]
    key = digest_of(json.dumps(inputs).encode())
    if manifest := cache.read(key):
        return manifest
    with TemporaryDirectory(prefix="dawnline-dbt-") as folder:
        # dbt parses the copy, which shows that the copy has all that dbt needs.
        copy = Path(folder, "files")
        target = Path(folder, "target")
        files.copy.write_to(copy)
        target.mkdir()
        if earlier := cache.partial_parse.read():
            (target / PARTIAL_PARSE_FILE).write_bytes(earlier)
        command = [call.executable, "ls", *call.options(copy, target), *selection, "--write-json"]
        selected = _list_resources(command, copy / call.inner_folder, environment)
        try:
            document = json.loads((target / "manifest.json").read_bytes())
        except (OSError, ValueError):
            raise DbtFailedError(f"{call.executable} wrote no manifest.json; is it dbt?") from None
        with suppress(OSError):
            state = (target / PARTIAL_PARSE_FILE).read_bytes()
            if not call.mask(environment).is_in(state):
                cache.partial_parse.write(state)
    resources = ManifestReader(document, selected, files, call.vars).resources()
    manifest = Manifest(document["metadata"]["adapter_type"], resources, sorted(variables))
    cache.write(key, manifest)
    return manifest


def _list_resources(command: list[str], folder: Path, environment: dict[str, str]) -> set[str]:
    """Run `dbt ls`, which also writes the manifest. Return the unique ids of what is selected."""
    try:
        ended = subprocess.run(
            [*command, "--quiet", "--output", "json", "--output-keys", "unique_id"],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise DbtFailedError(f"cannot start {command[0]}: {error.strerror}") from None
    if ended.returncode:
        output = ended.stdout.replace(f"{folder}/", "").replace(str(folder), "the dbt project")
        raise DbtFailedError(output.strip() or f"it ended with exit code {ended.returncode}")
    lines = ended.stdout.splitlines()
    return {json.loads(line)["unique_id"] for line in lines if line.startswith('{"unique_id"')}
