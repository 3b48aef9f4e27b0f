"""Pieces of projects that raise alerts."""

BASELINE = "baselines: {morning: {nodes: [report], committed: '06:00', notify: [c]}}"
REPORT = "report: {shell: x, schedule: daily 01:00, expected: 10m}\n"


def notifying(*names):
    return "".join(f"{name}: {{shell: x, schedule: daily 01:00, notify: [c]}}\n" for name in names)


def ids(names):
    return [f"{name}@2026-03-10T01:00" for name in names]


def fail(project, name, log=None):
    if log:
        project.write_log(name, log.encode())
    project.finish(name, code=1)


def fix(project, *names):
    project.operate("rerun", *names)
    project.finish(*ids(names))


def outcomes(project):
    return [(alert.state, alert.error) for alert in reversed(project.workspace.events.alerts())]


def text_of(messages):
    return "\n".join(f"{message['title']}\n{message['message']}" for message in messages)
