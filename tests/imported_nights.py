"""Rows for `import history`: nights of a small project, in which each kind of trouble can be planted."""

NODES = """
    arrived: {check: {path: x.csv, every: 1m, for: 8h}, schedule: daily 01:00}
    load: {shell: x, schedule: daily 01:00, after: [arrived]}
    report: {shell: x, schedule: daily 01:00, after: [load]}
    done: {schedule: daily 01:00, after: [report]}
    hog: {shell: x, schedule: daily 01:05}
"""
SETTINGS = """
    timezone: Europe/Berlin
    pools: {default: 1}
    baselines: {morning: {nodes: [report], committed: '02:00'}}
"""
USUAL = "arrived 01:00 01:10, load 01:10 01:30, report 01:30 01:40"
TROUBLES = {
    "slow": "arrived 01:00 01:10, load 01:10 02:30, report 02:30 02:40",
    "check": "arrived 01:00 02:10, load 02:10 02:30, report 02:30 02:40",
    "failed": "arrived 01:00 01:10, load 01:10 02:08 failed, load 02:10 02:30, report 02:30 02:40",
    "person": "arrived 01:00 01:10, load 01:10 01:11 failed, load 02:10 02:30, report 02:30 02:40",
    "slot": "arrived 01:00 01:10, hog 01:05 02:10, load 02:10 02:30, report 02:30 02:40",
    "engine": "arrived 01:00 01:10, load 02:10 02:30, report 02:30 02:40",
}


def history(nights):
    """`nights` has a text such as USUAL for each day."""
    lines = ["node,scheduled,started,finished,state"]
    for day, night in nights.items():
        for run in night.split(", "):
            node, started, finished, *state = run.split()
            lines.append(f"{node},{day},{day}T{started},{day}T{finished},{state[0] if state else 'ok'}")
    return "\n".join(lines) + "\n"
