"""Where a cost might jump: crowds, many pools, the limit, fork, and real-time threads."""

import sys
from collections.abc import Iterator
from statistics import median

from runner import MTPOOL, Bench, Contender, Table, figure, merged, ratio, with_spread

CROWDS = [64, 1000]
POOLS = [10, 100, 1000]
USUAL_POOLS = 1000  # as in bench/workloads/features.c
PARKED = 4000
CALLS_BESIDE_PARKED = {"limit": "allocate at the limit, evicting one block",
                       "count": "count a pool",
                       "destroy": "create, use and destroy a pool"}
RUSHING = 500
PATIENCE_MS = 1000  # as in bench/workloads/features.c
RUSHED_POOLS = {"full pool": "at its max of 100", "open pool": "with no max"}


def run(bench: Bench) -> Iterator[Table]:
    ours = [bench.mtpool, *bench.rivals]
    everyone = [*(each.as_drop_in() for each in ours),
                *(peer.by_first_door() for peer in bench.peers)]
    features = [each.through("mtpool-features", each.name) for each in ours]
    yield from crowds(bench.briefly(), everyone)
    yield from many_pools(bench, features)
    yield from beside_parked(bench, features)
    yield from fork_and_trim(bench.briefly(), features)
    yield from real_time(bench, everyone)


def crowds(bench: Bench, everyone: list[Contender]) -> Iterator[Table]:
    if not bench.wanted(["crowd"]):
        return
    cases = {f"crowd, {threads:,} threads": threads for threads in CROWDS}
    results = bench.measure("crowds", merged(bench.jobs(case, everyone, threads=threads)
                                             for case, threads in cases.items()))
    yield Table("cliff-crowds", "Nanoseconds per pair, and peak resident MiB, with mixed sizes. "
                "The column mtpool is the drop-in.",
                ["workload", *(each.name for each in everyone), "best peer over mtpool"],
                [[f"{case}: {unit}",
                  *(with_spread(results.values(case, each.name, metric)) for each in everyone),
                  ratio(results.best(case, bench.peers, metric)[0]
                        / results.median(case, MTPOOL, metric))]
                 for case in cases for unit, metric in [("ns", "ns"), ("MiB", "peak_mib")]])


def many_pools(bench: Bench, ours: list[Contender]) -> Iterator[Table]:
    if not bench.wanted(["many pools"]):
        return
    results = bench.measure("many pools", merged(
        bench.jobs(f"many pools, {count}", ours, live=count / USUAL_POOLS) for count in POOLS))
    yield Table("cliff-pools", "Nanoseconds per pair, each on a random one of many object pools.",
                ["pools", *(each.name for each in ours)],
                [[f"{count:,}", *(with_spread(results.values(f"many pools, {count}", each.name))
                                  for each in ours)] for count in POOLS])


def beside_parked(bench: Bench, ours: list[Contender]) -> Iterator[Table]:
    if not bench.wanted(["beside parked"]):
        return
    columns = {"alone": 1, f"beside {PARKED:,} parked threads": PARKED + 1}
    results = bench.measure("parked threads", merged(
        bench.jobs(f"beside parked, {column}", ours, threads=threads)
        for column, threads in columns.items()))
    yield Table("cliff-parked", "Nanoseconds for each call.", ["call", *columns],
                [[label(call, each),
                  *(with_spread(results.values(f"beside parked, {column}", each.name, metric))
                    for column in columns)]
                 for metric, call in CALLS_BESIDE_PARKED.items() for each in ours])


def unless_given_up(times: list[float]) -> str:
    """The other threads pause for a call that has waited a second, which ends the wait."""
    return "over a second" if median(times) > 0.95 * PATIENCE_MS else with_spread(times)


def fork_and_trim(bench: Bench, ours: list[Contender]) -> Iterator[Table]:
    pools = bench.wanted(RUSHED_POOLS)
    if not pools:
        return
    calls = ["fork", "trim"]
    results = bench.measure("fork and trim", merged(bench.jobs(pool, ours, threads=RUSHING)
                                                    for pool in pools))
    yield Table("cliff-fork", f"Milliseconds for one call, while {RUSHING} threads use one pool.",
                ["pool", *calls],
                [[label(RUSHED_POOLS[pool], each),
                  *(unless_given_up(results.values(pool, each.name, call)) for call in calls)]
                 for pool in pools for each in ours])


def real_time(bench: Bench, everyone: list[Contender]) -> Iterator[Table]:
    if not bench.wanted(["real time"]):
        return
    # One run each, since a run already reports the worst of some hundred requests.
    samples = {name: job() for (_, name, _), job in bench.jobs("real time", everyone).items()}
    if any(sample["refused"] for sample in samples.values()):
        print("skipping real time: no right to a real-time priority", file=sys.stderr)
        return
    yield Table("cliff-real-time", "Milliseconds for a real-time thread to take and free 6,000 "
                "blocks, while another allocating thread is preempted for 20 ms at a time.",
                ["request", *samples],
                [["slowest", *(figure(sample["worst_ms"]) for sample in samples.values())]])


def label(row: str, build: Contender) -> str:
    return row if build.name == MTPOOL else f"{row}, {build.name}"
