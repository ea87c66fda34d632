"""Reads a report with Prometheus's own parser, checks its names, and prints each sample."""

import sys

from prometheus_client.parser import text_string_to_metric_families

text = sys.stdin.read()
for family in text_string_to_metric_families(text):  # type: ignore[no-untyped-call]
    assert family.name.startswith("mtpool_"), family.name
    assert family.documentation, f"{family.name} has no HELP"
    assert family.type in ("counter", "gauge"), f"{family.name} has no TYPE"
    for sample in family.samples:
        # The parser adds _total to a counter that lacks it, so look at the text too.
        assert f"# TYPE {sample.name} " in text, sample.name
        assert sample.name.endswith("_total") == (family.type == "counter"), sample.name
        labels = [f"{name}={value}" for name, value in sample.labels.items()]
        print(family.type, sample.name, *labels, int(sample.value))
