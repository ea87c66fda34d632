"""Real programs on the drop-in, beside every peer; start-up; and profiling."""

import os
import sys
import time
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from runner import (MTPOOL, Bench, BenchError, Contender, Results, Sample, Table, figure, ratio,
                    with_spread)
from runner.process import clean_environment

PROGRAMS = ["python", "perl", "perl threads", "lua", "sqlite", "jq", "cmake", "g++", "git threads"]
LAUNCH = Path(__file__).parent.parent / "programs/launch"
SHORT_LIVED = ["ls", "-d", "/"]
STARTS = 100
# What turns an allocator's heap profiler on. Both then take a sample every 512 KiB.
PROFILERS = {MTPOOL: {"MTPOOL_PROFILE": "on"}, "jemalloc": {"MALLOC_CONF": "prof:true"}}


def run(bench: Bench) -> Iterator[Table]:
    everyone = bench.preloaded()
    yield from run_programs(bench, everyone)
    yield from start_up(bench, everyone)


def time_program(name: str, contender: Contender, scratch: str) -> Sample:
    started = time.perf_counter()
    done, mib = contender.run_measured(launcher=[LAUNCH, name.replace(" ", "_"), scratch])
    return {"ms": (time.perf_counter() - started) * 1000, "mib": mib,
            "checksum": zlib.crc32(done.stdout.encode())}


def mean(results: Results, programs: list[str], name: str, metric: str) -> float:
    return geometric_mean(results.median(program, name, metric) for program in programs)


def with_profilers(everyone: list[Contender]) -> dict[str, Contender]:
    """Those that have a profiler, with it on, under their usual names."""
    profiling = {each.name: each.but(f"{each.name}, profiling", **PROFILERS[each.name])
                 for each in everyone if each.name in PROFILERS}
    if "jemalloc" in profiling and not profiling["jemalloc"].serves("malloc"):
        print("skipping jemalloc's profiler: it was built without one", file=sys.stderr)
        del profiling["jemalloc"]
    return profiling


def run_programs(bench: Bench, everyone: list[Contender]) -> Iterator[Table]:
    programs = bench.wanted(PROGRAMS)
    if not programs:
        return
    names = [each.name for each in everyone]
    profiling = with_profilers(everyone)
    with TemporaryDirectory() as scratch:
        results = bench.measure("programs", {
            (program, each.name): partial(time_program, program, each, scratch)
            for program in programs for each in [*everyone, *profiling.values()]})

    def times(table: str, columns: list[str], last: str, means: list[float]) -> Table:
        return Table(table, "Milliseconds from start to exit. Lower is better.",
                     ["program", *columns],
                     [*([program, *(with_spread(results.values(program, name, "ms"))
                                    for name in columns)] for program in programs),
                      [f"{last}, geometric mean", *map(ratio, means)]])

    def over(name: str, other: str) -> float:
        return mean(results, programs, name, "ms") / mean(results, programs, other, "ms")

    yield times("program-times", names, "mtpool's lead", [over(name, MTPOOL) for name in names])
    yield Table("program-memory", "Peak resident MiB. Lower is better.", ["program", *names],
                [*([program, *(figure(results.median(program, name, "mib")) for name in names)]
                   for program in programs),
                 ["geometric mean",
                  *(figure(mean(results, programs, name, "mib")) for name in names)]])
    pairs = [name for off, on in profiling.items() for name in (off, on.name)]
    yield times("profiling", pairs, "time over mtpool's", [over(name, MTPOOL) for name in pairs])


def time_starts(contender: Contender, count: int) -> Sample:
    """With posix_spawn, which adds less of its own than subprocess does."""
    environment = clean_environment({**contender.environment, "LC_ALL": "C"})
    environment.pop("LD_LIBRARY_PATH", None)  # searching it would be charged to mtpool alone
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    started = time.perf_counter()
    for _ in range(count):
        child = os.posix_spawnp(SHORT_LIVED[0], SHORT_LIVED, environment, file_actions=silence)
        if os.waitpid(child, 0)[1] != 0:
            raise BenchError(f"{SHORT_LIVED[0]} failed on {contender.name}")
    return {"us": (time.perf_counter() - started) / count * 1e6}


def start_up(bench: Bench, everyone: list[Contender]) -> Iterator[Table]:
    for case in bench.wanted(["start-up"]):
        names = [each.name for each in everyone]
        count = max(1, int(STARTS * bench.scale))
        results = bench.measure(case, {(case, each.name): partial(time_starts, each, count)
                                       for each in everyone})
        yield Table("start-up", f"Microseconds from start to exit of `{' '.join(SHORT_LIVED)}`.",
                    ["process", *names],
                    [["short-lived",
                      *(with_spread(results.values(case, name, "us")) for name in names)]])
