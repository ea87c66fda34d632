"""The memory probes, memory through bursts and lulls, and what giving it back costs."""

import re
from collections.abc import Iterator
from pathlib import Path

from runner import Bench, Contender, Plot, Table, figure, merged, with_spread

# What each probe reports.
PROBES = {
    "survivors": "MiB, 15 s after a spike with 200 survivors",
    "spike": "MiB, 3 s after a 460 MiB spike",
    "density": "bytes per byte asked for",
    "phases": "peak over live, from size to size",
    "parked": "KiB per parked thread",
}
DROP_IN_PROBES = {
    "thinned buffers": "MiB beyond live, 15 s after keeping 1 in 50",
    "thinned mixed": "the same for 1 in 1,000, with light traffic",
    "thinned small": "the same for 1 in 2,000",
    "idle after": "MiB, 15 s after four bursts of 200 MiB",
    "busy after": "the same, with steady small requests",
    "shifts": "peak over live, between small blocks and buffers",
}
# The probes that differ beside an idle thread: they wait as wait_seconds() in the harness says.
THREADED_PROBES = {
    "survivors": "MiB, 3 s after a spike with 200 survivors",
    "parked": "KiB per parked thread, 3 s later",
    "thinned buffers": "MiB beyond live, 3 s after keeping 1 in 50",
    "thinned mixed": "the same for 1 in 1,000, with light traffic",
    "thinned small": "the same for 1 in 2,000",
    "idle after": "MiB, 3 s after four bursts of 200 MiB",
    "busy after": "the same, with steady small requests",
}
CAP_SYS_ADMIN = 21
# As in bench/workloads/bursts.c: a burst starts one second into each period.
BURSTS_MIB = [300, 120, 400]
PERIOD_SECONDS = 6


def run(bench: Bench) -> Iterator[Table | Plot]:
    # Which free is called makes no difference to memory.
    peers = [peer.by_first_door() for peer in bench.peers]
    peers += [peer.as_in_servers() for peer in peers if peer.name == "jemalloc"]
    ours = [bench.mtpool, *bench.rivals]
    yield from probe(bench, ours, peers, idle_thread=False)
    yield from probe(bench, ours, peers, idle_thread=True)
    yield from follow_bursts(bench, ours + peers)
    yield from price_release(bench.briefly())


def what_is_counted() -> str:
    """bench/harness/held.c needs the right to see physical pages."""
    rights = re.findall(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[0]
    try:
        with open("/proc/kpageflags", "rb"):
            if int(rights, 16) >> CAP_SYS_ADMIN & 1:
                return "Memory that the kernel holds"
    except OSError:
        pass
    return "Resident memory (only root can add the released parts of huge pages)"


def probe(bench: Bench, ours: list[Contender], peers: list[Contender], *,
          idle_thread: bool) -> Iterator[Table]:
    threads = "a second, idle thread" if idle_thread else "one thread"
    described = {**PROBES, **DROP_IN_PROBES, **(THREADED_PROBES if idle_thread else {})}
    probes = bench.wanted(described)
    if not probes:
        return
    everyone = ours + peers
    preloaded = [each.as_drop_in() for each in ours] + peers
    jobs = merged(bench.jobs(name, everyone if name in PROBES else preloaded,
                             idle_thread=idle_thread) for name in probes)
    results = bench.measure_together(f"memory probes with {threads}", jobs)
    yield Table("memory-threaded" if idle_thread else "memory",
                f"{what_is_counted()}, in a process that starts with {threads}. Lower is better.",
                ["probe", *(each.name for each in everyone)],
                [[f"{name}: {described[name]}",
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
        periods = [[held for second, held in curve.items()
                    if (float(second) - 1) // PERIOD_SECONDS == number]
                   for curve in curves.values()]
        rows.append([f"peak of a {mib} MiB burst", *(figure(max(each)) for each in periods)])
        rows.append(["end of the lull after it", *(figure(each[-1]) for each in periods)])
    yield Table("bursts", f"{what_is_counted()}, in MiB, through bursts and lulls.",
                ["when", *curves], rows)
    yield Plot("bursts", """
        set title 'Memory through three bursts, with light traffic between them'
        set xlabel 'seconds'; set ylabel 'MiB'; set yrange [0:*]
        plot for [i=2:last] $data using 1:i with lines title columnhead""",
               list(curves[bench.mtpool.name]),
               {name: list(curve.values()) for name, curve in curves.items()})


def price_release(bench: Bench) -> Iterator[Table]:
    """Pages that were given back must be faulted in again, which is dearer in small ones."""
    workloads = bench.wanted(["tide", "slabs"])
    if not workloads:
        return
    settings = [bench.mtpool.as_drop_in().but(f"{huge}, {retain}", MTPOOL_HUGEPAGES=huge,
                                              MTPOOL_RETAIN=retain)
                for huge in ("on", "off") for retain in ("auto", "1G")]
    results = bench.measure("release", merged(bench.jobs(name, settings) for name in workloads))
    yield Table("release-cost", "Nanoseconds per block on the drop-in, at each MTPOOL_HUGEPAGES "
                "and MTPOOL_RETAIN.", ["workload", *(each.name for each in settings)],
                [[name, *(with_spread(results.values(name, each.name)) for each in settings)]
                 for name in workloads])
