"""A night with baselines, in each of the ways that they can stand."""

from datetime import timedelta

from dawnline.core.model.past_run import PastRun
from dawnline.core.model.requests import ImportHistory
from tests.projects import DAY, at

NODES = """
    export: {shell: x, schedule: daily 01:00, expected: 20m, owner: data-eng}
    clean: {shell: x, schedule: daily 02:00, expected: 12m, owner: data-eng, after: [export]}
    payments: {shell: x, schedule: daily 02:00, expected: 5m, owner: finance-data}
    facts: {shell: x, schedule: daily 02:00, expected: 70m, after: [clean]}
    ready: {schedule: daily 02:00, after: [facts, payments]}
    report: {shell: x, schedule: daily 02:00, expected: 40m, after: [ready]}
    stock: {shell: x, schedule: daily 06:00, expected: 30m}
    """
SETTINGS = """
    channels: {oncall: "${env:ONCALL_URL}"}
    baselines:
      morning: {nodes: [report], committed: "06:00", margin: 45m, notify: [oncall]}
      suppliers: {nodes: [stock], committed: "08:00"}
    """


def promising(night, status, nodes=NODES, settings=SETTINGS):
    """`clean` has run since 02:00, and the longer it has, the worse `morning` stands."""
    if status == "unknown":
        nodes = nodes.replace(" expected: 70m,", "")
    project = night(nodes, settings)
    for time_of_day in ("01:00", "01:20"):
        project.go_to(time_of_day)
    project.finish("export")
    for time_of_day in ("02:00", "02:05"):
        project.go_to(time_of_day)
    project.write_log("payments", b"503 from the gateway\n")
    project.write_log("clean", b"cleaning orders\n")
    project.finish("payments", code=int(status == "blocked"))
    project.go_to({"safe": "02:10", "unknown": "02:10", "overtime": "04:00"}.get(status, "03:00"))
    project.review()
    return project


def uncertain(night):
    """It is a Tuesday, on which `facts` is slow. The estimate is safe, but `report` varies a lot."""
    runs = {"facts": [], "report": []}
    for age in range(1, 36):
        day = DAY - timedelta(age)
        start = int(at(f"{day}T02:00"))
        middle = start + (48 if day.weekday() == 1 else 20) * 60
        runs["facts"].append(PastRun(start, middle, "succeeded", start))
        runs["report"].append(
            PastRun(middle, middle + (40, 75, 60, 90, 50)[age % 5] * 60, "succeeded", start)
        )
    project = night(
        """
        facts: {shell: x, schedule: daily 02:00}
        report: {shell: x, schedule: daily 02:00, after: [facts]}
        """,
        "baselines: {morning: {nodes: [report], committed: '04:00', margin: 1m}}",
    )
    project.ask(ImportHistory(runs))
    project.go_to("02:00")
    project.go_to("02:10")
    return project
