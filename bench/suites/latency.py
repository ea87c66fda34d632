"""The slowest single calls."""

from collections.abc import Iterator

from runner import Bench, Plot, Table, merged, with_spread

PERCENTILES = ["p50", "p99.9", "p99.99", "p99.999"]
# The first is mostly the cold start.
RUNS = {"2 cycles": 1, "10 cycles": 5}


def run(bench: Bench) -> Iterator[Table | Plot]:
    if not bench.wanted(["latency"]):
        return
    everyone = [bench.mtpool, *bench.rivals, *bench.peers]
    results = bench.briefly().measure("latency", merged(
        bench.jobs(f"latency, {run}", everyone, work=work) for run, work in RUNS.items()))
    yield Table("latency", "Nanoseconds for one call, with one reading of the clock.",
                ["percentile", *(each.name for each in everyone)],
                [[f"{percentile}, {run}",
                  *(with_spread(results.values(f"latency, {run}", each.name, percentile))
                    for each in everyone)] for run in RUNS for percentile in PERCENTILES])
