"""Each kind of call, and each way to link, beside the fastest peer."""

from collections.abc import Iterator

from runner import MTPOOL, Bench, Plot, Table, merged, ratio, with_spread
from runner.contenders import glibc

CALLS = ["constant size", "variable size", "calloc", "realloc", "aligned", "batch", "above 128"]
# Blocks that each thread holds at once, and that as a multiple of bench/workloads/calls.c's own.
INPUTS = {"50 blocks": 1, "100,000 blocks": 2000}
LINKED_WORKLOADS = ["request", "churn", "tree"]


def run(bench: Bench) -> Iterator[Table | Plot]:
    yield from compare_calls(bench.briefly())
    yield from compare_linking(bench.briefly())


def compare_calls(bench: Bench) -> Iterator[Table]:
    cases = {f"{call}, {label}": live for call in bench.wanted(CALLS)
             for label, live in INPUTS.items()}
    if not cases:
        return
    ours = [bench.mtpool, *bench.rivals]
    # mtpool passes larger sizes to malloc, so there the question is what it adds.
    peers = {case: [glibc(bench.build)] if case.startswith("above 128") else bench.peers
             for case in cases}
    results = bench.measure("calls", merged(bench.jobs(case, ours + peers[case], live=live)
                                            for case, live in cases.items()))

    def row(case: str) -> list[str]:
        best, name = results.best(case, peers[case])
        return [case, with_spread(results.values(case, MTPOOL)),
                with_spread(results.values(case, name)), name,
                *(ratio(best / results.median(case, each.name)) for each in ours)]

    yield Table("calls", "Nanoseconds per block, and how many times as fast as the fastest peer. "
                "Above 128 bytes the peer is bare malloc.",
                ["call", "mtpool ns", "peer ns", "peer", *(each.name for each in ours)],
                list(map(row, cases)))


def compare_linking(bench: Bench) -> Iterator[Table]:
    workloads = bench.wanted(LINKED_WORKLOADS)
    if not workloads:
        return
    ways = [bench.mtpool.but("shared library"),
            bench.mtpool.through("mtpool-static", "static library", library="via-mtpool-static"),
            bench.mtpool.through("mtpool-plugin", "from a shared object"),
            bench.mtpool.through("mtpool-calls", "without inlining")]
    results = bench.measure("linking", merged(bench.jobs(workload, ways + bench.peers, work=0.5)
                                              for workload in workloads))
    yield Table("linking", "How many times as fast as the fastest peer, by way of linking.",
                ["workload", *(way.name for way in ways)],
                [[workload, *(ratio(results.best(workload, bench.peers)[0]
                                    / results.median(workload, way.name)) for way in ways)]
                 for workload in workloads])
