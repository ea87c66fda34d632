"""The ten workloads beside every peer."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import geometric_mean

from runner import (MTPOOL, Bench, BenchError, Contender, Plot, Results, Table, merged, ratio,
                    with_spread)
from runner.contenders import glibc

WORKLOADS = ["request", "churn", "big churn", "tree", "pipeline", "exchange", "spawn", "load",
             "tide", "aged"]
CROSS_CORES = ["pipeline", "exchange", "messages"]


def run(bench: Bench) -> Iterator[Table | Plot]:
    workloads = bench.wanted(WORKLOADS)
    if not workloads:
        return
    unsized = bench.mtpool.through("mtpool-unsized", "unsized free")
    ours = [bench.mtpool, *bench.rivals, unsized]
    floor = [bench.floor] if bench.floor else []
    everyone = [*ours, *bench.peers, *floor]
    check_calls_are_made(bench, workloads)
    results = bench.measure("speed", merged(bench.jobs(name, everyone) for name in workloads))
    yield from compare(bench, results, workloads, ours + floor, plot="speed")


def compare(bench: Bench, results: Results, workloads: list[str], ours: list[Contender], *,
            plot: str, prefix: str = "", remark: str = "") -> Iterator[Table | Plot]:
    """The times, and how `ours` compare with the peers. `prefix` starts the tables' names."""
    everyone = [*ours, *bench.peers]
    hops = [f" In {name}, a cache line took {results.median(name, MTPOOL, 'hop_after'):.0f} ns "
            "between cores." for name in workloads if name in CROSS_CORES]
    yield Table(prefix + "times",
                "Nanoseconds per block allocated and freed." + remark + "".join(hops),
                ["workload", *(each.name for each in everyone)],
                [[workload, *(with_spread(results.values(workload, each.name))
                              for each in everyone)] for workload in workloads])

    over_peer = {peer.name: [results.median(workload, peer.name) / results.median(workload, MTPOOL)
                             for workload in workloads] for peer in bench.peers}
    yield ratio_table(prefix + "each-peer", "How many times as fast mtpool is as each peer.",
                      workloads, over_peer)

    over_fastest = {each.name: lead(bench, results, workloads, each.name) for each in ours}
    table = ratio_table(prefix + "fastest-peer",
                        "How many times as fast as each workload's fastest peer." + remark,
                        workloads, over_fastest)
    fastest = [results.best(workload, bench.peers)[1] for workload in workloads]
    table.header = [*table.header, "fastest peer"]
    table.rows = [[*row, name] for row, name in zip(table.rows, [*fastest, ""])]
    yield table

    yield Plot(plot, f"""
        set title 'Speed, where the fastest peer of each workload is 1 (higher is better)'
        set style data histograms; set style fill solid noborder; set yrange [0:*]
        set xrange [-0.6:{len(workloads) - 0.4}]; set xtics scale 0
        plot for [i=2:last] $data using i:xtic(1) title columnhead""", workloads,
               {each.name: lead(bench, results, workloads, each.name)
                for each in [bench.mtpool, *bench.peers]})


def check_calls_are_made(bench: Bench, workloads: list[str]) -> None:
    """A compiler knows what malloc and free do, and may remove a pair of them."""
    spied = replace(glibc(bench.build).spied_on(), library="libspy.so")
    for workload in workloads:
        for job in replace(bench, scale=0.01).jobs(workload, [spied]).values():
            counts = job()
            if counts["mallocs"] < counts["operations"]:
                raise BenchError(f"{workload}: {counts['operations']:.0f} operations "
                                 f"made only {counts['mallocs']:.0f} calls of malloc")


def lead(bench: Bench, results: Results, workloads: list[str], name: str) -> list[float]:
    return [results.best(workload, bench.peers)[0] / results.median(workload, name)
            for workload in workloads]


def ratio_table(name: str, caption: str, workloads: list[str],
                columns: dict[str, list[float]]) -> Table:
    rows = [[workload, *map(ratio, values)]
            for workload, *values in zip(workloads, *columns.values())]
    means = [ratio(geometric_mean(column)) for column in columns.values()]
    return Table(name, caption, ["workload", *columns], [*rows, ["geometric mean", *means]])
