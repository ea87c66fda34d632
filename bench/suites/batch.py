"""The default batch, which follows demand, against fixed ones."""

from collections.abc import Iterator

from runner import MTPOOL, Bench, Plot, Table, merged, ratio, with_spread

from .speed import WORKLOADS

FIXED_BATCHES = [4, 20, 64, 256, 1024, 4096]


def run(bench: Bench) -> Iterator[Table | Plot]:
    workloads = bench.wanted(WORKLOADS)
    if not workloads:
        return
    fixed = [bench.mtpool.but(str(batch), MTPOOL_BATCH=str(batch)) for batch in FIXED_BATCHES]
    everyone = [bench.mtpool, *fixed]
    results = bench.briefly().measure("batch", merged(bench.jobs(name, everyone, work=0.5)
                                                      for name in workloads))
    yield Table("batch", "Nanoseconds per block at each MTPOOL_BATCH, and how many times as fast "
                "auto is as the best fixed one.",
                ["workload", "auto", *(each.name for each in fixed), "auto's speed"],
                [[name, *(with_spread(results.values(name, each.name)) for each in everyone),
                  ratio(results.best(name, fixed)[0] / results.median(name, MTPOOL))]
                 for name in workloads])
