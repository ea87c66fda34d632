"""What a suite needs.

A suite is a module in bench/suites/. Its docstring's first line describes it in --help, and its
`run(bench: Bench) -> Iterator[Table | Plot]` measures and yields what it found.
"""

from .bench import Bench, Results, merged
from .contenders import MTPOOL, Contender
from .output import Plot, Table, figure, ratio, with_spread
from .process import BenchError, Job, Sample

__all__ = ["Bench", "BenchError", "Contender", "Job", "MTPOOL", "Plot", "Results",
           "Sample", "Table", "figure", "merged", "ratio", "with_spread"]
