"""The runner's own arithmetic and checks. In bench/: python3 -B -m unittest runner.test_runner"""

import tempfile
import unittest
from pathlib import Path

from . import BenchError, Job, Results, Table, with_spread
from .placement import run_alike


class RunnerTest(unittest.TestCase):
    def test_a_peer_counts_by_the_door_with_the_best_median(self) -> None:
        results = Results({("churn", "peer", "lucky"): [{"ns": 1}, {"ns": 9}, {"ns": 9}],
                           ("churn", "peer", "steady"): [{"ns": 5}, {"ns": 4}, {"ns": 6}],
                           ("tree", "peer", "steady"): [{"ns": 2}]})
        self.assertEqual(with_spread(results.values("churn", "peer")), "5.00 ±20%")

    def test_a_round_is_taken_again_when_the_cores_move(self) -> None:
        hops = iter([(40, 45), (40, 200), (210, 230), (190, 200)])

        def job() -> dict[str, float]:
            return dict(zip(["hop_before", "hop_after"], next(hops)))

        samples = run_alike({"one": job, "other": job})
        self.assertEqual(sorted(sample["hop_before"] for sample in samples.values()), [190, 210])

    def test_contenders_must_read_the_same_data(self) -> None:
        results = Results({("churn", "one"): [{"checksum": 7}],
                           ("churn", "other"): [{"checksum": 7}, {"checksum": 8}]})
        self.assertRaisesRegex(BenchError, "different data", results.check_agreement)

    def test_the_library_meant_must_serve_the_calls(self) -> None:
        command = ["printf", "library /lib/libc.so.6\nns 2.5\n"]
        self.assertEqual(Job(command, library="libc.so")(), {"ns": 2.5})
        self.assertRaisesRegex(BenchError, "served by libc", Job(command, library="libjemalloc"))

    def test_a_refused_setting_or_library_stops_the_run(self) -> None:
        for complaint in ["mtpool: unknown setting", "<jemalloc>: Invalid conf pair"]:
            job = Job(["sh", "-c", f"echo '{complaint}' >&2"])
            self.assertRaisesRegex(BenchError, complaint, job.output)
        self.assertRaises(BenchError, Job(["true"], {"LD_PRELOAD": "libmissing.so"}).output)

    def test_a_table_replaces_only_its_own_place(self) -> None:
        table = Table("calls", "Caption.", ["call", "ns"], [["free", "1"]])
        text = "<!-- table calls -->\n{}\n<!-- end -->\n<!-- table calls-2 -->\nold\n<!-- end -->\n"
        with tempfile.NamedTemporaryFile() as file:
            page = Path(file.name)
            page.write_text(text.format("stale"))
            self.assertTrue(table.publish([page]))
            self.assertEqual(page.read_text(), text.format(table))
