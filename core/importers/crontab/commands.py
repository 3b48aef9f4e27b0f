"""Turns a cron job's command into a script that runs it as cron would, and finds a name for it."""

import re
import shlex
from collections.abc import Mapping
from pathlib import PurePosixPath

from dawnline.core.common.env_references import ENV_REFERENCE, shown
from dawnline.core.importers.escaping import as_command, as_script

# These programs only start another one, which gives the job a better name.
LAUNCHERS = re.compile(
    r"(?:ba|da|z|k)?sh|(?:python|php|perl|ruby)[\d.]*|node|java|Rscript|env|nice|ionice|nohup|timeout|time"
    r"|flock|sudo|exec|chronic|cronic|run-parts|run-one|docker|npm|bundle|uv|poetry|run"
)
PREPARATIONS = frozenset(
    {"cd", "test", "[", "[[", ".", "source", "export", "sleep", "set", "umask", "command"}
)
_IGNORED_FOR_NAME = re.compile(
    r"\$\{[^}]*\}|\$\([^)]*\)|\d*>&?\s*\S+|\s#.*|\s-e\s+'[^']*'|\b(?:if|then|do|fi|done)\b\s"
)
_CRONS_SHELL = "/bin/sh"
# Every task runs in bash, and bash may read this syntax differently from sh.
_BASH_DIFFERS = re.compile(
    r"&>|\|&|<<<|[<>]\(|\[\[|(?<!\$)\(\(|==|\$['\[]|=\(|\{[^{}\s]*(?:,|\.\.)[^{}\s]*\}"
    r"|\$\{(?!env:)(?:!|\w+(?:[/^,\[]|:[^-=?+]))|\$\{?(?:0|RANDOM|BASH\w*|E?UID|HOSTNAME|SECONDS|PIPESTATUS)\b"
    r"|(?:^|[;&|(]\s*)(?:source|pushd|popd|shopt|declare|let|time|function)\s|pipefail|\becho\s(?:-[eE]|.*\\)"
)
_NO_PROGRAM = re.compile(r"^-|^\$\w+$|^\d+\w?$|=|[./]lock$")
_SCRIPT_EXTENSION = re.compile(r"\.(?:sh|bash|py|pl|rb|php|js|jar|R)$")


def split_input(written: str) -> tuple[str, str]:
    r"""Return the command and its standard input.

    As in cron, the first `%` separates the two, each later `%` ends a line, and `\%` is a plain `%`.
    """
    replacements = {"%": "\n", r"\%": "%"}
    text = re.sub(r"\\.|%", lambda found: replacements.get(found[0], found[0]), written)
    command, _, stdin = text.partition("\n")
    if stdin and not stdin.endswith("\n"):
        stdin += "\n"
    return command.rstrip(), stdin


def script_of(command: str, stdin: str, shell: str | None, exported: Mapping[str, str]) -> str:
    lines = [f"export {name}={shlex.quote(value)}" for name, value in exported.items()]
    lines.append("cd ~ || exit")
    if stdin:
        lines.append(_here_document(stdin))
    shell = shell or _CRONS_SHELL
    name = PurePosixPath(shell).name
    if name != "bash" and (name != "sh" or _BASH_DIFFERS.search(shown(command))):
        if name.endswith("sh"):  # Let the shell read the secrets. Inside its command they would be code.
            command = as_command(as_script(command))
        command = f"exec {shlex.quote(shell)} -c {shlex.quote(command)}"
    script = "\n".join([*lines, command])
    # The shell would drop a final backslash if a line end followed it.
    return script if command.endswith("\\") else f"{script}\n"


def _here_document(stdin: str) -> str:
    end = "INPUT"
    while end in stdin:
        end += "_"
    parts = ENV_REFERENCE.split(stdin)
    if len(parts) == 1:
        return f"exec <<'{end}'\n{stdin}{end}"
    # Only a here-document without quotes can take a secret.
    texts = (
        f"${{env:{part}}}" if n % 2 else as_command(re.sub(r"([\\$`])", r"\\\1", shown(part)))
        for n, part in enumerate(parts)
    )
    return f"exec <<{end}\n{''.join(texts)}{end}"


def name_for(command: str) -> str:
    """Name a job after the first program that does work: `cd /srv && nice python report.py` is `report`."""
    for step in re.split(r"[;&|(){}]+", _IGNORED_FOR_NAME.sub(" ", command)):
        words = [word.strip("'\"") for word in step.split()]
        if words and words[0] in PREPARATIONS:
            continue
        for word in words:
            program = PurePosixPath(word).name
            name = re.sub(r"\W+", "_", _SCRIPT_EXTENSION.sub("", program)).strip("_")
            if name and not (LAUNCHERS.fullmatch(program) or _NO_PROGRAM.search(word)):
                return name[:40]
    return "job"
