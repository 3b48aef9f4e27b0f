"""Converts a crontab to a workflow."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath

from dawnline.core.common.env_references import ENV_REFERENCE, VARIABLE_NAME
from dawnline.core.common.errors import Mistake, ProjectError
from dawnline.core.importers.credentials import Credentials, as_node_env, is_secret, variables_in
from dawnline.core.importers.crontab.commands import name_for, script_of, split_input
from dawnline.core.importers.crontab.lines import CronJob, CronVariable, read_lines
from dawnline.core.importers.crontab.times import REBOOT
from dawnline.core.importers.crontab.user_column import USER_COLUMN, find_user_column
from dawnline.core.importers.escaping import escape_for_shell_key, escape_for_value
from dawnline.core.importers.existing_project import ExistingProject
from dawnline.core.importers.import_marks import ImportMark, mark_of
from dawnline.core.importers.proposal import NewNode, Proposal
from dawnline.core.importers.zones import machine_zone

STANDARD_INPUT = "<stdin>"
_ENDS_IN_DATE_FORMAT = re.compile(r"\bdate\b[^|;&]*\+\S*$")  # Cron cuts `date +%F` to `date +`.
_WARNING_BY_VARIABLE = {
    "MAILTO": "no mail is sent: output goes to each attempt's log, and `notify` reports failures",
    "TZ": "TZ is passed to the commands, but as in cron it moves no schedule; for that, set `timezone`",
    "RANDOM_DELAY": "RANDOM_DELAY has no effect: the jobs start on time",
}


def propose_crontab(
    existing: ExistingProject, file: str, text: str, is_system: bool | None, timezone: str | None
) -> Proposal:
    """Convert a crontab's text. `is_system` says whether each job has a user before its command.

    If `is_system` or `timezone` is None, it is guessed from the file and this machine.
    """
    entries = read_lines(file, text)
    jobs = [entry for entry in entries if isinstance(entry, CronJob)]
    zone = timezone or machine_zone()
    proposal = Proposal(existing, zone or "UTC")
    if zone is None:
        proposal.warn(
            file, "this machine's zone has no name, so jobs without CRON_TZ are in UTC; see --timezone"
        )
    if is_system is None:
        is_system, is_sure = find_user_column(file, text, jobs)
        if not is_sure:
            guess = "a user" if is_system else "the start of the command"
            flag = "--user" if is_system else "--system"
            proposal.warn(file, f"the sixth field was taken for {guess}; if it is not, import with {flag}")
    if is_system:
        _check_users(file, jobs, proposal)
    converter = _CrontabConverter(proposal, file, zone or "UTC", is_system=is_system)
    for entry in entries:
        if isinstance(entry, CronVariable):
            converter.set_variable(entry)
        else:
            converter.read_job(entry)
    converter.add_jobs()
    return proposal


def _check_users(file: str, jobs: list[CronJob], proposal: Proposal) -> None:
    cause = "expected a user and then a command; for a crontab without users, give --user"
    if mistakes := [Mistake(file, job.line, cause) for job in jobs if not USER_COLUMN.fullmatch(job.rest)]:
        raise ProjectError(mistakes)
    users = ", ".join(sorted({job.rest.split()[0] for job in jobs}))
    proposal.warn(file, f"tasks run as the engine's user, not as {users}; the user is kept as `owner`")


@dataclass(frozen=True, slots=True)
class _JobInContext:
    """Holds a job without its secrets, and the variables that apply to it."""

    job: CronJob
    user: str | None
    command: str
    stdin: str
    plain_variables: dict[str, str]
    secret_variables: dict[str, str]  # Each has a `${env:NAME}` in place of its value


class _CrontabConverter:
    """Reads the lines in order, because a variable applies only to the jobs below it."""

    def __init__(self, proposal: Proposal, file: str, zone: str, *, is_system: bool) -> None:
        self._proposal = proposal
        self._file = file
        self._zone = zone
        self._is_system = is_system
        file_stem = "" if file == STANDARD_INPUT else PurePath(file).stem.strip(". ")
        self._workflow = proposal.add_workflow(file_stem or "crontab", file)
        self._credentials = Credentials()
        self._plain_variables: dict[str, str] = {}
        self._secret_variables: dict[str, str] = {}
        self._repeat_counts: Counter[ImportMark] = Counter()
        self._jobs: dict[ImportMark, _JobInContext] = {}

    def set_variable(self, variable: CronVariable) -> None:
        name = variable.name
        value = variable.value
        place = f"{self._file}:{variable.line}"
        if not VARIABLE_NAME.fullmatch(name):
            self._proposal.warn(place, f"{name!r} is left out: a shell cannot have a variable of that name")
            return
        self._plain_variables.pop(name, None)
        self._secret_variables.pop(name, None)
        if is_secret(name, value) or self._credentials.conceal(value) != value:
            self._secret_variables[name] = self._credentials.reference(name, value)
            self._warn_about_secrets(self._secret_variables[name], place, f"{name} looks like a secret")
            return
        # An empty MAILTO or CRON_TZ only turns that setting of cron off, so it is not kept as a variable.
        if value or name not in ("MAILTO", "CRON_TZ"):
            self._plain_variables[name] = value
        if value and name in _WARNING_BY_VARIABLE:
            self._proposal.warn(place, _WARNING_BY_VARIABLE[name])
        elif name == "CRON_TZ" and value not in ("", self._zone):
            self._proposal.warn(
                place,
                f"the jobs below are scheduled in {value}, but the cron of Debian and Ubuntu ignores CRON_TZ;"
                f" if they ran there, change their `timezone` to {self._zone} to keep their times",
            )
        elif name == "PATH" and "$" in value:
            self._proposal.warn(place, "cron does not expand variables in PATH, so its $ stays text here too")

    def read_job(self, job: CronJob) -> None:
        """Remember the job under its mark, by which a later import recognizes it. See import_marks.py."""
        # `job.rest` is the text after the time fields. In a system crontab, it starts with the user.
        user, command_and_input = job.rest.split(None, 1) if self._is_system else (None, job.rest)
        command, stdin = (
            self._credentials.conceal(escape_for_shell_key(part)) for part in split_input(command_and_input)
        )
        # A job such as @reboot has no schedule, so use its time as the crontab writes it (`job.when`).
        when = job.schedule or job.when
        # The mark leaves out each `${env:NAME}`, because a name such as PASSWORD_2 depends on other lines.
        work = (user, ENV_REFERENCE.sub("", f"{command}\n{stdin}"))
        variables = self._plain_variables | dict.fromkeys(self._secret_variables, "")
        content = (when, work, sorted(variables.items()))
        # Cron runs a repeated line twice, so each repeat gets its own mark.
        self._repeat_counts[mark_of(content)] += 1
        # In a later import, a job with the same work, or the same time and name, is a version of this one.
        time_and_name = (self._workflow.name, when, name_for(command))
        mark = mark_of((content, self._repeat_counts[mark_of(content)]), work, time_and_name)
        self._jobs[mark] = _JobInContext(
            job, user, command, stdin, dict(self._plain_variables), dict(self._secret_variables)
        )

    def add_jobs(self) -> None:
        """Add a node for each job, unless an earlier import has added the same job."""
        proposal = self._proposal
        for mark, source in self._jobs.items():
            place = f"{self._file}:{source.job.line}"
            if earlier := proposal.existing.marks.get(mark):
                proposal.leave_out(earlier)
                continue
            if earlier := proposal.existing.earlier_version(mark, self._jobs):
                node = proposal.add_changed_version(earlier, mark, place)
            else:
                name = proposal.claim_name(name_for(source.command), place, is_invented=True)
                node = NewNode(name, mark, {})
            self._fill_node(node, source, place)
            self._workflow.nodes.append(node)

    def _fill_node(self, node: NewNode, source: _JobInContext, place: str) -> None:
        proposal = self._proposal
        name = node.name
        job = source.job
        command = source.command
        stdin = source.stdin
        plain = {key: value for key, value in source.plain_variables.items() if key != "CRON_TZ"}
        escaped = {key: escape_for_value(value, proposal.variables) for key, value in plain.items()}
        # The script itself exports each value that cannot be escaped for `env`.
        exported = {key: escape_for_shell_key(plain[key]) for key, value in escaped.items() if value is None}
        is_reboot = job.when.lower() == REBOOT
        script = script_of(command, stdin, plain.get("SHELL"), exported)
        # If the script starts another shell, `script_of` has changed each `${env:NAME}` to a plain `${NAME}`.
        # The node's `env` must then set NAME.
        changed_names = [each for each in variables_in(command) if each not in variables_in(script)]
        plain_env = {key: value for key, value in escaped.items() if value is not None}
        keys = {
            "description": self._credentials.conceal_in_prose(job.description),
            "paused": is_reboot,
            "schedule": job.schedule or "manual",
            "timezone": source.plain_variables.get("CRON_TZ", self._zone),
            "catchup": "none",
            "shell": script,
            "env": plain_env | source.secret_variables | as_node_env(changed_names),
            "owner": source.user,
        }
        node.keys.update(keys | node.keys)  # A changed version of a job keeps its `paused`.
        if not job.schedule:
            node.comments.append(f"In the crontab: {job.when}")
        self._warn_about_secrets(
            f"{command} {stdin}", place, f"the command of {name!r} seems to hold a secret"
        )
        if is_reboot:
            proposal.warn(place, f"@reboot cannot be scheduled, so {name!r} is a paused, manual placeholder")
        elif not job.schedule:
            proposal.warn(place, f"{job.when!r} never fires, so {name!r} is manual")
        if stdin and _ENDS_IN_DATE_FORMAT.search(command):
            proposal.warn(place, rf"as in cron, the command of {name!r} ends at its first %; was \% meant?")

    def _warn_about_secrets(self, text: str, place: str, cause: str) -> None:
        if variables := ", ".join(variables_in(text)):
            self._proposal.warn(
                place, f"{cause}, which was not copied: set {variables} where the engine runs"
            )
