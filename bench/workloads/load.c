/* load: a cold start that fills some hundred MiB once, and keeps it. */
#include "list.h"
#include "workloads.h"

static void load(struct worker *worker)
{
    const struct sizes sizes = node_sizes();
    size_t length = live_count(300 * MIB / mean_size(sizes) / worker->threads);
    uint64_t random = worker->seed;

    start_clock(worker);
    struct node *list = build_list(length, &random, sizes);
    stop_clock(worker, length, 0);
    worker->checksum = walk_list(list); // NOLINT(clang-analyzer-unix.Malloc): kept until exit
}

void run_load()
{
    time_workers(thread_count(2), load, nullptr);
}
