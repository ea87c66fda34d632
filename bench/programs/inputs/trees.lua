-- Builds trees with string labels, and leaves them to the collector.
local function build(depth, label)
    if depth == 0 then
        return { label = label }
    end
    return { build(depth - 1, label .. "l"), build(depth - 1, label .. "r") }
end

local function weigh(tree)
    return tree.label and #tree.label or weigh(tree[1]) + weigh(tree[2])
end

local kept, total = build(15, "kept"), 0
for round = 1, 100 do
    total = total + weigh(build(6 + round % 7, "round" .. round))
end
print(total, weigh(kept))
