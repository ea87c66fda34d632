"""The five memory probes, and resident memory through bursts and lulls."""

from collections.abc import Iterator
from dataclasses import replace

from runner import Bench, Contender, Plot, Table, figure, merged

# What each probe reports, and mtpool's goal for it.
PROBES = {
    "survivors": ("MiB, 15 s after a spike with 200 survivors", 30),
    "spike": ("MiB, 3 s after a 460 MiB spike", 15),
    "density": ("bytes per byte asked for", 1.02),
    "phases": ("peak over live, from size to size", 1.05),
    "parked": ("KiB per parked thread", 50),
}
# Seconds into bench/workloads/bursts.c: the top of each burst, and the end of each lull.
MOMENTS = {"1.8": "burst of 300 MiB", "6.9": "lull", "7.8": "burst of 120 MiB", "12.9": "lull",
           "13.8": "burst of 400 MiB", "17.9": "lull"}
PROBES_AT_ONCE = 8  # each may hold 600 MiB
BURSTS_AT_ONCE = 4  # with more, the bursts would wait for a core and come late


def run(bench: Bench) -> Iterator[Table | Plot]:
    # Which free is called makes no difference to memory.
    everyone = [replace(each, doors=each.doors[:1])
                for each in [bench.mtpool, *bench.rivals, *bench.peers]]
    yield from probe(bench, everyone)
    yield from follow_bursts(bench, everyone)


def probe(bench: Bench, everyone: list[Contender]) -> Iterator[Table]:
    probes = bench.wanted(PROBES)
    if not probes:
        return
    jobs = merged(bench.jobs(name, everyone) for name in probes)
    results = bench.measure_together("memory probes", jobs, PROBES_AT_ONCE)
    yield Table("memory", "Resident memory. Lower is better.",
                ["probe", "goal", *(each.name for each in everyone)],
                [[f"{name}: {PROBES[name][0]}", str(PROBES[name][1]),
                  *(figure(results.median(name, each.name, "value")) for each in everyone)]
                 for name in probes])


def follow_bursts(bench: Bench, everyone: list[Contender]) -> Iterator[Table | Plot]:
    if not bench.wanted(["bursts"]):
        return
    results = bench.measure_together("bursts and lulls", bench.jobs("bursts", everyone),
                                     BURSTS_AT_ONCE)
    curves = {name: samples[0] for (_, name, _), samples in results.samples.items()}
    yield Table("bursts", "MiB resident through bursts and lulls.", ["at", *curves],
                [[f"{second} s: {moment}", *(figure(curve[second]) for curve in curves.values())]
                 for second, moment in MOMENTS.items()])
    yield Plot("bursts", """
        set title 'Resident memory through three bursts, with light traffic between them'
        set xlabel 'seconds'; set ylabel 'MiB'; set yrange [0:*]
        plot for [i=2:last] $data using 1:i with lines title columnhead""",
               list(curves[bench.mtpool.name]),
               {name: list(curve.values()) for name, curve in curves.items()})
