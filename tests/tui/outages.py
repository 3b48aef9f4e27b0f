"""A night on which a database is down, and the tasks that use it have failed."""

REFUSED = b'ERROR: connection to server at "db.example.com", port 5432 failed: Connection refused\n'
CONNECTIONS = """
connections:
  archive: {type: postgres, host: db.example.com, database: archive, maintenance: ["sun 02:00-04:00"]}
  pg: {type: postgres, host: db.example.com, database: shop}
  pg_old: {type: postgres, host: db.example.com, database: old}
pools: {default: 200}
"""
BASELINE = "baselines: {morning: {nodes: [report], committed: '06:00'}}\n"
LOADS = ["load_orders", "load_payments", "load_refunds", "load_stock"]


def outage(night, settings="", loads=LOADS):
    """At 01:10, the loads have failed with one error and `copy_old` with another. `late` is due at 01:30."""
    task = "shell: x, expected: 5m, schedule: daily 01:00"
    sales = [f"{name}: {{{task}, uses: [pg], owner: data-eng}}" for name in loads]
    finance = [
        f"copy_old: {{{task}, uses: [pg_old]}}",
        "late: {shell: x, expected: 5m, schedule: daily 01:30, uses: [pg]}",
        f"report: {{{task}, after: [{loads[0]}]}}",
    ]
    project = night({"sales": "\n".join(sales), "finance": "\n".join(finance)}, CONNECTIONS + settings)
    project.go_to("01:00")
    project.go_to("01:02")
    for name in loads:
        project.write_log(name, REFUSED)
    project.write_log("copy_old", b"ERROR: permission denied for table orders\n")
    project.finish(*loads, "copy_old", code=1)
    project.go_to("01:10")
    return project
