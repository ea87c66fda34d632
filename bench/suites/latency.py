"""The slowest single calls."""

from collections.abc import Iterator

from runner import Bench, Plot, Table, with_spread

PERCENTILES = ["p50", "p99.9", "p99.99", "p99.999"]


def run(bench: Bench) -> Iterator[Table | Plot]:
    if not bench.wanted(["latency"]):
        return
    everyone = [bench.mtpool, *bench.rivals, *bench.peers]
    results = bench.measure("latency", bench.jobs("latency", everyone))
    yield Table("latency", "Nanoseconds for one call, with one reading of the clock.",
                ["percentile", *(each.name for each in everyone)],
                [[percentile, *(with_spread(results.values("latency", each.name, percentile))
                                for each in everyone)] for percentile in PERCENTILES])
