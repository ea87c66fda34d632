-- For wrk: asks for random objects, each always of the same kind. Arguments: OBJECTS KINDS.
local requests = {}

function init(arguments)
    local objects, kinds = tonumber(arguments[1]), tonumber(arguments[2])
    for object = 1, objects do
        requests[object] = wrk.format("GET", "/" .. object, {Kind = object % kinds})
    end
end

function request()
    return requests[math.random(#requests)]
end

function done(summary, latency)
    local failures = 0
    for _, count in pairs(summary.errors) do
        failures = failures + count
    end
    print("failures " .. failures)
    print("p99_ms " .. latency:percentile(99) / 1000)
end
