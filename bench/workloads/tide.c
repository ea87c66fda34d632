/* tide: about 100 MiB a thread comes and goes, again and again. */
#include "list.h"
#include "workloads.h"

constexpr int TIDES = 4;

static void ebb_and_flow(struct worker *worker)
{
    const struct sizes sizes = node_sizes();
    size_t length = live_count(100 * MIB / mean_size(sizes));
    size_t tides = work_count(varied(TIDES));
    uint64_t random = worker->seed;
    uint64_t sum = 0;

    start_clock(worker);
    door_mark();
    for (size_t tide = 0; tide < tides; tide++) {
        sum += free_list(build_list(length, &random, sizes));
        door_rewind();
    }
    stop_clock(worker, tides * length, sum);
}

void run_tide()
{
    time_workers(thread_count(2), ebb_and_flow, nullptr);
}
