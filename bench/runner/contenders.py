"""Who is measured, and through which doors."""

import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from subprocess import CompletedProcess

from .process import BenchError, Job, completed, with_settings

MTPOOL = "mtpool"
FLOOR = "floor"
DROP_IN = "libmtpool-malloc.so"


@dataclass(frozen=True)
class Contender:
    name: str
    build: Path
    doors: tuple[str, ...]  # each is a program, bench/via-DOOR; the fastest one counts
    library: str  # how the name of the file that serves its calls starts
    environment: Mapping[str, str] = field(default_factory=dict)  # LD_PRELOAD, for a peer

    @property
    def replaces_malloc(self) -> bool:
        """Whether any program that calls malloc is served by it, given `environment`."""
        return "malloc" in self.doors or "mi" in self.doors and self.serves("malloc")

    def job(self, door: str, *arguments: str) -> Job:
        program = self.build / "bench" / f"via-{door}"
        return Job([program, *arguments], self.environment, self.library)

    def run_measured(self, command: Sequence[str] = (),
                     launcher: Sequence[str | Path] = ()) -> tuple[CompletedProcess[str], float]:
        """Runs a real program, which is `command` or one that `launcher` adds, and gives its peak
        resident MiB too. GNU time reads that, because a child of this process inherits ours."""
        done = completed([*launcher, "time", "--format=\\n%M", "env",
                          *with_settings(command, self.environment)], {})
        return done, int(done.stderr.split()[-1]) / 1024

    def serves(self, door: str) -> bool:
        try:
            self.job(door, "-w0", "request")()
        except BenchError:
            return False
        return True

    def but(self, name: str, **environment: str) -> "Contender":
        """The same under another name, with more in its environment."""
        return replace(self, name=name, environment={**self.environment, **environment})

    def through(self, door: str, name: str, library: str = "") -> "Contender":
        return replace(self, name=name, doors=(door,), library=library or self.library)

    def by_first_door(self) -> "Contender":
        return replace(self, doors=self.doors[:1])

    def as_drop_in(self) -> "Contender":
        """A build of mtpool, preloaded into a program that calls malloc."""
        preloaded = self.but(self.name, LD_PRELOAD=str(self.build / ".libs" / DROP_IN))
        return preloaded.through("malloc", self.name, DROP_IN)

    def as_malloc(self) -> "Contender":
        """A peer, made to serve malloc and new if it does not by itself."""
        if self.replaces_malloc:
            return self
        shim = self.build / "bench/programs/.libs/mi_malloc.so"
        return self.but(self.name, LD_PRELOAD=f"{shim}:{self.environment['LD_PRELOAD']}")

    def as_in_servers(self) -> "Contender":
        """Servers turn jemalloc's background thread on. Any other contender stays as it is."""
        if self.name != "jemalloc":
            return self
        return self.but("jemalloc, background", MALLOC_CONF="background_thread:true")

    def taking_every_size(self) -> "Contender":
        """The same, unless it has a MTPOOL_MAX_BYTES of its own from --compare."""
        return replace(self, environment={"MTPOOL_MAX_BYTES": "all", **self.environment})

    def spied_on(self) -> "Contender":
        """The same, with its calls of malloc counted by bench/harness/spy.c."""
        return self.but("spied", LD_PRELOAD=str(self.build / "bench/.libs/libspy.so"))


def mtpool(build: Path) -> Contender:
    # The search path makes a copy of a build directory use its own library.
    return Contender(MTPOOL, build, ("mtpool",), "libmtpool.so",
                     {"LD_LIBRARY_PATH": str(build / ".libs")})


def glibc(build: Path) -> Contender:
    return Contender("glibc", build, ("malloc",), "libc.so")


def floor(build: Path) -> Contender:
    return Contender(FLOOR, build, ("floor",), "via-floor")


def rival(text: str, build: Path) -> Contender:
    """mtpool as --compare describes it: by settings, another build directory, or both."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise BenchError(f"--compare {text}: {error}") from error
    settings = dict(word.split("=", 1) for word in words if "=" in word)
    builds = [Path(word) for word in words if "=" not in word]
    if not words or len(builds) > 1:
        raise BenchError(f"--compare '{text}': give NAME=VALUE settings and at most one directory")
    if builds and not (builds[0] / "bench/via-mtpool").exists():
        raise BenchError(f"--compare: {builds[0]} holds no bench/via-mtpool")
    return mtpool(builds[0].resolve() if builds else build).but(text, **settings)


def candidates(build: Path) -> Iterator[Contender]:
    def preloaded(name: str, library: str, *doors: str) -> Contender:
        return Contender(name, build, doors, Path(library).name, {"LD_PRELOAD": library})

    yield glibc(build)
    yield preloaded("jemalloc", "libjemalloc.so", "malloc", "sdallocx")
    prefix = os.environ.get("PEERS_PREFIX")
    places = {"": "", "-new": f"{Path(prefix).resolve()}/lib/"} if prefix else {"": ""}
    for suffix, folder in places.items():
        yield preloaded("gperftools" + suffix, folder + "libtcmalloc_minimal.so",
                        "malloc", "tc-sized")
        yield preloaded("mimalloc" + suffix, folder + "libmimalloc.so", "mi", "mi-small")
    if not prefix:
        print("skipping gperftools-new and mimalloc-new: PEERS_PREFIX is not set", file=sys.stderr)


def find_peers(build: Path) -> Iterator[Contender]:
    """The peers that are installed, each with the doors through which it really serves calls."""
    for peer in candidates(build):
        doors = tuple(filter(peer.serves, peer.doors))
        if doors:
            yield replace(peer, doors=doors)
        else:
            library = peer.environment.get("LD_PRELOAD", peer.library)
            print(f"skipping {peer.name}: {library} is missing", file=sys.stderr)
