"""How often and how long locks are held, and what that means for many cores."""

from collections.abc import Iterator

from runner import MTPOOL, Bench, Plot, Results, Table, figure, merged

from .speed import WORKLOADS

# There is one of each of these, however many cores there are. A cache's lock is its thread's own.
GLOBAL_LOCKS = ["registry", "gate", "chunk", "meta"]
CORES = [64, 128]


def run(bench: Bench) -> Iterator[Table | Plot]:
    workloads = bench.wanted(WORKLOADS)
    if not workloads:
        return
    both = [bench.mtpool, bench.mtpool.spied_on()]
    results = bench.measure("locks", merged(bench.jobs(name, both) for name in workloads))
    yield Table("locks", "Acquisitions per thousand blocks, and the mean nanoseconds held.",
                ["workload", "shard locks", "held", "global locks", "held"],
                [[name, *use(results, name, ["shard"]), *use(results, name, GLOBAL_LOCKS)]
                 for name in workloads])
    yield Table("saturation", "An estimate of the share of time that a lock would be held. "
                "At 100% it is saturated.",
                ["workload", "each shard's", "busiest global lock",
                 *(f"on {cores} cores" for cores in CORES), "saturates at"],
                [estimate(results, name) for name in workloads])


def per_block(results: Results, workload: str, metric: str) -> float:
    return (results.median(workload, "spied", metric)
            / results.median(workload, "spied", "operations"))


def use(results: Results, workload: str, locks: list[str]) -> list[str]:
    taken = sum(per_block(results, workload, f"{lock}_acquisitions") for lock in locks)
    held_ns = sum(per_block(results, workload, f"{lock}_held_ns") for lock in locks)
    return [f"{1000 * taken:.3f}", figure(held_ns / taken) if taken else "-"]


def estimate(results: Results, workload: str) -> list[str]:
    def share_of_one_core(lock: str) -> float:
        return per_block(results, workload, f"{lock}_held_ns") / results.median(workload, MTPOOL)

    busiest = max(GLOBAL_LOCKS, key=share_of_one_core)
    share = share_of_one_core(busiest)
    return [workload, f"{share_of_one_core('shard'):.1%}", busiest if share else "-",
            *(f"{share * cores:.1%}" for cores in CORES),
            f"{1 / share:,.0f} cores" if share else "-"]
