"""A job's command: its `%`, the script that runs it as cron would, and a name for it."""

import re
import shlex
from collections.abc import Mapping
from pathlib import PurePosixPath

from dawnline.core.project.importers.escaping import as_command, as_script
from dawnline.core.project.references import ENV_REFERENCE, shown

# Programs that say little about a job: what they start says more.
LAUNCHERS = re.compile(
    r"(?:ba|da|z|k)?sh|(?:python|php|perl|ruby)[\d.]*|node|java|Rscript|env|nice|ionice|nohup|timeout|time"
    r"|flock|sudo|exec|chronic|cronic|run-parts|run-one|docker|npm|bundle|uv|poetry|run"
)
PREPARATIONS = frozenset(
    {"cd", "test", "[", "[[", ".", "source", "export", "sleep", "set", "umask", "command"}
)
_ASIDES = re.compile(
    r"\$\{[^}]*\}|\$\([^)]*\)|\d*>&?\s*\S+|\s#.*|\s-e\s+'[^']*'|\b(?:if|then|do|fi|done)\b\s"
)
_CRONS_SHELL = "/bin/sh"
# What bash, which runs every task, may read otherwise than sh does.
_BASH_DIFFERS = re.compile(
    r"&>|\|&|<<<|[<>]\(|\[\[|(?<!\$)\(\(|==|\$['\[]|=\(|\{[^{}\s]*(?:,|\.\.)[^{}\s]*\}"
    r"|\$\{(?!env:)(?:!|\w+(?:[/^,\[]|:[^-=?+]))|\$\{?(?:0|RANDOM|BASH\w*|E?UID|HOSTNAME|SECONDS|PIPESTATUS)\b"
    r"|(?:^|[;&|(]\s*)(?:source|pushd|popd|shopt|declare|let|time|function)\s|pipefail|\becho\s(?:-[eE]|.*\\)"
)
_NO_PROGRAM = re.compile(r"^-|^\$\w+$|^\d+\w?$|=|[./]lock$")
_SCRIPT_EXTENSION = re.compile(r"\.(?:sh|bash|py|pl|rb|php|js|jar|R)$")


def split_input(written: str) -> tuple[str, str]:
    r"""The command and its standard input: the first `%` parts them, others end lines, and `\%` is `%`."""
    pieces = {"%": "\n", r"\%": "%"}
    command, _, given = re.sub(r"\\.|%", lambda found: pieces.get(found[0], found[0]), written).partition(
        "\n"
    )
    return command.rstrip(), given if given.endswith("\n") or not given else f"{given}\n"


def script_of(command: str, given: str, shell: str | None, exported: Mapping[str, str]) -> str:
    lines = [f"export {name}={shlex.quote(value)}" for name, value in exported.items()]
    lines.append("cd ~ || exit")
    if given:
        lines.append(_input_of(given))
    shell = shell or _CRONS_SHELL
    name = PurePosixPath(shell).name
    if name != "bash" and (name != "sh" or _BASH_DIFFERS.search(shown(command))):
        if name.endswith("sh"):  # it reads the secrets itself: pasted into its command, they would be code
            command = as_command(as_script(command))
        command = f"exec {shlex.quote(shell)} -c {shlex.quote(command)}"
    # A line end after a last backslash would remove it.
    return "\n".join([*lines, command]) + "\n" * (not command.endswith("\\"))


def _input_of(given: str) -> str:
    end = "INPUT"
    while end in given:
        end += "_"
    parts = ENV_REFERENCE.split(given)
    if len(parts) == 1:
        return f"exec <<'{end}'\n{given}{end}"
    # Only a here-document without quotes can take a secret.
    texts = (
        f"${{env:{part}}}" if n % 2 else as_command(re.sub(r"([\\$`])", r"\\\1", shown(part)))
        for n, part in enumerate(parts)
    )
    return f"exec <<{end}\n{''.join(texts)}{end}"


def name_for(command: str) -> str:
    """After the first program that does the work: `cd /srv && nice python report.py -v` is `report`."""
    for step in re.split(r"[;&|(){}]+", _ASIDES.sub(" ", command)):
        words = [word.strip("'\"") for word in step.split()]
        if words and words[0] in PREPARATIONS:
            continue
        for word in words:
            program = PurePosixPath(word).name
            name = re.sub(r"\W+", "_", _SCRIPT_EXTENSION.sub("", program)).strip("_")
            if name and not (LAUNCHERS.fullmatch(program) or _NO_PROGRAM.search(word)):
                return name[:40]
    return "job"
