"""The eight workloads of every size, on the drop-in and linked, beside every peer."""

from collections.abc import Iterator

from runner import Bench, Plot, Table, merged

from .speed import compare

WORKLOADS = ["mixed", "big mixed", "strings", "buffers", "slabs", "messages", "replies",
             "documents"]


def run(bench: Bench) -> Iterator[Table | Plot]:
    workloads = bench.wanted(WORKLOADS)
    if not workloads:
        return
    ours = [*(each.as_drop_in().taking_every_size() for each in [bench.mtpool, *bench.rivals]),
            bench.mtpool.but("linked").taking_every_size()]
    # A peer's other doors differ only in a free that is told the size, or is for small blocks.
    everyone = [*ours, *(peer.by_first_door() for peer in bench.peers)]
    results = bench.measure("sizes", merged(bench.jobs(name, everyone) for name in workloads))
    yield from compare(bench, results, workloads, ours, prefix="sizes-", plot="sizes",
                       remark=" The column mtpool is the drop-in.")
