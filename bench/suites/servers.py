"""MariaDB, Redis, Varnish and RocksDB on the drop-in: speed, p99 and memory."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from runner import MTPOOL, Bench, Contender, Results, Sample, Table, ratio, with_spread
from runner.loads import REDIS, SETTLE_SECONDS, Loads, scratch_folder
from runner.servers import check_serves, find_program, in_front

METRICS = {"speed": "speed", "p99": "p99, ms", "peak": "peak MiB", "after": "MiB after"}
USUAL_PEER = "jemalloc"  # all of them would take half an hour


def cases(loads: Loads) -> dict[str, tuple[str, Callable[[Contender], Sample]]]:
    """Each one's program, and what measures it."""
    return {
        "mariadb, 64 connections": ("mariadbd", partial(loads.mariadb, 64)),
        "mariadb, 200 connections": ("mariadbd", partial(loads.mariadb, 200)),
        "redis, 200 bytes": (REDIS, partial(loads.redis, 200)),
        "redis, 4,000 bytes": (REDIS, partial(loads.redis, 4000)),
        "varnish": ("varnishd", loads.varnish),
        "rocksdb": ("db_bench", loads.rocksdb),
    }


def run(bench: Bench) -> Iterator[Table]:
    usual = [peer for peer in bench.peers if peer.name == USUAL_PEER]
    if usual and not bench.are_peers_named:
        bench = replace(bench, peers=usual)
    everyone = [in_front(each.as_in_servers()) for each in bench.preloaded()]
    with scratch_folder() as shared:
        known = cases(Loads(bench.build, bench.scale, shared))
        wanted = bench.wanted(known)
        if not wanted:
            return
        for program in {known[case][0] for case in wanted}:
            for each in everyone:
                check_serves(each, find_program(program, bench.build))
        results = bench.measure("servers", {(case, each.name): partial(known[case][1], each)
                                            for case in wanted for each in everyone})
    yield Table("program-servers", "Speed is in thousands of operations a second, and higher is "
                f'better. Memory is resident, and "after" is {SETTLE_SECONDS} s after the load.',
                ["server", *(each.name for each in everyone)],
                [[f"{case}: {label}",
                  *(with_spread(results.values(case, each.name, metric)) for each in everyone)]
                 for case in wanted for metric, label in METRICS.items()
                 if metric in results.samples[case, bench.mtpool.name][0]])
    for peer in everyone:
        if peer.name.startswith(USUAL_PEER):
            yield headline(results, wanted, peer.name)


def headline(results: Results, servers: list[str], peer: str) -> Table:
    def cell(server: str, metric: str) -> str:
        if metric not in results.samples[server, MTPOOL][0]:
            return ""
        return ratio(results.median(server, MTPOOL, metric) / results.median(server, peer, metric))

    return Table("servers-headline", "mtpool's figure over jemalloc's. For speed, higher is "
                 "better; for the rest, lower.",
                 ["server", "speed", "p99", "peak memory", "memory afterwards"],
                 [[server, *(cell(server, metric) for metric in METRICS)] for server in servers])
