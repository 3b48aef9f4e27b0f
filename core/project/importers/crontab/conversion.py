"""From a crontab to a workflow."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath

from dawnline.core.errors import Mistake, ProjectError
from dawnline.core.project.importers.credentials import Credentials, is_secret, passed_on, variables_in
from dawnline.core.project.importers.crontab.commands import name_for, script_of, split_input
from dawnline.core.project.importers.crontab.lines import Job, Variable, read_lines
from dawnline.core.project.importers.crontab.times import REBOOT
from dawnline.core.project.importers.crontab.user_column import USER_COLUMN, find_user_column
from dawnline.core.project.importers.escaping import as_command, as_value
from dawnline.core.project.importers.existing import Existing
from dawnline.core.project.importers.marks import Mark, mark_of
from dawnline.core.project.importers.proposal import NewNode, Proposal
from dawnline.core.project.importers.zones import machine_zone
from dawnline.core.project.references import ENV_REFERENCE, VARIABLE_NAME

STANDARD_INPUT = "<stdin>"
_ADVICE = {
    "MAILTO": "no mail is sent: output goes to each attempt's log, and `notify` reports failures",
    "TZ": "TZ is passed to the commands but, as in cron, moves no schedule; a node's `timezone` does",
    "RANDOM_DELAY": "RANDOM_DELAY has no effect: the jobs start on time",
}


def propose_crontab(
    existing: Existing, file: str, text: str, is_system: bool | None, timezone: str | None
) -> Proposal:
    """Where `is_system` or `timezone` is None, the file and this machine decide."""
    entries = read_lines(file, text)
    jobs = [entry for entry in entries if isinstance(entry, Job)]
    zone = timezone or machine_zone()
    proposal = Proposal(existing, zone or "UTC")
    if zone is None:
        proposal.warn(
            file, "this machine's zone has no name, so jobs without CRON_TZ are in UTC; see --timezone"
        )
    if is_system is None:
        is_system, is_sure = find_user_column(file, text, jobs)
        if not is_sure:
            taken, flag = ("a user", "--user") if is_system else ("the start of the command", "--system")
            proposal.warn(file, f"the sixth field was taken for {taken}; if it is not, import with {flag}")
    if is_system:
        _check_users(file, jobs, proposal)
    table = _Table(proposal, file, zone or "UTC", is_system=is_system)
    for entry in entries:
        if isinstance(entry, Variable):
            table.set_variable(entry)
        else:
            table.note_job(entry)
    table.add_jobs()
    return proposal


def _check_users(file: str, jobs: list[Job], proposal: Proposal) -> None:
    cause = "expected a user and then a command; for a crontab without users, give --user"
    if mistakes := [Mistake(file, job.line, cause) for job in jobs if not USER_COLUMN.fullmatch(job.rest)]:
        raise ProjectError(mistakes)
    users = ", ".join(sorted({job.rest.split()[0] for job in jobs}))
    proposal.warn(file, f"tasks run as the engine's user, not as {users}; the user is kept as `owner`")


@dataclass(frozen=True, slots=True)
class _Task:
    """A job with the variables that hold for it, and without its secrets."""

    job: Job
    user: str | None
    command: str
    given: str
    plain: dict[str, str]
    concealed: dict[str, str]


class _Table:
    """Goes down the lines, as a variable holds only for the jobs below it."""

    def __init__(self, proposal: Proposal, file: str, zone: str, *, is_system: bool) -> None:
        self._proposal, self._file, self._zone, self._is_system = proposal, file, zone, is_system
        name = "crontab" if file == STANDARD_INPUT else PurePath(file).stem.strip(". ") or "crontab"
        self._workflow = proposal.add_workflow(name, file)
        self._credentials = Credentials()
        self._plain: dict[str, str] = {}
        self._concealed: dict[str, str] = {}
        self._seen: Counter[Mark] = Counter()
        self._tasks: dict[Mark, _Task] = {}

    def set_variable(self, variable: Variable) -> None:
        name, value, place = variable.name, variable.value, f"{self._file}:{variable.line}"
        if not VARIABLE_NAME.fullmatch(name):
            self._proposal.warn(place, f"{name!r} is left out: a shell cannot have a variable of that name")
            return
        self._plain.pop(name, None)
        self._concealed.pop(name, None)
        if is_secret(name, value) or self._credentials.conceal(value) != value:
            self._concealed[name] = self._credentials.reference(name, value)
            self._ask_for(self._concealed[name], place, f"{name} looks like a secret")
            return
        if value or name not in ("MAILTO", "CRON_TZ"):
            self._plain[name] = value
        if value and name in _ADVICE:
            self._proposal.warn(place, _ADVICE[name])
        elif name == "CRON_TZ" and value not in ("", self._zone):
            self._proposal.warn(
                place,
                f"the jobs below are scheduled in {value}, but the cron of Debian and Ubuntu ignores CRON_TZ;"
                f" if they ran there, change their `timezone` to {self._zone} to keep their times",
            )
        elif name == "PATH" and "$" in value:
            self._proposal.warn(place, "cron expands nothing in PATH, so its $ stays text here too")

    def note_job(self, job: Job) -> None:
        user, written = job.rest.split(None, 1) if self._is_system else (None, job.rest)
        command, given = (self._credentials.conceal(as_command(part)) for part in split_input(written))
        # The numbers of the variables for secrets depend on the other lines.
        when, work = job.schedule or job.when, (user, ENV_REFERENCE.sub("", f"{command}\n{given}"))
        facts = (when, work, sorted((self._plain | dict.fromkeys(self._concealed, "")).items()))
        self._seen[mark_of(facts)] += 1  # cron runs a repeated line twice
        place = (self._workflow.name, when, name_for(command))
        mark = mark_of((facts, self._seen[mark_of(facts)]), work, place)
        self._tasks[mark] = _Task(job, user, command, given, dict(self._plain), dict(self._concealed))

    def add_jobs(self) -> None:
        proposal = self._proposal
        for mark, task in self._tasks.items():
            place = f"{self._file}:{task.job.line}"
            if earlier := proposal.existing.marks.get(mark):
                proposal.leave_out(earlier)
                continue
            if earlier := proposal.existing.earlier_version(mark, self._tasks):
                node = proposal.add_version(earlier, mark, place)
            else:
                node = NewNode(proposal.claim_name(name_for(task.command), place, is_invented=True), mark, {})
            self._describe(node, task, place)
            self._workflow.nodes.append(node)

    def _describe(self, node: NewNode, task: _Task, place: str) -> None:
        proposal, name, job, command, given = self._proposal, node.name, task.job, task.command, task.given
        plain = {key: value for key, value in task.plain.items() if key != "CRON_TZ"}
        env = {key: as_value(value, proposal.variables) for key, value in plain.items()}
        exported = {key: as_command(plain[key]) for key, value in env.items() if value is None}
        is_reboot = job.when.lower() == REBOOT
        script = script_of(command, given, plain.get("SHELL"), exported)
        secrets = passed_on(each for each in variables_in(command) if each not in variables_in(script))
        keys = {
            "description": self._credentials.conceal_in_prose(job.description),
            "paused": is_reboot,
            "schedule": job.schedule or "manual",
            "timezone": task.plain.get("CRON_TZ", self._zone),
            "catchup": "none",
            "shell": script,
            "env": {key: value for key, value in env.items() if value is not None} | task.concealed | secrets,
            "owner": task.user,
        }
        node.keys.update(keys | node.keys)
        if not job.schedule:
            node.comments.append(f"In the crontab: {job.when}")
        self._ask_for(f"{command} {given}", place, f"the command of {name!r} seems to hold a secret")
        if is_reboot:
            proposal.warn(place, f"@reboot cannot be scheduled, so {name!r} is a paused, manual placeholder")
        elif not job.schedule:
            proposal.warn(place, f"{job.when!r} never fires, so {name!r} is manual")
        if given and re.search(r"\bdate\b[^|;&]*\+\S*$", command):
            proposal.warn(place, rf"as in cron, the command of {name!r} ends at its first %; was \% meant?")

    def _ask_for(self, text: str, place: str, cause: str) -> None:
        if variables := ", ".join(variables_in(text)):
            self._proposal.warn(
                place, f"{cause}, which was not copied: set {variables} where the engine runs"
            )
