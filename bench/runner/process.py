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
# A setting or a library that was refused would have the default measured under its name.
REFUSALS = ("mtpool:", "<jemalloc>:", "ERROR: ld.so:")


class BenchError(Exception):
    """A reason to stop that the user should read, without a traceback."""


def clean_environment(extra: Mapping[str, str]) -> dict[str, str]:
    """This process's environment without any allocator's settings, and then `extra`."""
    kept = {name: value for name, value in os.environ.items()
            if not name.startswith(ALLOCATOR_VARIABLES)}
    return {**kept, **extra}


def with_settings(command: Sequence[str | Path], environment: Mapping[str, str]) -> list[str]:
    """The words that a shell, or env, would take."""
    return [*(f"{name}={value}" for name, value in environment.items()), *map(str, command)]


def completed(command: Sequence[str | Path],
              environment: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    """Runs a command that must succeed."""
    text = shlex.join(with_settings(command, environment))
    try:
        done = subprocess.run(command, env=clean_environment(environment), text=True,
                              capture_output=True, timeout=TIMEOUT_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"{text}: {error}") from error
    if done.returncode != 0 or done.stderr.startswith(REFUSALS):
        raise BenchError(f"{text}: exit status {done.returncode}\n{done.stderr}".rstrip())
    return done


@dataclass(frozen=True)
class Job:
    """A program that prints lines of "name number", and perhaps one of "library PATH"."""

    command: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)
    library: str = ""  # how the name of the file that serves its calls must start

    def __str__(self) -> str:
        return shlex.join(with_settings(self.command, self.environment))

    def output(self) -> str:
        return completed(self.command, self.environment).stdout

    def __call__(self) -> Sample:
        lines = dict(line.split(" ", 1) for line in self.output().splitlines())
        library = Path(lines.pop("library", "nothing")).name
        if not library.startswith(self.library):
            raise BenchError(f"{self}: served by {library}, not by {self.library}")
        return {name: float(value) for name, value in lines.items()}
