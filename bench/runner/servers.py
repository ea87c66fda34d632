"""Servers that the runner starts on loopback and loads: the example, Redis, and RocksDB."""

import csv
import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import harmonic_mean
from tempfile import TemporaryDirectory

from .contenders import Contender
from .process import BenchError, Sample, clean_environment, completed

LOOPBACK = "127.0.0.1"
# Debian's redis-server is a link to this program, which acts by the name that it is called by.
# Using it spares installing the package of the link, which would start a service.
REDIS = "redis-check-rdb"
# The client's tests, the requests of each, and the bytes in a value.
REDIS_LOADS = [("set,lpush,hset,zadd", 60_000, 64), ("set", 20_000, 4000)]
REDIS_PIPELINE = 32
ROCKSDB_KEYS, ROCKSDB_THREADS = 50_000, 2


@dataclass
class Server:
    """Speaks Redis's protocol."""

    pid: int
    port: str

    def client(self, program: str, *arguments: str) -> str:
        return completed([program, "-h", LOOPBACK, "-p", self.port, *arguments], {}).stdout

    def load(self, tests: str, count: float, value_bytes: int,
             pipeline: int) -> list[tuple[float, float]]:
        """For each test, thousands of requests a second, and the 99th percentile in ms."""
        report = self.client("redis-benchmark", "--csv", "-t", tests, "-c", "16", "-r", "100000000",
                             "-n", str(int(count)), "-d", str(value_bytes), "-P", str(pipeline))
        return [(float(row["rps"]) / 1000, float(row["p99_latency_ms"]))
                for row in csv.DictReader(report.splitlines())]

    def status_bytes(self, field: str) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024


@contextmanager
def started(command: Sequence[str | Path], environment: Mapping[str, str], ready: str,
            executable: str | None = None) -> Iterator[tuple[int, str]]:
    """Runs a server. Gives its process id, and the first line of its output with `ready` in it."""
    with subprocess.Popen(command, executable=executable, env=clean_environment(environment),
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            said = ""
            for line in process.stdout or []:
                said += line
                if ready in line or line.startswith("mtpool:"):
                    break
            if ready not in said:
                raise BenchError(f"{command[0]} did not start:\n{said}".rstrip())
            yield process.pid, line
        finally:
            process.kill()


def in_front(contender: Contender) -> Contender:
    """Redis is linked with jemalloc, so even glibc must be preloaded to serve it."""
    if "LD_PRELOAD" in contender.environment:
        return contender
    return contender.but(contender.name, LD_PRELOAD="libc.so.6")


def check_serves(contender: Contender, program: str) -> None:
    """Asks the loader where the program's calls of malloc go, and those of its own library."""
    if not shutil.which(program):
        raise BenchError(f"{program} is missing: it comes with redis-tools or rocksdb-tools")
    settings = {**contender.environment, "LD_BIND_NOW": "1", "LD_DEBUG": "bindings"}
    log = subprocess.run([program, "--version"], env=clean_environment(settings), text=True,
                         capture_output=True).stderr
    found = re.findall(rf"binding file \S*(?:{program}|librocksdb)\S* \S+ to (\S+) .* "
                       r"`(?:malloc|free|malloc_usable_size)'", log)
    serving = {Path(library).name for library in found}
    if serving != {Path(contender.environment["LD_PRELOAD"].split(":")[0]).name}:
        raise BenchError(f"{program} on {contender.name}: served by {sorted(serving)}")


def unused_port() -> str:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return str(listener.getsockname()[1])


def measure_redis(contender: Contender, scale: float) -> Sample:
    port = unused_port()
    # Its threads for input and output spin, so they need cores that the client is not using.
    threads = max(1, min(4, len(os.sched_getaffinity(0)) // 2))
    with TemporaryDirectory() as scratch:
        command = ["redis-server", "--bind", LOOPBACK, "--port", port, "--dir", scratch,
                   "--save", "", "--io-threads", str(threads), "--io-threads-do-reads", "yes"]
        with started(command, contender.environment, "Ready to accept", REDIS) as (pid, _):
            server = Server(pid, port)
            requests = 0.0
            began = time.perf_counter()  # the client's own clock counts only whole milliseconds
            for tests, count, value_bytes in REDIS_LOADS:
                # Another thread frees the last load's keys while this one's are stored.
                server.client("redis-cli", "FLUSHALL", "ASYNC")
                done = server.load(tests, count * scale, value_bytes, REDIS_PIPELINE)
                requests += len(done) * count * scale
            return {"speed": requests / (time.perf_counter() - began) / 1000,
                    "mib": server.status_bytes("VmHWM") / 2**20}


def measure_rocksdb(contender: Contender, scale: float) -> Sample:
    with TemporaryDirectory() as scratch:
        done, mib = contender.run_measured([
            "db_bench", f"--db={scratch}", "--benchmarks=fillrandom,readrandom", "--seed=1",
            f"--threads={ROCKSDB_THREADS}", f"--num={int(ROCKSDB_KEYS * scale)}",
            "--value_size=400", "--disable_wal", "--compression_type=none", "--progress_reports=0",
            f"--write_buffer_size={8 << 20}", f"--cache_size={16 << 20}"])
    speeds = [int(speed) / 1000 for speed in re.findall(r"/op (\d+) ops/sec", done.stdout)]
    if not speeds:
        raise BenchError(f"db_bench on {contender.name} reported no speed:\n{done.stderr}")
    return {"speed": harmonic_mean(speeds), "mib": mib}
