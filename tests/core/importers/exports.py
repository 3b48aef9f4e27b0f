"""Builds FlowSpec documents for tests."""

DAILY = {"type": "Scheduler", "cron": "00 30 02 * * ?", "timezone": "Asia/Shanghai"}
DUCKDB = "project: shop\nconnections: {odps_first: {type: duckdb, path: w.duckdb}}\n"


def node(name, command="DIDE_SHELL", code="true", params=None, **keys):
    parameters = [{"name": key, "type": "System", "value": value} for key, value in (params or {}).items()]
    script = {"runtime": {"command": command}, "content": code, "parameters": parameters}
    outputs = {"nodeOutputs": [{"data": f"shop.{name}"}]}
    return {"id": f"id_{name}", "name": name, "script": script, "trigger": DAILY, "outputs": outputs, **keys}


def spec(*nodes, kind="CycleWorkflow", **depends):
    entries = [
        {"nodeId": f"id_{name}", "depends": [{"output": e} if isinstance(e, str) else e for e in edges]}
        for name, edges in depends.items()
    ]
    return {"version": "2.0.0", "kind": kind, "spec": {"nodes": list(nodes), "dependencies": entries}}
