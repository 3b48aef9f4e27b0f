"""Decides from dbt's own results whether a node has succeeded, and says so in its log."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dawnline.core.common.plain_text import shortened
from dawnline.core.common.wording import count, first_names
from dawnline.core.tasks.dbt.running.work import DbtWork
from dawnline.core.tasks.result_file import ResultFile

Result = dict[str, Any]  # an entry of dbt's run_results.json
GOOD_STATUSES = ("success", "pass", "warn")
_KEPT_FOR_HOOKS = (
    *("unique_id", "status", "message", "failures"),
    *("execution_time", "timing", "thread_id", "adapter_response"),
)
# DuckDB says this if another program has its file open, such as a check or a person's own client.
BUSY_FILE_ERROR = "Conflicting lock is held"
WAITING_FOR_FILE = "dawnline: waiting for the database file, which another program has open"
_LONGEST_REASON = 300
_COMPILED_PATH = re.compile(r"^[\d: ]*compiled code at .*\n?", re.MULTILINE)


def report(
    work: DbtWork,
    results: Sequence[Result],
    error: str | None,
    scratch: Path,
    hide: Callable[[str], str],
    warning: str | None = None,
) -> int:
    """Record how the attempt ended, and return its exit code. `error` is why dbt itself stopped."""
    by_id = {each["unique_id"]: each for each in results}
    failed = [each for each in results if each["status"] not in (*GOOD_STATUSES, "skipped")]
    warned = [each for each in results if each["status"] == "warn"]
    for result in results:
        if result.get("compiled_code") and (result in failed + warned or not _is_test(result)):
            print(hide(f"\nCompiled SQL of {_name(result)}:\n{result['compiled_code'].strip()}"))
    unproven = [each for each in work.resources if by_id.get(each, {}).get("status") not in GOOD_STATUSES]
    problem = _describe_failures(failed) or error
    if unproven and not problem:
        problem = f"dbt gave no result for {first_names(unproven)}; is it disabled with this day's vars?"
    values = {
        "rows_affected": [str(rows) for each in results if (rows := _rows_affected(each)) is not None],
        "failed_tests": [_test_summary(each) for each in failed if _is_test(each)],
        "warned_tests": [_test_summary(each) for each in warned],
    }
    result_file = ResultFile(scratch)
    with suppress(OSError):
        result_file.add({name: texts for name, texts in values.items() if texts})
    if work.cycle_file and not work.hooks:
        _add_to_cycle(work.cycle_file, results, hide)
    if problem:
        reason = shortened(" ".join(hide(problem).split()), _LONGEST_REASON)
        print(f"\ndawnline: {reason}")
        result_file.set_failure_reason(reason)
        return 1
    if warning := "; ".join(filter(None, (warning, _describe_tests(warned, "warned") if warned else None))):
        print(f"\ndawnline: warning: {warning}")
        result_file.set_warning(warning)
    return 0


def without_temporary_paths(text: str) -> str:
    """Remove the lines that point to compiled SQL. Those files are deleted, and the log has the SQL."""
    return _COMPILED_PATH.sub("", text)


def results_of_cycle(work: DbtWork) -> list[Result]:
    """Return the last result of each resource that was built or tested on this machine in the cycle."""
    found = {}
    with suppress(FileNotFoundError), open(work.cycle_file or os.devnull) as lines:
        for line in lines:
            with suppress(ValueError):  # A full disk may have cut the line short.
                result = json.loads(line)
                found[result["unique_id"]] = result
    return list(found.values())


def members_built(work: DbtWork, results: Sequence[Result]) -> list[str]:
    """Return the ids whose schemas `on-run-end` hooks get. A model of another machine counts as built."""
    statuses = {each["unique_id"]: each["status"] for each in results}
    default = "success" if work.has_workers else "skipped"
    statuses = dict.fromkeys(work.members, default) | statuses  # A test may store its failures in a schema.
    return [each for each, status in statuses.items() if status in GOOD_STATUSES]


def _add_to_cycle(path: str, results: Sequence[Result], hide: Callable[[str], str]) -> None:
    kept = [{key: each.get(key) for key in _KEPT_FOR_HOOKS} for each in results]
    lines = "".join(json.dumps(each | {"message": hide(each["message"] or "")}) + "\n" for each in kept)
    with suppress(OSError), open(path, "ab", buffering=0) as file:  # One write keeps the lines together.
        file.write(lines.encode())


def _is_test(result: Result) -> bool:
    return bool(result["unique_id"].startswith(("test.", "unit_test.")))


def _name(result: Result) -> str:
    kind, _, name = result["unique_id"].split(".", 2)
    return str(name.partition(".")[0] if kind == "test" else name)  # A generic test's id ends with a hash.


def _rows_affected(result: Result) -> int | None:
    rows = (result.get("adapter_response") or {}).get("rows_affected")
    is_table = not _is_test(result) and not result["unique_id"].startswith("operation.")
    return rows if is_table and isinstance(rows, int) and rows >= 0 else None


def _test_summary(result: Result) -> str:
    if result["status"] == "error":
        return f"{_name(result)} (could not run)"
    if result["unique_id"].startswith("unit_test."):
        return f"{_name(result)} (unit test)"
    return f"{_name(result)} ({count(result['failures'] or 0, 'row')})"


def _describe_tests(tests: Sequence[Result], verb: str) -> str:
    return f"{count(len(tests), 'test')} {verb}: {first_names([_test_summary(each) for each in tests], 3)}"


def _describe_failures(failed: Sequence[Result]) -> str | None:
    for result in failed:
        if not _is_test(result):
            kept = without_temporary_paths(result["message"] or result["status"]).splitlines()
            # The first line only says which model it is, as in "Database Error in model orders (...)".
            kind, has_place, _ = kept[0].partition(" in ")
            return f"{kind}: {' '.join(kept[1:])}" if has_place and len(kept) > 1 else " ".join(kept)
    return _describe_tests(failed, "failed") if failed else None
