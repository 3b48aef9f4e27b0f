"""Time and peak memory of a comparison of two DuckDB tables, at 5 and at 50 million rows."""

from tests.benchmarks.orders import in_duckdb, measured, orders, our_command

# Each case has a title, SQL for the key, and the step that reorders the target's rows.
CASES = (
    ("ascending keys", "id", 1),
    ("scattered keys", "hash(id)", 1),
    ("text keys", "md5('key' || id)", 1),
    ("scattered keys, sides in different orders", "hash(id)", 1_000_003),
)


def run(folder):
    for title, key, step in CASES:
        first = None
        for rows in (5_000_000, 50_000_000):
            files = [folder / f"{n}.duckdb" for n in (0, 1)]
            queries = [orders(rows, changed=False), orders(rows, changed=True, step=step)]
            sides = [
                in_duckdb(file, f"select * replace ({key} as id) from ({query})")
                for file, query in zip(files, queries, strict=True)
            ]
            seconds, megabytes, differing = measured(our_command(folder, *sides))
            assert differing == rows // 1000
            first = first or seconds
            print(
                f"{title}, {rows:>10,} rows: {seconds:6.1f} s ({seconds / first:4.1f}x), {megabytes:.0f} MB",
                flush=True,
            )
            for file in files:
                file.unlink()
