/* churn and big churn: replace random blocks of random sizes in a live set. */
#define BLOCKS_DIE_SINGLY
#include "harness/door.h"
#include "workloads.h"

struct plan {
    size_t live, steps; /* of each thread */
};

struct slot {
    void *block;
    size_t size;
};

static void churn(struct worker *worker)
{
    const struct plan plan = *(struct plan *)worker->shared;
    const struct sizes sizes = size_range(8);
    struct slot *slots = map_zeroed(plan.live * sizeof *slots);
    uint64_t random = worker->seed;
    uint64_t sum = 0;

    for (size_t i = 0; i < plan.live; i++) {
        size_t size = random_size(&random, sizes);
        slots[i] = (struct slot){new_block(size, i), size};
    }

    start_clock(worker);
    for (size_t step = 0; step < plan.steps; step++) {
        struct slot *slot = &slots[random_below(&random, plan.live)];
        size_t size = random_size(&random, sizes);
        sum += consume(slot->block, slot->size);
        *slot = (struct slot){new_block(size, step), size};
    }
    stop_clock(worker, plan.steps, sum);
}

void run_churn()
{
    unsigned threads = thread_count(2);
    struct plan plan = {live_count(4000), work_count(16000000 / threads)};
    time_workers(threads, churn, &plan);
}

void run_big_churn()
{
    unsigned threads = thread_count(2);
    struct plan plan = {live_count(1000000 / threads), work_count(2000000 / threads)};
    time_workers(threads, churn, &plan);
}
