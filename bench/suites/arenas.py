"""An arena for each request, beside APR's pools, obstack, pmr's and mimalloc's heaps."""

from collections.abc import Iterator
from statistics import geometric_mean

from runner import Bench, Contender, Job, Table, figure, ratio, with_spread

from .cxx import job

BLOCKS = [8, 100, 5000, 300000]
THREADS = [2, 64]
# These are a hundred times slower on some cases, and are given less work to end in a like time.
SLOW_WORK = {"obstack": 0.05, "mi_heap": 0.1}
PMR = "_pmr"


def entrants(bench: Bench) -> Iterator[tuple[str, str, Contender]]:
    """Each one's name, its door, and what serves its calls of malloc."""
    yield "arena", "arena", bench.mtpool
    yield "arena" + PMR, "arena" + PMR, bench.mtpool
    yield "obstack", "obstack", bench.mtpool
    yield "APR", "apr", bench.mtpool.but("APR", LD_PRELOAD="libapr-1.so.0")
    for peer in map(Contender.as_malloc, bench.peers):
        yield f"monotonic on {peer.name}", "monotonic", peer
        yield f"monotonic on {peer.name}{PMR}", "monotonic" + PMR, peer
        if peer.name.startswith("mimalloc"):
            yield f"heap of {peer.name}", "mi_heap", peer


def run(bench: Bench) -> Iterator[Table]:
    if not bench.wanted(["arenas"]):
        return
    cases = {f"{blocks:,} blocks, {threads} threads": (blocks, threads)
             for blocks in BLOCKS for threads in THREADS}
    everyone = list(entrants(bench))

    def sized_job(blocks: int, threads: int, door: str, peer: Contender) -> Job:
        work = 1 if blocks == max(BLOCKS) else SLOW_WORK.get(door, 1)
        host = bench.mtpool if door == "apr" else peer
        made = job(bench, str(blocks), door, threads, work, host)
        return Job(made.command, peer.environment, made.library)

    results = bench.briefly().measure("arenas", {
        (case, name): sized_job(*shape, door, peer)
        for case, shape in cases.items() for name, door, peer in everyone})

    def compared(ours: str) -> list[list[str]]:
        rivals = [name for name, _, _ in everyone
                  if not name.startswith("arena") and name.endswith(PMR) == ours.endswith(PMR)]
        rows, leads = [], []
        for case in cases:
            time, best = min((results.median(case, name), name) for name in rivals)
            leads.append(time / results.median(case, ours))
            rows.append([case, with_spread(results.values(case, ours)),
                         with_spread(results.values(case, best)), best.removesuffix(PMR),
                         ratio(leads[-1]),
                         *(figure(results.median(case, name, "peak_mib"))
                           for name in (ours, best))])
        return [*rows, ["geometric mean", "", "", "", ratio(geometric_mean(leads)), "", ""]]

    columns = ["request", "mtpool", "fastest rival", "which", "lead", "mtpool MiB", "its MiB"]
    yield Table("arenas", "Nanoseconds per block, and peak resident MiB, by direct calls.",
                columns, compared("arena"))
    if bench.peers:
        yield Table("arenas-pmr", "The same through a pointer to a memory_resource.",
                    columns, compared("arena" + PMR))
