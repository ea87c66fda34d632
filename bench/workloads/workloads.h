/* Everything that a benchmark program can run. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

/* clang-format off */
#ifdef FEATURES_ONLY
#define EACH_WORKLOAD(X) X(many_pools) X(beside_parked) X(full_pool) X(open_pool)
#else
#define EACH_WORKLOAD(X)                                                                           \
    X(request) X(churn) X(big_churn) X(tree) X(pipeline)                                           \
    X(exchange) X(spawn) X(load) X(tide) X(aged)                                                   \
    X(mixed) X(big_mixed) X(strings) X(buffers) X(slabs) X(messages) X(replies) X(documents)       \
    X(constant_size) X(variable_size) X(calloc) X(realloc) X(aligned) X(batch) X(above_128)        \
    X(density) X(spike) X(survivors) X(phases) X(parked) X(bursts)                                 \
    X(thinned_buffers) X(thinned_mixed) X(thinned_small) X(idle_after) X(busy_after) X(shifts)     \
    X(latency) X(crowd) X(real_time)
#endif
/* clang-format on */

#define DECLARE(name) void run_##name();
EACH_WORKLOAD(DECLARE)
#undef DECLARE

#endif
