# Builds objects, sends them through text, and groups them.
[range(15000) | {id: ., team: "team\(. % 101)", scores: [range(. % 6)]}]
| tojson | fromjson
| group_by(.team)
| map({key: .[0].team, value: (map(.scores | add // 0) | add)})
| from_entries | [length, add]
