"""Real programs and servers on the drop-in, beside every peer; start-up; and profiling."""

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
                    servers, with_spread)
from runner.process import clean_environment

PROGRAMS = ["python", "perl", "perl threads", "lua", "sqlite", "jq", "cmake", "g++", "git threads"]
LAUNCH = Path(__file__).parent.parent / "programs/launch"
# Each one's program, and what measures it.
SERVERS = {"redis": (servers.REDIS, servers.measure_redis),
           "rocksdb": ("db_bench", servers.measure_rocksdb)}
SHORT_LIVED = ["ls", "-d", "/"]
STARTS = 100
# What turns an allocator's heap profiler on. Both then take a sample every 512 KiB.
PROFILERS = {MTPOOL: {"MTPOOL_PROFILE": "on"}, "jemalloc": {"MALLOC_CONF": "prof:true"}}


def run(bench: Bench) -> Iterator[Table]:
    everyone = [*(each.as_drop_in() for each in [bench.mtpool, *bench.rivals]),
                *map(as_malloc, bench.peers)]
    yield from run_programs(bench, everyone)
    yield from load_servers(bench, everyone)
    yield from start_up(bench, everyone)


def as_malloc(peer: Contender) -> Contender:
    """The peer, made to serve malloc and new if it does not by itself."""
    if peer.replaces_malloc:
        return peer
    shim = peer.build / "bench/programs/.libs/mi_malloc.so"
    return peer.but(peer.name, LD_PRELOAD=f"{shim}:{peer.environment['LD_PRELOAD']}")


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


def load_servers(bench: Bench, everyone: list[Contender]) -> Iterator[Table]:
    wanted = bench.wanted(SERVERS)
    if not wanted:
        return
    jobs = {}
    for server in wanted:
        program, measure = SERVERS[server]
        for each in map(servers.in_front, everyone):
            servers.check_serves(each, program)
            jobs[server, each.name] = partial(measure, each, bench.scale)
    results = bench.measure("servers", {key: job for key, job in jobs.items()})
    yield Table("program-servers", "Thousands of operations a second, where higher is better, "
                "and peak resident MiB.", ["server", *(each.name for each in everyone)],
                [[f"{server}: {unit}",
                  *(with_spread(results.values(server, each.name, metric)) for each in everyone)]
                 for server in wanted for unit, metric in [("speed", "speed"), ("MiB", "mib")]])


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
