import re
import shutil
import subprocess
import sys

import pytest

from dawnline.core.common.errors import DawnlineError
from dawnline.core.tasks.command import command_for
from dawnline.core.tasks.python.definition import PythonTask
from tests.core.tasks.attempts import job_of, run

FILE = "my scripts/job.py"

WORKERS = """
import multiprocessing, pickle

def double(number):
    return 2 * number, __file__

if __name__ == "__main__":
    assert pickle.loads(pickle.dumps(double)) is double
    with multiprocessing.get_context({!r}).Pool(1) as pool:
        print(pool.map(double, [1, 2]))
"""

SCRIPTS = {
    "identity": '"""上海"""\nprint(__name__, __file__, __doc__, __spec__, sorted(globals()))',
    "arguments": "import sys\nprint(sys.argv)",
    "sibling": "import sibling, sys\nprint(sibling.NAME, sys.path[0])",
    "environment": "import sys\nprint(sys.prefix, sys.path)",
    "exit code": "raise SystemExit(7)",
    "exit message": "import sys\nsys.exit('no input')",
    "traceback": "def share(n):\n    return 1 / n\n\nshare(0)\n",
    "cause": "try:\n    {}['a']\nexcept KeyError as error:\n    raise ValueError('bad') from error\n",
    "thread": "import threading\nthreading.Timer(0, print, [1]).start()",
    "syntax": "print(1)\nif True print(2)\n",
    "at exit": "import atexit\nword = 'bye'\natexit.register(lambda: print(word))",
    "source": "import inspect\ndef f():\n    pass\nprint(inspect.getsource(f))",
    **{method: WORKERS.format(method) for method in ("fork", "spawn", "forkserver")},
}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "my scripts").mkdir()
    (tmp_path / "my scripts/sibling.py").write_text("NAME = 'next door'")
    return tmp_path.resolve()


@pytest.fixture(scope="module")
def other_python(tmp_path_factory):
    """A virtual environment without Dawnline, of the oldest Python that this machine has."""
    folder = tmp_path_factory.mktemp("venv")
    for python in filter(None, map(shutil.which, ("python3.8", "python3.9", "python3.10", sys.executable))):
        command = (python, "-m", "venv", "--without-pip", "--clear", folder)
        if subprocess.run(command, capture_output=True).returncode == 0:
            break
    return folder / "bin/python"


@pytest.mark.slow
@pytest.mark.parametrize("interpreter", [None, "my env/bin/python"])
@pytest.mark.parametrize("name", SCRIPTS)
def test_the_deployed_text_runs_as_python_would_run_the_file_even_after_an_edit(
    root, name, interpreter, other_python
):
    (root / "my env").symlink_to(other_python.parent.parent)
    (root / FILE).write_text(SCRIPTS[name], encoding="utf-8")
    plain = subprocess.run(
        [root / interpreter if interpreter else sys.executable, "-u", FILE, "a b", "-c"],
        cwd=root,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    task = PythonTask(FILE, SCRIPTS[name], interpreter=interpreter)
    job = job_of(root, task, params={"one": "a b", "two": "-c"})
    # Python 3.8 itself gives the file's path as it was typed. A task always has the absolute path.
    expected = re.sub(rf"(?<!\[')(?<!/){FILE}", f"{root}/{FILE}", plain.stdout)
    assert run(job) == (plain.returncode, expected)

    (root / FILE).write_text("print('edited')\n" * 9)
    assert run(job) == (plain.returncode, expected)


def test_a_deleted_file_still_runs_and_shows_its_lines_from_a_thread(root, other_python):
    text = (
        "import threading\ndef work():\n    raise OSError('deployed')\nthreading.Thread(target=work).start()"
    )
    for interpreter in (None, str(other_python)):
        _, log = run(job_of(root, PythonTask(FILE, text, interpreter=interpreter)))
        assert "    raise OSError('deployed')\n" in log


def test_modules_in_the_project_folder_shadow_nothing_of_ours(root):
    for name in ("dawnline", "json", "linecache", "traceback"):
        (root / f"{name}.py").write_text("raise SystemExit('shadowed')")
    assert run(job_of(root, PythonTask("job.py", "print('fine')"))) == (0, "fine\n")


def test_an_unwritable_scratch_file_is_a_plain_error(root):
    with pytest.raises(DawnlineError, match=r"cannot write .*gone"):
        command_for(job_of(root, PythonTask(FILE, "")), root / "gone/scratch")
