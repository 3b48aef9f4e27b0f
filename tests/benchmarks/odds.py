"""How close the forecast is on made-up nights, and whether its range and its chance of being late hold."""

import os
import random
from statistics import fmean, median

from tests.made_up_nights import PATTERNS, make_night

FIRST_SEED = int(os.environ.get("SEED") or 2000)  # The forecast was developed on seeds below 2000.
NIGHTS = int(os.environ.get("NIGHTS") or 200)
MIXES = (
    ("mondays", "tonight"),
    ("first", "step"),
    ("mondays", "first", "step", "tonight"),
    ("growth", "connection", "retries"),
)
SHARES = (0, 0.25, 0.5)
CHANCES = (0.2, 0.5, 0.8)


def judge(night, share, rng):
    """Return the error, whether the range held, a chance of being late, and whether the night was late."""
    odds = night.forecast(share).odds
    p10, p50, p90 = odds.finish_range
    # The committed time is chosen from the forecast alone, so it knows nothing of the real finish.
    committed = p50 + (p90 - p10) * rng.uniform(-0.7, 0.7)
    error = abs(p50 - night.finish) / night.length
    return error, p10 <= night.finish <= p90, odds.chance_after(committed), night.finish > committed


def report(title, folder, patterns, days):
    """Print one row, and return the results from a quarter of the way in."""
    rng = random.Random(FIRST_SEED)
    nights = [make_night(folder / f"{title}-{n}", FIRST_SEED + n, patterns, days) for n in range(NIGHTS)]
    by_share = {share: [judge(night, share, rng) for night in nights] for share in SHARES}
    cells = "".join(
        f"{median(each[0] for each in results):10.1%}{fmean(each[1] for each in results):6.0%}"
        for results in by_share.values()
    )
    print(f"{title:36}{cells}", flush=True)
    return by_share[0.25]


def run(folder):
    print(f"{NIGHTS} nights a row: the median error as a share of the night, and how often p10 to p90 held")
    print(f"{'pattern':36}{'at the start':>16}{'at a quarter':>16}{'halfway':>16}")
    results = []
    for patterns in [(), *((each,) for each in PATTERNS), *MIXES]:
        results += report(" + ".join(patterns) or "only noise", folder, patterns, 130)
    report("only noise, 4 days of history", folder, (), 4)
    print("targets at a quarter: an error of at most 5%, and a range that holds on 70% to 90% of the nights")
    print(f"\n{'chance given':>12}{'nights':>8}{'late':>6}")
    for chance in CHANCES:
        late = [is_late for _, _, given, is_late in results if abs(given - chance) <= 0.1]
        print(f"{chance:12.0%}{len(late):8}{fmean(late):6.0%}")
