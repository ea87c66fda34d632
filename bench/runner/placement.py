"""Keeps a round fair while a host moves the cores about (see bench/harness/placement.c)."""

import sys
from collections.abc import Callable, Mapping
from typing import TypeVar

from .process import Sample

Key = TypeVar("Key")

RUNS_PER_JOB = 4  # at most, on average


def alike(hop_ns: float, other_ns: float) -> bool:
    return max(hop_ns, other_ns) <= 2 * min(hop_ns, other_ns)


def run_alike(jobs: Mapping[Key, Callable[[], Sample]]) -> dict[Key, Sample]:
    """A sample of each job, in order, all taken with the cores equally far apart.

    Samples are filed by distance, never by result, until one file is complete. Jobs that report no
    distance all go in one file, and so run once."""
    files: dict[float, dict[Key, Sample]] = {}
    current: dict[Key, Sample] = {}
    latest: dict[Key, Sample] = {}
    for _ in range(RUNS_PER_JOB * len(jobs)):
        key = next(key for key in jobs if key not in current)
        sample = latest[key] = jobs[key]()
        before, after = sample.get("hop_before", 0), sample.get("hop_after", 0)
        current = files.setdefault(next((hop for hop in files if alike(hop, after)), after), {})
        if alike(before, after):
            current.setdefault(key, sample)
        if len(current) == len(jobs):
            return current
    print("the cores keep moving: this round mixes placements", file=sys.stderr)
    return {key: latest.get(key) or job() for key, job in jobs.items()}
