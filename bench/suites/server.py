"""The example server under redis-benchmark, on mtpool and on each peer."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from runner import Bench, BenchError, Contender, Sample, Table, figure, with_spread
from runner.servers import LOOPBACK, Server, started

CASE = "server"
SETS, PINGPONG_SETS, VALUE_BYTES, PIPELINE = 500_000, 20_000, 32, 64
SETTLE_SECONDS = 1


@contextmanager
def serving(program: Path, contender: Contender) -> Iterator[Server]:
    if not program.exists():
        raise BenchError(f"{program} is not built: it needs libevent-dev")
    with started([program, "0", "2"], contender.environment, LOOPBACK) as (pid, banner):
        if contender.library not in Path(f"/proc/{pid}/maps").read_text():
            raise BenchError(f"{program} did not start on {contender.library}")
        yield Server(pid, banner.rpartition(":")[2].strip())


def measure(program: Path, contender: Contender, scale: float) -> Sample:
    with serving(program, contender) as server:
        empty = server.status_bytes("VmRSS")
        sample: Sample = {}
        for name, count, pipeline in [("pipelined", SETS, PIPELINE), ("single", PINGPONG_SETS, 1)]:
            [(sample[name], sample[f"{name} p99"])] = server.load("set", count * scale, VALUE_BYTES,
                                                                  pipeline)
        keys = int(server.client("redis-cli", "DBSIZE"))
        sample["per key"] = (server.status_bytes("VmRSS") - empty) / keys
        server.client("redis-cli", "FLUSHALL")
        time.sleep(SETTLE_SECONDS * scale)
        sample["flushed"] = server.status_bytes("VmRSS") / 2**20
        return sample


def run(bench: Bench) -> Iterator[Table]:
    if not bench.wanted([CASE]):
        return
    builds = [(each, "kv-server") for each in [bench.mtpool, *bench.rivals]]
    builds += [(peer, "kv-server-malloc") for peer in bench.peers if peer.replaces_malloc]
    results = bench.briefly().measure(CASE, {
        (CASE, each.name): partial(measure, each.build / "bench/server" / name, each, bench.scale)
        for each, name in builds})

    def row(name: str) -> list[str]:
        speeds = [with_spread(results.values(CASE, name, metric))
                  for metric in ["single", "single p99", "pipelined", "pipelined p99"]]
        sizes = [figure(results.median(CASE, name, metric)) for metric in ["per key", "flushed"]]
        return [name, *speeds, *sizes]

    yield Table("server", f"SET of {VALUE_BYTES}-byte values under new 16-byte keys, from 16 "
                "connections to 2 threads, in thousands of requests a second.",
                ["allocator", "one at a time", "p99, ms", f"{PIPELINE} at a time", "p99, ms",
                 "resident bytes per key", f"MiB {SETTLE_SECONDS} s after FLUSHALL"],
                [row(each.name) for each, _ in builds])
