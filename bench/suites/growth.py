"""From 1 to 1,000 threads, and at ten times the live set."""

from collections.abc import Iterator

from runner import MTPOOL, Bench, Plot, Results, Table, figure, merged, ratio, with_spread

THREADS = [1, 2, 64, 1000]
THREADED_WORKLOADS = ["request", "churn", "exchange"]
# The smaller live set of each, as a multiple of its usual one.
LIVE_SETS = {"churn": 1, "big churn": 0.2, "tree": 0.3}
WORK = 0.4


def run(bench: Bench) -> Iterator[Table | Plot]:
    yield from add_threads(bench.briefly())
    yield from add_blocks(bench.briefly())


def beside_fastest_peer(bench: Bench, results: Results, case: str) -> list[str]:
    best, name = results.best(case, bench.peers)
    return [case, with_spread(results.values(case, MTPOOL)),
            with_spread(results.values(case, name)), name,
            ratio(best / results.median(case, MTPOOL))]


def add_threads(bench: Bench) -> Iterator[Table | Plot]:
    workloads = bench.wanted(THREADED_WORKLOADS)
    if not workloads:
        return
    everyone = [bench.mtpool, *bench.peers]
    cases = {f"{workload}, {threads:,} thread{'s' * (threads > 1)}": threads
             for workload in workloads for threads in THREADS}
    results = bench.measure("threads", merged(bench.jobs(case, everyone, threads=threads, work=WORK)
                                              for case, threads in cases.items()))
    yield Table("threads", "Nanoseconds per block, as the same work is shared by more threads.",
                ["workload", "mtpool", "fastest peer", "which", "mtpool's speed"],
                [beside_fastest_peer(bench, results, case) for case in cases])

    yield Plot("threads", f"""
        set multiplot layout 1,{len(workloads)} margins 0.1,0.98,0.26,0.9 spacing 0.07
        set logscale y 2; set ylabel 'ns per block (lower is better)'; set xlabel 'threads'
        set key at screen 0.5,0.01 center bottom vertical maxrows 2
        do for [panel=1:{len(workloads)}] {{
            set title word('{' '.join(workloads)}', panel)
            first = (panel - 1) * {len(THREADS)}
            plot for [i=2:last] $data every ::first::first+{len(THREADS) - 1} \\
                using 0:i:xtic(1) with lines title columnhead(i)
            unset key; unset ylabel
        }}
        unset multiplot""", [str(threads) for threads in cases.values()],
               {each.name: [results.median(case, each.name) for case in cases]
                for each in everyone})


def add_blocks(bench: Bench) -> Iterator[Table]:
    cases = {f"{workload}, {LIVE_SETS[workload] * times:g}x live set": LIVE_SETS[workload] * times
             for workload in bench.wanted(LIVE_SETS) for times in (1, 10)}
    if not cases:
        return
    everyone = [bench.mtpool, *bench.peers]
    results = bench.measure("live set", merged(bench.jobs(case, everyone, live=live, work=WORK)
                                               for case, live in cases.items()))
    yield Table("live-set", "Nanoseconds per block, and peak resident MiB, as the live set grows "
                "tenfold.",
                ["workload", "mtpool", "fastest peer", "which", "mtpool's speed", "mtpool MiB",
                 "leanest peer MiB"],
                [[*beside_fastest_peer(bench, results, case),
                  figure(results.median(case, MTPOOL, "peak_mib")),
                  figure(results.best(case, bench.peers, "peak_mib")[0])] for case in cases])
