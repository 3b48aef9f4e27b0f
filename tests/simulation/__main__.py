"""`make simulate`, or `make simulate SEEDS="5000 5001"` for the seeds from one number up to another."""

import os
import sys
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.simulation.nights import simulate


def tally_of(seed):
    """None if it failed."""
    with TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as folder:
        try:
            return simulate(Path(folder), seed)
        except Exception:
            print(f"seed {seed}: {traceback.format_exc(limit=-3)}", flush=True)
            return None


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1:] or [300]))
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(tally_of, seeds, chunksize=2))
    totals = sum(filter(None, results), Counter())
    judged = ", ".join(f"{number:,} {name.replace('_', ' ')}" for name, number in totals.items())
    print(f"{len(seeds):,} seeds, {judged}, {results.count(None)} failed")
    sys.exit(None in results)
