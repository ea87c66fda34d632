"""Runs one measurement in a fresh process."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Sample = dict[str, float]

TIMEOUT_SECONDS = 120
# Peers run with their defaults, and so does mtpool unless a contender says otherwise.
ALLOCATOR_VARIABLES = ("MTPOOL_", "MALLOC_", "MIMALLOC_", "TCMALLOC_", "LD_PRELOAD")


class BenchError(Exception):
    """A reason to stop that the user should read, without a traceback."""


def clean_environment(extra: Mapping[str, str]) -> dict[str, str]:
    """This process's environment without any allocator's settings, and then `extra`."""
    kept = {name: value for name, value in os.environ.items()
            if not name.startswith(ALLOCATOR_VARIABLES)}
    return {**kept, **extra}


@dataclass(frozen=True)
class Job:
    """A program that prints lines of "name number", and perhaps one of "library PATH"."""

    command: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)
    library: str = ""  # how the name of the file that serves its calls must start

    def __str__(self) -> str:
        settings = [f"{name}={value}" for name, value in self.environment.items()]
        return shlex.join([*settings, *map(str, self.command)])

    def output(self) -> str:
        try:
            done = subprocess.run(self.command, env=clean_environment(self.environment), text=True,
                                  capture_output=True, timeout=TIMEOUT_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise BenchError(f"{self}: {error}") from error
        # A setting that mtpool refused would have the default measured under its name.
        if done.returncode != 0 or done.stderr.startswith("mtpool:"):
            raise BenchError(f"{self}: exit status {done.returncode}\n{done.stderr}".rstrip())
        return done.stdout

    def __call__(self) -> Sample:
        lines = dict(line.split(" ", 1) for line in self.output().splitlines())
        library = Path(lines.pop("library", "nothing")).name
        if not library.startswith(self.library):
            raise BenchError(f"{self}: served by {library}, not by {self.library}")
        return {name: float(value) for name, value in lines.items()}
