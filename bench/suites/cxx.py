"""Object pools and the C++ allocator, beside other pools and beside std::allocator."""

from collections.abc import Iterator
from pathlib import Path

from runner import MTPOOL, Bench, Contender, Job, Table, figure, ratio, with_spread

OURS = ["object_pool", "allocator", "mtpool_alloc"]
RIVALS = ["__pool_alloc", "Boost.Pool", "pmr"]
# Those that take a lock on every call are given less work, to end in a like time.
LOCKED_WORK = 0.03


def job(bench: Bench, workload: str, door: str, threads: int, work: float = 1,
        peer: Contender | None = None) -> Job:
    environment = (peer or bench.mtpool).environment
    malloc = Path(environment.get("LD_PRELOAD", "libc.so").split(":")[0]).name
    return Job([bench.build / "bench/via-cxx", workload.replace(" ", "_"), door, str(threads),
                str(bench.variant), f"{work * bench.scale:g}"], environment, malloc)


def shared_pools(bench: Bench) -> Iterator[Table]:
    cases = {f"{workload}, {threads} thread{'s' * (threads > 1)}": (workload, threads)
             for workload in bench.wanted(["request", "churn"]) for threads in (1, 2, 64)}
    if not cases:
        return
    doors = [*OURS, "bounded", "reserved", *RIVALS, "unlocked"]
    jobs = {(case, door): job(bench, workload, door, threads,
                              1 if door in [*OURS, "unlocked"] else LOCKED_WORK)
            for case, (workload, threads) in cases.items() for door in doors
            if door != "unlocked" or threads == 1}
    results = bench.measure("pools", {key: each for key, each in jobs.items()})
    yield Table("pool-times", "Nanoseconds per object made and destroyed. Lower is better.",
                ["workload", *doors],
                [[case, *(with_spread(results.values(case, door)) if (case, door) in jobs else ""
                          for door in doors)] for case in cases])

    def leads(case: str) -> list[str]:
        fastest = min(results.median(case, rival) for rival in RIVALS)
        return [ratio(fastest / results.median(case, door)) for door in compared]

    compared = ["object_pool", "allocator", "bounded", "reserved"]
    yield Table("pool-leads", "How many times as fast as the fastest thread-safe rival.",
                ["workload", *compared], [[case, *leads(case)] for case in cases])


def pool_per_request(bench: Bench) -> Iterator[Table]:
    for workload in bench.wanted(["pool per request"]):
        doors = ["object_pool", "glibc"]
        counts = ["1", "2", "64"]
        results = bench.measure(workload, {(count, door): job(bench, workload, door, int(count))
                                           for count in counts for door in doors})
        yield Table("pool-per-request", "Nanoseconds per request of 100 objects. Lower is better.",
                    ["threads", *doors],
                    [[count, *(with_spread(results.values(count, door)) for door in doors)]
                     for count in counts])


def small_pools(bench: Bench) -> Iterator[Table]:
    for workload in bench.wanted(["small pools"]):
        yield Table("small-pools", "Resident memory with 10,000 pools at once.",
                    ["objects in each", "KiB per pool"],
                    [[count, figure(job(bench, workload, count, 1)()["kib"])]
                     for count in ["0", "1", "10", "100"]])


def containers(bench: Bench) -> Iterator[Table]:
    cases = bench.wanted(["map", "list", "unordered_map"])
    if not cases:
        return
    peers = list(map(Contender.as_malloc, bench.peers))
    results = bench.measure("containers", {
        **{(case, MTPOOL): job(bench, case, "allocator", 2) for case in cases},
        **{(case, peer.name): job(bench, case, "std", 2, peer=peer)
           for case in cases for peer in peers}})
    names = [MTPOOL, *(peer.name for peer in peers)]
    yield Table("containers", "Nanoseconds per element inserted and erased. Lower is better.",
                ["container", *names, "lead over the fastest"],
                [[case, *(with_spread(results.values(case, name)) for name in names),
                  ratio(results.best(case, peers)[0] / results.median(case, MTPOOL))]
                 for case in cases])


def run(bench: Bench) -> Iterator[Table]:
    for part in (shared_pools, pool_per_request, small_pools, containers):
        yield from part(bench)
