"""The command line."""

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path
from types import ModuleType

from . import contenders, machine
from .bench import Bench, workload_of
from .output import Plot, Table
from .process import BenchError

SOURCE = Path(__file__).resolve().parents[2]
FEWEST_ROUNDS_TO_PUBLISH = 5
SMOKE_SCALE = 0.02


def load_suites() -> dict[str, ModuleType]:
    names = [module.name for module in pkgutil.iter_modules([str(SOURCE / "bench/suites")])]
    names.sort(key=lambda name: name != "speed")
    return {name: importlib.import_module(f"suites.{name}") for name in names}


def name_list(text: str) -> list[str]:
    return [workload_of(name) for name in text.split(",") if name.strip()]


def parse_arguments(suites: dict[str, ModuleType]) -> argparse.Namespace:
    summaries = [f"  {name:10}{str(suite.__doc__).splitlines()[0]}"
                 for name, suite in suites.items()]
    parser = argparse.ArgumentParser(
        prog="bench/run", description="Measures mtpool beside its peers.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(["suites:", *summaries, f"  {'all':10}Every one of them.", "",
                          "PEERS_PREFIX may name a prefix with newer mimalloc and gperftools."]))
    add = parser.add_argument
    add("suites", nargs="*", default=["speed"], metavar="SUITE", help="default: speed")
    add("-w", "--workloads", type=name_list, action="extend", default=[], metavar="A,B",
        help="only these workloads, probes or calls")
    add("-c", "--contenders", type=name_list, action="extend", metavar="A,B",
        help="beside mtpool, only these peers, or floor")
    add("-r", "--rounds", type=int, default=FEWEST_ROUNDS_TO_PUBLISH, metavar="N",
        help="rounds after the warm-up (default: %(default)s)")
    add("-v", "--variant", type=int, default=0, metavar="N",
        help="any number but 0 gives other sizes, counts and seeds")
    add("-x", "--compare", action="append", default=[], metavar="'[DIR] [NAME=VALUE]...'",
        help="also mtpool from another build directory, or with these settings; may be repeated")
    add("--build", type=Path, default=SOURCE / "build", metavar="DIR",
        help="where `make bench-programs` ran (default: build)")
    add("--smoke", action="store_true", help="one round of tiny inputs, to see that all works")
    add("--update-docs", action="store_true", help="rewrite the manual's tables and plots")
    arguments = parser.parse_intermixed_args()

    named = name_list(",".join(arguments.suites))
    for name in set(named) - {*suites, "all"}:
        parser.error(f"no suite is called {name}; there are {', '.join(suites)} and all")
    arguments.suites = list(suites) if "all" in named else named
    if arguments.rounds < 1 or not 0 <= arguments.variant < 2**32:
        parser.error("--rounds starts at 1, and --variant goes from 0 to 4294967295")
    if arguments.update_docs and (
            arguments.workloads or arguments.contenders or arguments.compare or arguments.variant
            or arguments.smoke or arguments.rounds < FEWEST_ROUNDS_TO_PUBLISH):
        parser.error("--update-docs takes whole suites on their usual inputs, "
                     f"and at least {FEWEST_ROUNDS_TO_PUBLISH} rounds")
    return arguments


def set_up(arguments: argparse.Namespace) -> Bench:
    build = arguments.build.resolve()
    if not (build / "bench/via-malloc").exists():
        raise BenchError(f"no programs in {build}/bench: run `make bench-programs` there")
    floor = contenders.floor(build)
    others = [*contenders.find_peers(build), floor]
    if arguments.contenders:
        known = {name_list(other.name)[0]: other for other in others}
        for name in set(arguments.contenders) - {*known, contenders.MTPOOL}:
            names = ", ".join(other.name for other in others)
            raise BenchError(f"no contender is called {name}; there are {names}")
        others = [other for name, other in known.items() if name in arguments.contenders]
    peers = [other for other in others if other is not floor]
    if not peers:
        raise BenchError("there is no peer to compare with: name at least one in --contenders")
    return Bench(build=build, mtpool=contenders.mtpool(build),
                 rivals=[contenders.rival(text, build) for text in arguments.compare],
                 peers=peers, are_peers_named=bool(arguments.contenders),
                 floor=floor if floor in others else None, only=arguments.workloads,
                 rounds=1 if arguments.smoke else arguments.rounds, variant=arguments.variant,
                 scale=SMOKE_SCALE if arguments.smoke else 1)


def present(finding: Table | Plot, build: Path, update_docs: bool) -> None:
    if isinstance(finding, Plot):
        folder = SOURCE / "docs/plots" if update_docs else build / "bench/plots"
        print(f"\nPlot: {finding.draw(folder)}", flush=True)
        return
    print(f"\n{finding}", flush=True)
    if update_docs and not finding.publish([*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")]):
        print(f"no page has a place marked <!-- table {finding.name} -->", file=sys.stderr)


def main() -> int:
    suites = load_suites()
    arguments = parse_arguments(suites)
    try:
        bench = set_up(arguments)
        present(machine.describe(bench), bench.build, arguments.update_docs)
        for name in arguments.suites:
            for finding in suites[name].run(bench):
                present(finding, bench.build, arguments.update_docs)
        for name in set(bench.only) - bench.offered:
            raise BenchError(f"no workload is called {name} in {', '.join(arguments.suites)}; "
                             f"there are {', '.join(sorted(bench.offered))}")
    except BenchError as error:
        print(f"\nbench/run: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
