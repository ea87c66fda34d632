"""Builds records, sends them through JSON, and groups them."""
import json
from collections import defaultdict

groups: defaultdict[str, list[str]] = defaultdict(list)
for page in range(4):
    records = [
        {"id": i, "name": f"user{page}-{i}", "tags": [f"t{i * j % 97}" for j in range(i % 7)]}
        for i in range(10000)
    ]
    for record in json.loads(json.dumps(records)):
        for tag in record["tags"]:
            groups[tag].append(record["name"].upper())
print(len(groups), sum(len(" ".join(sorted(names))) for names in groups.values()))
