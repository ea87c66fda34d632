"""Real programs on the drop-in, beside every peer."""

import subprocess
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from runner import (MTPOOL, Bench, BenchError, Contender, Results, Sample, Table, figure, ratio,
                    with_spread)
from runner.process import TIMEOUT_SECONDS, clean_environment

PROGRAMS = ["python", "perl", "perl threads", "lua", "sqlite", "jq", "cmake", "g++", "git threads"]
LAUNCH = Path(__file__).parent.parent / "programs/launch"


@dataclass
class Program:
    name: str
    contender: Contender
    scratch: str

    def __call__(self) -> Sample:
        """GNU time reads the peak, because a child of this process would inherit ours."""
        settings = [f"{name}={value}" for name, value in self.contender.environment.items()]
        command = [str(LAUNCH), self.name.replace(" ", "_"), self.scratch,
                   "time", "--format=%M", "env", *settings]
        started = time.perf_counter()
        done = subprocess.run(command, env=clean_environment({}), text=True, capture_output=True,
                              timeout=TIMEOUT_SECONDS)
        seconds = time.perf_counter() - started
        # Anything else there may be the loader, saying that it has ignored LD_PRELOAD.
        if done.returncode != 0 or not done.stderr.strip().isdigit():
            raise BenchError(f"{self.name} on {self.contender.name}: {done.stderr.strip()}")
        return {"ms": seconds * 1000, "mib": int(done.stderr) / 1024,
                "checksum": zlib.crc32(done.stdout.encode())}


def as_malloc(peer: Contender) -> Contender:
    """The peer, made to serve malloc and new if it does not by itself."""
    if peer.replaces_malloc:
        return peer
    shim = peer.build / "bench/programs/.libs/mi_malloc.so"
    return peer.but(peer.name, LD_PRELOAD=f"{shim}:{peer.environment['LD_PRELOAD']}")


def measure(bench: Bench, title: str, programs: list[str], everyone: list[Contender]) -> Results:
    with TemporaryDirectory() as scratch:
        return bench.measure(title, {(program, each.name): Program(program, each, scratch)
                                     for program in programs for each in everyone})


def mean(results: Results, programs: list[str], name: str, metric: str) -> float:
    return geometric_mean(results.median(program, name, metric) for program in programs)


def run(bench: Bench) -> Iterator[Table]:
    programs = bench.wanted(PROGRAMS)
    if not programs:
        return
    everyone = [*(each.as_drop_in() for each in [bench.mtpool, *bench.rivals]),
                *map(as_malloc, bench.peers)]
    names = [each.name for each in everyone]
    results = measure(bench, "programs", programs, everyone)

    ours = mean(results, programs, MTPOOL, "ms")
    yield Table("program-times", "Milliseconds from start to exit. Lower is better.",
                ["program", *names],
                [*([program, *(with_spread(results.values(program, name, "ms")) for name in names)]
                   for program in programs),
                 ["mtpool's lead, geometric mean",
                  *(ratio(mean(results, programs, name, "ms") / ours) for name in names)]])
    yield Table("program-memory", "Peak resident MiB. Lower is better.", ["program", *names],
                [*([program, *(figure(results.median(program, name, "mib")) for name in names)]
                   for program in programs),
                 ["geometric mean",
                  *(figure(mean(results, programs, name, "mib")) for name in names)]])
