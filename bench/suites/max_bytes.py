"""The real programs on the drop-in, at each MTPOOL_MAX_BYTES."""

from collections.abc import Iterator

from runner import Bench, Table, figure

from .programs import PROGRAMS, as_drop_in, mean, measure

SIZES = ["128", "512", "1024", "2048", "4096", "8192"]


def run(bench: Bench) -> Iterator[Table]:
    programs = bench.wanted(PROGRAMS)
    if not programs:
        return
    settings = [as_drop_in(bench.mtpool).but(size, MTPOOL_MAX_BYTES=size) for size in SIZES]
    results = measure(bench, "max bytes", programs, settings)
    yield Table("max-bytes", "Geometric means over the programs. Lower is better.",
                ["MTPOOL_MAX_BYTES", *SIZES],
                [[label, *(figure(mean(results, programs, size, metric)) for size in SIZES)]
                 for label, metric in [("milliseconds", "ms"), ("peak resident MiB", "mib")]])
