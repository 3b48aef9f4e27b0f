"""`make bench`, or `make bench ONLY=dispatch`. Each figure is a ratio of two things measured in this run."""

import compileall
import sys
import tempfile
from importlib import import_module
from pathlib import Path

BENCHMARKS = (
    "dispatch",
    "sql_tasks",
    "ssh",
    "dbt",
    "loops",
    "validate",
    "idle",
    "scale",
    "scale_postgres",
    "missed",
    "console",
    "accuracy",
    "odds",
    "trends",
    "first_rows",
    "forecast",
    "checks",
    "compare",
    "compare_memory",
    "wide_files",
    "warehouses",
    "workers",
)

for folder in ("core", "tui"):  # as an install does
    compileall.compile_dir(Path(__file__).parents[2] / folder, quiet=1)
for name in sys.argv[1:] or BENCHMARKS:
    if name not in BENCHMARKS:
        sys.exit(f"unknown benchmark {name!r}; there are {', '.join(BENCHMARKS)}")
    module = import_module(f"tests.benchmarks.{name}")
    print(f"\n{name}: {module.__doc__}", flush=True)
    # Beside the checkout rather than in /tmp, which may be memory: commits must reach a disk.
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=Path(__file__).parents[2]) as folder:
        module.run(Path(folder))
