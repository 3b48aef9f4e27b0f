"""Runs the deployed text in a Python task's process, as `python file.py` would run the file.

This module imports very little, so that it starts quickly and does not hide the task's own modules.
Other interpreters and other hosts run its text, so it must import nothing of Dawnline, and must work in
Python 3.8.
"""

import os
import sys


def run_on_host(namespace: "dict[str, object]", file: str, text: str) -> None:
    """Run the deployed `text` on another host, where the arguments arrive as environment variables."""
    number = 0
    while f"DAWNLINE_ARGUMENT_{number}" in os.environ:
        sys.argv.append(os.environ.pop(f"DAWNLINE_ARGUMENT_{number}"))
        number += 1
    run(namespace, file, os.path.abspath(file), text)


def run(namespace: "dict[str, object]", file: str, path: str, text: str) -> None:
    """Run the deployed `text`. The scratch file that script.py writes calls this with its own globals.

    `namespace` is that of `__main__`, or its copy in a multiprocessing worker.
    `file` is the file's name as the workflow gives it, and `path` is its absolute path.
    """
    scratch = str(namespace["__file__"])
    if sys.path[0] == os.path.dirname(os.path.realpath(scratch)):  # Before 3.11, Python has no -P.
        del sys.path[0]
    if _text_on_disk(path) != text:
        _use_deployed_text(scratch, path, text)
    namespace["__file__"] = path
    sys.argv[0] = file
    if namespace["__name__"] == "__main__":
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    try:
        exec(compile(text, path, "exec", dont_inherit=True), namespace)
    except SystemExit:
        raise
    except BaseException as error:
        if isinstance(error, SyntaxError) and error.filename == path and error.lineno:
            # The compiler quotes the file on disk, whatever text it was given.
            error.text = "".join(text.split("\n")[error.lineno - 1 : error.lineno]) + "\n"
        task_frames = error.__traceback__.tb_next if error.__traceback__ else None
        sys.excepthook(type(error), error.with_traceback(task_frames), task_frames)
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else 1)


def _text_on_disk(path: str) -> "str | None":
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return None


def _use_deployed_text(scratch: str, path: str, text: str) -> None:
    """Make tracebacks and spawned workers use the deployed text, because the file on disk has changed."""
    import linecache
    import threading
    import traceback
    from multiprocessing import spawn

    def report_thread_error(failure: "threading.ExceptHookArgs") -> None:
        if failure.exc_type is not SystemExit:
            print(f"Exception in thread {failure.thread and failure.thread.name}:", file=sys.stderr)
            traceback.print_exception(failure.exc_type, failure.exc_value, failure.exc_traceback)

    def prepare_worker(name: str) -> "dict[str, object]":
        return {**usual_preparation(name), "init_main_from_path": scratch}

    # With no modification time, the entry is never checked against the disk.
    linecache.cache[path] = (len(text), None, [f"{line}\n" for line in text.split("\n")], path)
    sys.excepthook = traceback.print_exception
    threading.excepthook = report_thread_error
    usual_preparation = spawn.get_preparation_data
    spawn.get_preparation_data = prepare_worker
