"""Gives every run equally fresh pages.

A host may take a guest's free huge pages away, and whoever touches them next then waits several
times as long as usual. That would fall on the contenders by chance."""

import mmap
from collections.abc import Callable

from .process import Sample

# What the workloads that grow a large heap need, at most, in MiB.
HEAP_MIB = {"load": 400, "tide": 300, "aged": 120, "big_mixed": 120, "slabs": 200,
            "documents": 80}


def after_fetching_pages(job: Callable[[], Sample], mib: float) -> Callable[[], Sample]:
    """The job, after that much memory has been touched and freed."""
    def run() -> Sample:
        with mmap.mmap(-1, int(mib + 1) << 20, flags=mmap.MAP_PRIVATE) as pages:
            pages.madvise(mmap.MADV_HUGEPAGE)
            pages[::mmap.PAGESIZE] = bytes(len(pages) // mmap.PAGESIZE)
        return job()
    return run if mib else job
