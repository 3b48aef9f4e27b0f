"""Turns a cron job's command into a script that runs it as cron would, and finds a name for it."""

import re
import shlex
from collections.abc import Mapping
from pathlib import PurePosixPath

from dawnline.core.common.env_references import ENV_REFERENCE, for_display
from dawnline.core.importers.escaping import escape_for_shell_key, split_at_references, with_shell_variables

# These programs only start another one, which gives the job a better name.
LAUNCHERS = re.compile(
    r"(?:ba|da|z|k)?sh|(?:python|php|perl|ruby)[\d.]*|node|java|Rscript|env|nice|ionice|nohup|timeout|time"
    r"|flock|sudo|exec|chronic|cronic|run-parts|run-one|docker|npm|bundle|uv|poetry|run"
)
# These commands only prepare for the real work, so a job is not named after them.
PREPARATIONS = frozenset(
    {"cd", "test", "[", "[[", ".", "source", "export", "sleep", "set", "umask", "command"}
)
# These parts of a command never hold the name of its program.
_IGNORED_FOR_NAME = re.compile(
    r"\$\{[^}]*\}"  # ${HOME}
    r"|\$\([^)]*\)"  # $(date)
    r"|\d*>&?\s*\S+"  # > out.log or 2>&1
    r"|\s#.*"  # a comment
    r"|\s-e\s+'[^']*'"  # the code in perl -e 'code'
    r"|\b(?:if|then|do|fi|done)\b\s"  # the shell's keywords
)
_CRON_DEFAULT_SHELL = "/bin/sh"
# Every task runs in bash, but cron uses sh. The two shells may give different results for this syntax.
_DIFFERS_IN_BASH = re.compile(
    r"&>"  # job &> out.log
    r"|\|&"  # job |& tee
    r"|<<<"  # job <<< text
    r"|[<>]\("  # diff <(a) <(b)
    r"|\[\["  # [[ -f file ]]
    r"|(?<!\$)\(\("  # ((n++))
    r"|=="  # [ a == b ]
    r"|\$['\[]"  # $'\n' or $[1+2]
    r"|=\("  # list=(a b)
    r"|\{[^{}\s]*(?:,|\.\.)[^{}\s]*\}"  # {a,b} or {1..3}
    r"|\$\{(?!env:)(?:!|\w+(?:[/^,\[]|:[^-=?+]))"  # ${!name}, ${name/a/b}, ${name[0]} or ${name:0:2}
    r"|\$\{?(?:0|RANDOM|BASH\w*|E?UID|HOSTNAME|SECONDS|PIPESTATUS)\b"  # variables that bash sets
    r"|(?:^|[;&|(]\s*)(?:source|pushd|popd|shopt|declare|let|time|function)\s"  # commands built into bash
    r"|pipefail"  # set -o pipefail
    r"|\becho\s(?:-[eE]|.*\\)"  # echo -e, or echo with a backslash
)
_NOT_A_PROGRAM = re.compile(
    r"^-"  # an option: -n
    r"|^\$\w+$"  # a variable: $PYTHON
    r"|^\d+\w?$"  # the number in nice -n 10 or timeout 5m
    r"|="  # an assignment: LANG=C
    r"|[./]lock$"  # the file in flock /tmp/job.lock
)
_SCRIPT_EXTENSION = re.compile(r"\.(?:sh|bash|py|pl|rb|php|js|jar|R)$")


def split_input(job_text: str) -> tuple[str, str]:
    r"""Return the command and its standard input.

    As in cron, the first `%` separates the two, each later `%` ends a line, and `\%` is a plain `%`.
    """
    replacements = {"%": "\n", r"\%": "%"}
    text = re.sub(r"\\.|%", lambda found: replacements.get(found[0], found[0]), job_text)
    command, _, stdin = text.partition("\n")
    if stdin and not stdin.endswith("\n"):
        stdin += "\n"
    return command.rstrip(), stdin


def script_of(command: str, stdin: str, shell: str | None, exported: Mapping[str, str]) -> str:
    """Return a bash script that runs the command as cron does: in the home folder, and with cron's shell."""
    lines = [f"export {name}={shlex.quote(value)}" for name, value in exported.items()]
    lines.append("cd ~ || exit")
    if stdin:
        lines.append(_here_document(stdin))
    shell = shell or _CRON_DEFAULT_SHELL
    shell_name = PurePosixPath(shell).name
    is_same_in_bash = shell_name == "bash" or (
        shell_name == "sh" and not _DIFFERS_IN_BASH.search(for_display(command))
    )
    if not is_same_in_bash:
        if shell_name.endswith("sh"):
            # The inner shell must read each secret from a variable. If the secret's value were put into
            # the text after -c, that shell would run the value as code.
            with_plain_variables = with_shell_variables(command)
            command = escape_for_shell_key(with_plain_variables)  # The step above removed the escapes.
        command = f"exec {shlex.quote(shell)} -c {shlex.quote(command)}"
    script = "\n".join([*lines, command])
    # The shell would drop a final backslash if a line end followed it.
    return script if command.endswith("\\") else f"{script}\n"


def _here_document(stdin: str) -> str:
    """Return the shell lines that make `stdin` the standard input of the rest of the script."""
    end_marker = "INPUT"
    while end_marker in stdin:
        end_marker += "_"
    if not ENV_REFERENCE.search(stdin):
        return f"exec <<'{end_marker}'\n{stdin}{end_marker}"
    # The input refers to a secret, and the shell expands variables only if the end marker has no quotes.
    # The shell then also acts on \, $ and ` in the rest of the text, so these must be escaped.
    body = ""
    for text, variable in split_at_references(stdin):
        body += escape_for_shell_key(re.sub(r"([\\$`])", r"\\\1", for_display(text)))
        if variable:
            body += f"${{env:{variable}}}"
    return f"exec <<{end_marker}\n{body}{end_marker}"


def name_for(command: str) -> str:
    """Name a job after the first program that does work: `cd /srv && nice python report.py` is `report`."""
    for step in re.split(r"[;&|(){}]+", _IGNORED_FOR_NAME.sub(" ", command)):
        words = [word.strip("'\"") for word in step.split()]
        if words and words[0] in PREPARATIONS:
            continue
        for word in words:
            program = PurePosixPath(word).name
            name = re.sub(r"\W+", "_", _SCRIPT_EXTENSION.sub("", program)).strip("_")
            if name and not (LAUNCHERS.fullmatch(program) or _NOT_A_PROGRAM.search(word)):
                return name[:40]
    return "job"
