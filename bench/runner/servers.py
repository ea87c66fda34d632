"""Starts servers of the runner's own, on loopback or a local socket, and watches them."""

import csv
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from .contenders import Contender
from .process import REFUSALS, BenchError, clean_environment, completed

LOOPBACK = "127.0.0.1"
START_SECONDS, POLL_SECONDS = 30, 0.01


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
        return status_bytes(self.pid, field)


def status_bytes(pid: int, field: str) -> int:
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024
    raise BenchError(f"the server, process {pid}, has died")


@contextmanager
def started(command: Sequence[str | Path], environment: Mapping[str, str],
            ready: str) -> Iterator[tuple[int, str]]:
    """Runs a server. Gives its process id, and the first line of its output with `ready` in it.

    Like a daemon, it leads a process session, which the scheduler weighs as one against the client.
    No signal for the runner reaches it there, so setpriv has it killed if the runner dies."""
    with NamedTemporaryFile() as log, subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", *command], env=clean_environment(environment),
            stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while True:
                time.sleep(POLL_SECONDS)
                failed = process.poll() is not None or time.monotonic() > deadline
                said = Path(log.name).read_text(errors="replace")
                if failed or any(line.startswith(REFUSALS) for line in said.splitlines()):
                    raise BenchError(f"{command[0]} did not start:\n{said}".rstrip())
                if line := re.search(f".*{re.escape(ready)}.*\n", said):
                    break
            yield process.pid, line[0]
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def find_program(name: str, build: Path) -> Path:
    """Among the packages that ./quickstart has unpacked in the build directory, or installed."""
    folders = [*build.glob("*/usr/*bin"), *os.get_exec_path(), "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if not found:
        raise BenchError(f"{name} is missing: `./quickstart bench` gets it")
    return Path(found)


def in_front(contender: Contender) -> Contender:
    """Redis and Varnish are linked with jemalloc, so even glibc must be preloaded to serve them."""
    if "LD_PRELOAD" in contender.environment:
        return contender
    return contender.but(contender.name, LD_PRELOAD="libc.so.6")


def check_serves(contender: Contender, program: Path) -> None:
    """Asks the loader where the program's calls of malloc go, and those of its own library."""
    settings = {**contender.environment, "LD_BIND_NOW": "1", "LD_DEBUG": "bindings"}
    log = subprocess.run([program, "--version"], env=clean_environment(settings), text=True,
                         capture_output=True).stderr
    found = re.findall(rf"binding file \S*(?:{program.name}|librocksdb)\S* \S+ to (\S+) .* "
                       r"`(?:malloc|free|malloc_usable_size)'", log)
    serving = {Path(library).name for library in found}
    if serving != {Path(contender.environment["LD_PRELOAD"].split(":")[0]).name}:
        raise BenchError(f"{program} on {contender.name}: served by {sorted(serving)}")


def unused_port() -> str:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return str(listener.getsockname()[1])
