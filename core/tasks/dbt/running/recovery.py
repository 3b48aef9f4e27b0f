"""Ends the sessions of a dbt task whose process has died. It can do that only on PostgreSQL."""

import json
import subprocess
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from dawnline.core.common.errors import DawnlineError
from dawnline.core.tasks.dbt.call import DbtCall
from dawnline.core.tasks.dbt.running.scratch_folders import scratch_folder
from dawnline.core.tasks.dbt.running.work import DbtWork
from dawnline.core.tasks.server_work import Recovery, ServerWorkRecord, WorkEnd

MAY_STILL_RUN = "dbt's query may still be running on the database server"
_ADAPTERS_WITH_TAGS = ("postgres",)
_CONFIRMATION = "dawnline: no session is left"
_MACRO = """
{% macro end_sessions(tag) %}
  {% do run_query("reset role") %}
  {% for _ in range(100) %}
    {% do run_query("select pg_stat_clear_snapshot()") %}
    {% set ended = run_query(
      "select pg_terminate_backend(pid) from pg_stat_activity where application_name like '% " ~ tag ~ "'"
    ) %}
    {% if ended | length == 0 %}{{ print("CONFIRMATION") }}{{ return("") }}{% endif %}
    {% do run_query("select pg_sleep(0.1)") %}
  {% endfor %}
{% endmacro %}
""".replace("CONFIRMATION", _CONFIRMATION)
_LONGEST_SECONDS = 120


def session_tag(scratch: Path) -> str:
    """Return the text that ends the `application_name` of the attempt's sessions."""
    return f"dawnline-{scratch.name.partition('.')[0]}"


def recovery_for(work: DbtWork) -> Recovery | None:
    if work.adapter not in _ADAPTERS_WITH_TAGS:
        return None
    return Recovery(f"{__name__}:end_sessions", asdict(work.call))


def end_sessions(record: ServerWorkRecord, details: dict[str, Any]) -> None:
    """This runs in a recovery process. It logs in through dbt, which alone can read the profile."""
    call = DbtCall(**details)
    try:
        hide = call.mask()
        output = hide(_run_macro(call, record.handle()))
    except (DawnlineError, OSError) as error:
        output = str(error)
    except subprocess.TimeoutExpired:
        output = "the server did not answer"
    if _CONFIRMATION in output:
        end = WorkEnd(reason="dbt's query was cancelled, or had already ended")
    else:
        print(output.strip())
        end = WorkEnd(reason=f"{MAY_STILL_RUN}; cannot cancel it", may_still_run=True)
    print(f"dawnline: {end.reason}")
    record.finish(end)


def _run_macro(call: DbtCall, tag: str) -> str:
    """Run the macro in an empty project that has the same profile, which is quick to parse."""
    settings = yaml.safe_load(Path(call.files, call.inner_folder, "dbt_project.yml").read_bytes())
    kept = {key: settings[key] for key in ("name", "profile", "flags") if key in settings}
    with scratch_folder(call.files) as folder:
        project = Path(folder, call.inner_folder)
        (project / "macros").mkdir(parents=True)
        (project / "dbt_project.yml").write_text(yaml.safe_dump(kept))
        (project / "macros/end_sessions.sql").write_text(_MACRO)
        options = [*call.options(Path(folder), project / "target"), "--args", json.dumps({"tag": tag})]
        return subprocess.run(
            [call.executable, "run-operation", "end_sessions", *options, "--quiet", "--print"],
            cwd=call.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=_LONGEST_SECONDS,
            check=False,
        ).stdout
