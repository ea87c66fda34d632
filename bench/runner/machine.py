"""What the figures were measured on."""

import os
import platform
import re
import subprocess
from pathlib import Path

from .bench import Bench
from .contenders import Contender
from .output import Table


def first_match(pattern: str, text: str) -> str:
    found = re.search(pattern, text, re.MULTILINE)
    return found[1] if found else "unknown"


def read(path: str | Path) -> str:
    return Path(path).read_text() if Path(path).exists() else ""


def library_file(peer: Contender) -> str:
    """The name of the file that a peer's calls go to, which ends in its ABI version."""
    job = peer.job(peer.doors[0], "-w0", "request")
    return Path(first_match("^library (.*)", job.output())).resolve().name


def describe(bench: Bench) -> Table:
    processor = read("/proc/cpuinfo")
    model, family, number = (first_match(rf"^{field}\s*: (.*)", processor)
                             for field in ("model name", "cpu family", "model"))
    makefile = read(bench.build / "Makefile")
    compiler = subprocess.getoutput(first_match("^CC = (.*)", makefile) + " --version")
    huge_pages = first_match(r"\[(\w+)\]", read("/sys/kernel/mm/transparent_hugepage/enabled"))
    return Table("machine", "Measured on:", ["what", "which"], [
        ["processor", f"{model} (family {family}, model {number})"],
        ["cores", f"{len(os.sched_getaffinity(0))}{', virtual' * ('hypervisor' in processor)}"],
        ["kernel", f"Linux {platform.release().split('-')[0]}, huge pages: {huge_pages}"],
        ["compiler", compiler.splitlines()[0]],
        ["flags", first_match("^CFLAGS = (.*)", makefile)],
        *([peer.name, platform.libc_ver()[1] if peer.name == "glibc" else library_file(peer)]
          for peer in bench.peers),
    ])
