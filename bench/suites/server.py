"""The example server under redis-benchmark, on mtpool and on each peer."""

import csv
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from runner import Bench, BenchError, Contender, Sample, Table, figure, with_spread
from runner.process import TIMEOUT_SECONDS, clean_environment

CASE = "server"
SETS, PINGPONG_SETS, VALUE_BYTES, PIPELINE = 500_000, 20_000, 32, 64
SETTLE_SECONDS = 1


@dataclass
class Server:
    pid: int
    port: str

    def client(self, program: str, *arguments: str) -> str:
        command = [program, "-h", "127.0.0.1", "-p", self.port, *arguments]
        try:
            return subprocess.run(command, env=clean_environment({}), text=True, check=True,
                                  capture_output=True, timeout=TIMEOUT_SECONDS).stdout
        except (OSError, subprocess.SubprocessError) as error:
            raise BenchError(f"{program}, from redis-tools: {error}") from error

    def set_keys(self, count: float, pipeline: int) -> tuple[float, float]:
        """Thousands of requests a second, and the 99th percentile in milliseconds."""
        report = self.client("redis-benchmark", "--csv", "-t", "set", "-c", "16", "-r", "100000000",
                             "-n", str(int(count)), "-d", str(VALUE_BYTES), "-P", str(pipeline))
        row = next(csv.DictReader(report.splitlines()))
        return float(row["rps"]) / 1000, float(row["p99_latency_ms"])

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGESIZE")


@contextmanager
def serving(program: Path, contender: Contender) -> Iterator[Server]:
    if not program.exists():
        raise BenchError(f"{program} is not built: it needs libevent-dev")
    with subprocess.Popen([program, "0", "2"], env=clean_environment(contender.environment),
                          stdout=subprocess.PIPE, text=True) as process:
        try:
            banner = process.stdout.readline() if process.stdout else ""
            if not banner or contender.library not in Path(f"/proc/{process.pid}/maps").read_text():
                raise BenchError(f"{program} did not start on {contender.library}")
            yield Server(process.pid, banner.rpartition(":")[2].strip())
        finally:
            process.kill()


def measure(program: Path, contender: Contender, scale: float) -> Sample:
    with serving(program, contender) as server:
        empty = server.resident_bytes()
        sample: Sample = {}
        sample["pipelined"], sample["pipelined p99"] = server.set_keys(SETS * scale, PIPELINE)
        sample["single"], sample["single p99"] = server.set_keys(PINGPONG_SETS * scale, 1)
        keys = int(server.client("redis-cli", "DBSIZE"))
        sample["per key"] = (server.resident_bytes() - empty) / keys
        server.client("redis-cli", "FLUSHALL")
        time.sleep(SETTLE_SECONDS * scale)
        sample["flushed"] = server.resident_bytes() / 2**20
        return sample


def run(bench: Bench) -> Iterator[Table]:
    if not bench.wanted([CASE]):
        return
    builds = [(each, "kv-server") for each in [bench.mtpool, *bench.rivals]]
    builds += [(peer, "kv-server-malloc") for peer in bench.peers if peer.replaces_malloc]
    results = bench.measure(CASE, {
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
