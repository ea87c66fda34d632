"""The worked example of docs/tuning.md: a sweep from a slow batch."""

import json
import subprocess
from collections.abc import Iterator

from runner import Bench, BenchError, Table, figure
from runner.process import TIMEOUT_SECONDS, clean_environment

LOAD = "--threads 2 --sizes 32,64 --live 4k --burst 4k --cross 0"


def run(bench: Bench) -> Iterator[Table]:
    if not bench.wanted(["tuning"]):
        return
    rounds = max(bench.briefly().rounds, 3)
    options = f"{LOAD} --sweep --json --rounds {rounds} --duration {bench.scale / 2}"
    try:
        report = json.loads(subprocess.run(
            [str(bench.build / "mtpool-stress"), "--quiet", *options.split()], check=True,
            env=clean_environment({"MTPOOL_BATCH": "2"}), stdout=subprocess.PIPE,
            timeout=TIMEOUT_SECONDS).stdout)
    except (OSError, subprocess.SubprocessError) as error:
        raise BenchError(f"tuning: {error}") from error

    yield Table("tuning", "Millions of operations a second, and counts for each million. "
                f"The advice was `MTPOOL_BATCH={report['best_batch']}`.",
                ["batch", "median", "slowest", "fastest", "refills", "lock waits", "cached KiB"],
                [[row["batch"],
                  *(figure(row[speed] / 1e6)
                    for speed in ["operations_per_second", "slowest", "fastest"]),
                  *(figure(row[count] / row["operations"] * 1e6)
                    for count in ["refills", "lock_waits"]),
                  figure(row["cached_bytes"] / 1024)] for row in report["results"]])
