"""Measures in shuffled, interleaved rounds, and sums the samples up."""

import os
import random
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from .contenders import Contender
from .pages import HEAP_MIB, after_fetching_pages
from .placement import run_alike
from .process import BenchError, Sample

Measurement = Callable[[], Sample]
# A case's name, a contender's name, and perhaps one of the contender's doors.
Key = tuple[str, ...]
Item = TypeVar("Item")

# Every process starts cold, so only the machine needs warming: its clock, and its free pages.
WARM_UP_RUNS = 2
FEWEST_ROUNDS = 3
MOST_SMOKE_THREADS = 64
PROBE_BYTES = 700 << 20  # the most that a memory probe holds


@dataclass
class Results:
    samples: dict[Key, list[Sample]]

    def values(self, case: str, contender: str, metric: str = "ns") -> list[float]:
        """A value for each round, through the door that has the lowest median."""
        doors = [[sample[metric] for sample in samples]
                 for key, samples in self.samples.items() if key[:2] == (case, contender)]
        return min(doors, key=statistics.median)

    def median(self, case: str, contender: str, metric: str = "ns") -> float:
        return statistics.median(self.values(case, contender, metric))

    def best(self, case: str, among: Iterable[Contender], metric: str = "ns") -> tuple[float, str]:
        """The lowest median, and whose it is."""
        return min((self.median(case, each.name, metric), each.name) for each in among)

    def check_agreement(self) -> None:
        """Every run of a case must have read the same from its blocks."""
        first: dict[str, tuple[float, str]] = {}
        for (case, name, *_), samples in self.samples.items():
            for checksum in (sample["checksum"] for sample in samples if "checksum" in sample):
                expected, other = first.setdefault(case, (checksum, name))
                if checksum != expected:
                    raise BenchError(f"{case}: {name} and {other} read different data back")


@dataclass
class Bench:
    """The user's choices, and the means to measure."""

    build: Path
    mtpool: Contender
    rivals: list[Contender]  # other builds or settings of mtpool
    peers: list[Contender]
    are_peers_named: bool  # by --contenders
    floor: Contender | None
    only: list[str]  # the cases asked for; empty is all
    rounds: int
    variant: int
    scale: float  # of the work in each run: 1, but for a smoke test
    offered: set[str] = field(default_factory=set)  # what --workloads could have named

    def wanted(self, cases: Iterable[str]) -> list[str]:
        """The cases that --workloads leaves."""
        cases = list(cases)
        self.offered.update(map(workload_of, cases))
        return [case for case in cases if not self.only or workload_of(case) in self.only]

    def briefly(self) -> "Bench":
        """The same with fewer rounds, for a table that is slow or need not be precise."""
        return replace(self, rounds=min(self.rounds, max(FEWEST_ROUNDS, self.rounds // 2)))

    def preloaded(self) -> list[Contender]:
        """Everyone, made to serve a program that calls malloc."""
        return [*(each.as_drop_in() for each in [self.mtpool, *self.rivals]),
                *(peer.as_malloc() for peer in self.peers)]

    def jobs(self, case: str, contenders: Iterable[Contender], *, threads: int = 0,
             live: float = 1, work: float = 1,
             idle_thread: bool = False) -> dict[Key, Measurement]:
        """The program in bench/workloads/ that the case names, through every contender's doors."""
        if self.scale < 1:
            threads = min(threads, MOST_SMOKE_THREADS)
        arguments = [f"-v{self.variant}", f"-t{threads}", f"-l{live * self.scale:g}",
                     f"-w{work * self.scale:g}", *["-i"] * idle_thread, workload_of(case)]
        mib = HEAP_MIB.get(workload_of(case), 0) * live * self.scale
        return {(case, contender.name, door):
                after_fetching_pages(contender.job(door, *arguments), mib)
                for contender in contenders for door in contender.doors}

    def measure(self, title: str, jobs: Mapping[Key, Measurement]) -> Results:
        """A round to warm up, then `rounds` that count. A case's contenders run back to back, so
        that they meet the same weather, and in a new order each time."""
        results = Results({key: [] for key in jobs})
        if not jobs:
            return results
        cases = list(dict.fromkeys(key[0] for key in jobs))
        started = time.monotonic()
        for round_number in range(int(self.scale < 1), self.rounds + 1):  # smoke needs no warm-up
            stage = f"round {round_number} of {self.rounds}" if round_number else "warm-up"
            for case in shuffled(cases):
                show_progress(f"{title}: {stage}, {case}")
                keys = shuffled([key for key in jobs if key[0] == case])
                if round_number:
                    for key, sample in run_alike({key: jobs[key] for key in keys}).items():
                        results.samples[key].append(sample)
                else:
                    for key in keys[:WARM_UP_RUNS]:
                        jobs[key]()
            show_progress(f"{title}: {stage} done at {time.monotonic() - started:.0f} s", keep=True)
        results.check_agreement()
        return results

    def measure_together(self, title: str, jobs: Mapping[Key, Measurement],
                         gap_seconds: float = 0) -> Results:
        """One sample of each, several at a time and started that far apart: for jobs that mostly
        sleep, and time nothing."""
        show_progress(f"{title}: {len(jobs)} runs", keep=True)
        with ThreadPoolExecutor(probes_at_once()) as pool:
            running = {}
            for key, job in jobs.items():
                running[key] = pool.submit(job)
                time.sleep(gap_seconds * self.scale)
            return Results({key: [run.result()] for key, run in running.items()})


def probes_at_once() -> int:
    """As many as fit in two thirds of the free memory, so that the kernel reclaims nothing."""
    free_bytes = os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    return max(2, free_bytes * 2 // 3 // PROBE_BYTES)


def workload_of(case: str) -> str:
    """A case is a workload's name, and perhaps a comma and how it is run."""
    return re.sub("[ -]", "_", case.split(",")[0].strip().lower())


def merged(jobs: Iterable[Mapping[Key, Measurement]]) -> dict[Key, Measurement]:
    return {key: job for some in jobs for key, job in some.items()}


def shuffled(items: Sequence[Item]) -> list[Item]:
    return random.sample(items, len(items))


def show_progress(text: str, keep: bool = False) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="\n" if keep else "", file=sys.stderr, flush=True)
    elif keep:
        print(text, file=sys.stderr, flush=True)
