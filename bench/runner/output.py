"""Tables and plots, and their places in the manual."""

import re
import statistics
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .process import BenchError


def figure(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{value:,.{0 if abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2}f}"


def ratio(value: float) -> str:
    return f"{value:.2f}x"


def with_spread(values: Sequence[float]) -> str:
    """The median, and the median distance from it."""
    middle = statistics.median(values)
    distance = statistics.median(abs(value - middle) for value in values)
    return f"{figure(middle)} ±{distance / middle:.0%}"


@dataclass
class Table:
    """Goes between <!-- table NAME --> and <!-- end -->, in the README or any page of docs/."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        widths = [max(3, *map(len, column)) for column in zip(self.header, *self.rows)]
        rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

        def line(cells: Sequence[str]) -> str:
            padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
            return f"| {' | '.join(padded)} |"

        return "\n".join([self.caption, "", *map(line, [self.header, rule, *self.rows])])

    def publish(self, pages: Iterable[Path]) -> bool:
        """Returns whether any page has a place for it."""
        place = re.compile(f"(<!-- table {re.escape(self.name)} -->\n).*?(<!-- end -->)", re.DOTALL)
        found = False
        for page in pages:
            text, count = place.subn(lambda old: f"{old[1]}{self}\n{old[2]}", page.read_text())
            if count:
                page.write_text(text)
                found = True
        return found


# Okabe and Ito's colours, which colour-blind readers can tell apart. mtpool comes first.
COLOURS = ["#000000", "#999999", "#e69f00", "#56b4e9", "#009e73", "#0072b2", "#d55e00", "#cc79a7"]


@dataclass
class Plot:
    """Becomes NAME.svg. `commands` is gnuplot's, and finds the data in $data: the labels in
    column 1, and then one column for each series, headed by its name."""

    name: str
    commands: str
    labels: Sequence[str]
    series: Mapping[str, Sequence[float]]

    def draw(self, folder: Path) -> Path:
        rows = [["label", *self.series], *zip(self.labels, *self.series.values())]
        script = [
            "set terminal svg size 900,440 font 'sans-serif,13' background 'white' noenhanced",
            "set datafile separator tab; set datafile columnheaders",
            "set border 3; set tics nomirror; set grid ytics linecolor '#dddddd' linetype 1",
            "set key below reverse Left samplen 2 height 1",
            *(f"set linetype {number} linecolor '{colour}' linewidth {3 if number == 1 else 1.5}"
              for number, colour in enumerate(COLOURS, 1)),
            f"last = {len(self.series) + 1}",
            "$data << END", *("\t".join(map(str, row)) for row in rows), "END",
            self.commands,
        ]
        try:
            done = subprocess.run(["gnuplot"], input="\n".join(script), text=True, check=True,
                                  stdout=subprocess.PIPE)
        except (OSError, subprocess.CalledProcessError) as error:
            raise BenchError(f"cannot draw {self.name} with gnuplot: {error}") from error
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{self.name}.svg"
        path.write_text(done.stdout)
        return path
