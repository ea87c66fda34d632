"""Debian's servers, each under its load. A sample has "speed", in thousands of operations a second,
and "peak", in MiB. If the server outlives the load, it has "p99", in ms, and "after" too."""

import csv
import getpass
import os
import re
import shutil
import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import harmonic_mean
from tempfile import TemporaryDirectory

from .contenders import Contender
from .process import BenchError, Sample, completed
from .servers import LOOPBACK, find_program, started, status_bytes, unused_port

LOAD_SECONDS, SETTLE_SECONDS = 4, 3

MARIADB_TABLES, MARIADB_ROWS = 4, 20_000

# Debian's redis-server is a link to this program, which acts by the name that it is called by.
# Using it spares installing the package of the link, which would start a service.
REDIS = "redis-check-rdb"
REDIS_BYTES, REDIS_BYTES_PER_KEY = 300_000_000, 100
# Long enough for a host to take back the free huge pages of its guest, as on any idle machine.
REDIS_PAUSE_SECONDS = 3

VARNISH_MIB, VARNISH_OBJECTS, VARNISH_CONNECTIONS = 128, 20_000, 64
VARNISH_LIFE_SECONDS = 2
# Steps of a fifth fit no allocator's size classes.
VARNISH_SIZES = [int(200 * 1.2**step) for step in range(36)]
WRK_SCRIPT = Path(__file__).parent.parent / "programs/inputs/objects.lua"

ROCKSDB_KEYS, ROCKSDB_THREADS = 50_000, 2


def number_after(label: str, report: str) -> float:
    found = re.search(rf"{label}\s*([\d.]+)", report)
    if not found:
        raise BenchError(f"no match for {label} in:\n{report}".rstrip())
    return float(found[1])


def run(*command: str | Path) -> str:
    return completed(command, {}).stdout


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory() as name:
        yield Path(name)


@dataclass
class Loads:
    build: Path
    scale: float
    shared: Path  # a folder for what is prepared once for all runs

    @property
    def seconds(self) -> int:
        """Neither sysbench nor wrk takes a fraction."""
        return max(1, int(LOAD_SECONDS * self.scale))

    def settled(self, pid: int, per_second: float, p99_ms: float) -> Sample:
        time.sleep(SETTLE_SECONDS * self.scale)
        return {"speed": per_second / 1000, "p99": p99_ms,
                "peak": status_bytes(pid, "VmHWM") / 2**20,
                "after": status_bytes(pid, "VmRSS") / 2**20}

    # ---- MariaDB ----

    @staticmethod
    def engine_options(data: Path) -> list[str]:
        """Nothing waits for the disk."""
        return ["--no-defaults", f"--datadir={data}", f"--user={getpass.getuser()}",
                "--innodb-buffer-pool-size=64M", "--innodb-log-file-size=32M",
                "--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0"]

    @contextmanager
    def mariadb_on(self, data: Path, environment: Mapping[str, str]) -> Iterator[int]:
        command = [str(find_program("mariadbd", self.build)), *self.engine_options(data),
                   f"--socket={data}/socket", "--skip-networking", "--skip-grant-tables",
                   "--max-connections=1000"]
        with started(command, environment, "ready for connections") as (pid, _):
            yield pid

    def sysbench(self, data: Path, *arguments: str) -> str:
        return run("sysbench", "oltp_read_write", f"--mysql-socket={data}/socket",
                   "--mysql-user=root", f"--tables={MARIADB_TABLES}",
                   f"--table-size={int(MARIADB_ROWS * self.scale)}", *arguments)

    def database(self) -> Path:
        """Filled once, and shut down cleanly so that a copy starts without recovery."""
        data = self.shared / "database"
        if not data.exists():
            run("mariadb-install-db", *self.engine_options(data), "--skip-test-db")
            (data / "sbtest").mkdir()
            with self.mariadb_on(data, {}) as pid:
                self.sysbench(data, "prepare")
                os.kill(pid, signal.SIGTERM)
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        return data

    def mariadb(self, connections: int, contender: Contender) -> Sample:
        if self.scale < 1:
            connections //= 16  # more would only wait for each other's locks on the few rows
        with scratch_folder() as data:
            shutil.copytree(self.database(), data, dirs_exist_ok=True)
            with self.mariadb_on(data, contender.environment) as pid:
                report = self.sysbench(data, f"--threads={connections}", f"--time={self.seconds}",
                                       "--rand-type=uniform", "--db-ps-mode=disable",
                                       "--percentile=99", "run")
                return self.settled(pid, number_after(r"transactions:\s*\d+\s*\(", report),
                                    number_after("99th percentile:", report))

    # ---- Redis ----

    def redis(self, value_bytes: int, contender: Contender) -> Sample:
        keys = int(REDIS_BYTES * self.scale / (value_bytes + REDIS_BYTES_PER_KEY))
        time.sleep(REDIS_PAUSE_SECONDS * self.scale)
        with scratch_folder() as folder:
            program, socket = folder / "redis-server", folder / "socket"
            program.symlink_to(find_program(REDIS, self.build))
            command: list[str | Path] = [program, "--port", "0", "--unixsocket", socket,
                                         "--dir", folder, "--save", ""]
            with started(command, contender.environment, "to accept connections") as (pid, _):
                report = run("redis-benchmark", "-s", socket, "--csv", "-t", "set", "-c", "8",
                             "-P", "32", "-r", "100000000", "-n", str(keys), "-d", str(value_bytes))
                [row] = csv.DictReader(report.splitlines())
                return self.settled(pid, float(row["rps"]), float(row["p99_latency_ms"]))

    # ---- Varnish ----

    def vcl(self) -> Path:
        """With no backend, every miss ends in vcl_backend_error, whose answer is stored like any
        other. So there is no second server to wait for, or to share the cores with."""
        bodies = " else ".join(f'if (bereq.http.Kind == "{kind}") {{ synthetic("{"x" * size}"); }}'
                               for kind, size in enumerate(VARNISH_SIZES))
        path = self.shared / "objects.vcl"
        path.write_text(f"""vcl 4.1;
            backend default none;
            sub vcl_backend_error {{
                set beresp.status = 200;
                set beresp.storage = storage.heap;
                set beresp.ttl = {VARNISH_LIFE_SECONDS}s;
                set beresp.grace = 0s;
                {bodies}
                return (deliver);
            }}""")
        return path

    def varnish(self, contender: Contender) -> Sample:
        address = f"{LOOPBACK}:{unused_port()}"
        # The few objects of a smoke test's storage would all be in use, and none could be evicted.
        share = max(self.scale, 0.1)
        with scratch_folder() as folder, started(
                [find_program("varnishd", self.build), "-F", "-j", "none", "-T", "none",
                 "-n", folder, "-a", address, "-f", self.vcl(),
                 "-s", f"heap=malloc,{int(VARNISH_MIB * share)}M",
                 "-p", "shortlived=0",  # or the objects go to a storage that has no limit
                 "-p", "vsl_space=1M",  # the log would count as 80 MiB of resident memory
                 "-p", "syslog_cli_traffic=off"],
                contender.environment, "said Child starts") as (_, line):
            report = run("wrk", "--threads=1", f"--connections={VARNISH_CONNECTIONS}",
                         f"--duration={self.seconds}", f"--timeout={2 * LOAD_SECONDS}",
                         f"--script={WRK_SCRIPT}", f"http://{address}", "--",
                         str(int(VARNISH_OBJECTS * share)), str(len(VARNISH_SIZES)))
            time.sleep(VARNISH_LIFE_SECONDS * self.scale)  # the load ends when its objects expire
            sample = self.settled(int(number_after(r"Child \(", line)),
                                  number_after("Requests/sec:", report),
                                  number_after("p99_ms", report))
            counters = run(find_program("varnishstat", self.build), "-n", folder, "-1")
            if number_after("failures", report) or not number_after("n_lru_nuked", counters):
                raise BenchError(f"Varnish on {contender.name} failed requests, or evicted "
                                 f"nothing:\n{report}".rstrip())
            return sample

    # ---- RocksDB ----

    def rocksdb(self, contender: Contender) -> Sample:
        with scratch_folder() as folder:
            done, mib = contender.run_measured([
                "db_bench", f"--db={folder}", "--benchmarks=fillrandom,readrandom", "--seed=1",
                f"--threads={ROCKSDB_THREADS}", f"--num={int(ROCKSDB_KEYS * self.scale)}",
                "--value_size=400", "--disable_wal", "--compression_type=none",
                "--progress_reports=0", f"--write_buffer_size={8 << 20}",
                f"--cache_size={16 << 20}"])
        speeds = [int(speed) / 1000 for speed in re.findall(r"/op (\d+) ops/sec", done.stdout)]
        if not speeds:
            raise BenchError(f"db_bench on {contender.name} reported no speed:\n{done.stderr}")
        return {"speed": harmonic_mean(speeds), "peak": mib}
