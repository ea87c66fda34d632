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
# As in bench/workloads/bursts.c: a burst starts one second into each period.
BURSTS_MIB = [300, 120, 400]
PERIOD_SECONDS = 6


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
    results = bench.measure_together("memory probes", jobs)
    yield Table("memory", "Resident memory. Lower is better.",
                ["probe", "goal", *(each.name for each in everyone)],
                [[f"{name}: {PROBES[name][0]}", str(PROBES[name][1]),
                  *(figure(results.median(name, each.name, "value")) for each in everyone)]
                 for name in probes])


def follow_bursts(bench: Bench, everyone: list[Contender]) -> Iterator[Table | Plot]:
    if not bench.wanted(["bursts"]):
        return
    # Staggered, so that no two bursts compete for the cores and come late.
    results = bench.measure_together("bursts and lulls", bench.jobs("bursts", everyone),
                                     gap_seconds=PERIOD_SECONDS / len(everyone))
    curves = {name: samples[0] for (_, name, _), samples in results.samples.items()}

    rows = []
    for number, mib in enumerate(BURSTS_MIB):
        periods = [[resident for second, resident in curve.items()
                    if (float(second) - 1) // PERIOD_SECONDS == number]
                   for curve in curves.values()]
        rows.append([f"peak of a {mib} MiB burst", *(figure(max(each)) for each in periods)])
        rows.append(["end of the lull after it", *(figure(each[-1]) for each in periods)])
    yield Table("bursts", "MiB resident through bursts and lulls.", ["when", *curves], rows)
    yield Plot("bursts", """
        set title 'Resident memory through three bursts, with light traffic between them'
        set xlabel 'seconds'; set ylabel 'MiB'; set yrange [0:*]
        plot for [i=2:last] $data using 1:i with lines title columnhead""",
               list(curves[bench.mtpool.name]),
               {name: list(curve.values()) for name, curve in curves.items()})
