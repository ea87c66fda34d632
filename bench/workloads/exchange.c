/* exchange: many threads swap short chains through a shared table. */
#define BLOCKS_DIE_SINGLY
#include <sched.h>
#include <stdatomic.h>

#include "list.h"
#include "workloads.h"

constexpr int USUAL_SLOTS = 1024;
constexpr int USUAL_CHAIN = 16;
constexpr int OPERATIONS = 2500000;

struct table {
    size_t size;
    struct node *_Atomic *slots;
};

static void swap_chains(struct worker *worker)
{
    const struct table table = *(struct table *)worker->shared;
    const struct sizes sizes = node_sizes();
    size_t length = varied(USUAL_CHAIN);
    size_t swaps = work_count(OPERATIONS / worker->threads / length);
    uint64_t random = worker->seed;
    uint64_t sum = 0;

    /* Left alone for a whole time slice, a thread would fill the table and get its own chains back.
     * Yielding after a quarter of the table leaves some seven blocks in eight to die elsewhere. */
    size_t turn = table.size / 4 + 1;

    start_clock(worker);
    for (size_t swap = 0, left = turn; swap < swaps; swap++) {
        struct node *chain = build_list(length, &random, sizes);
        sum += free_list(atomic_exchange(&table.slots[random_below(&random, table.size)], chain));
        if (--left == 0) {
            sched_yield();
            left = turn;
        }
    }
    stop_clock(worker, swaps * length, sum);

    for (size_t i = worker->index; i < table.size; i += worker->threads)
        worker->checksum += free_list(table.slots[i]);
}

void run_exchange()
{
    struct table table = {.size = live_count(USUAL_SLOTS)};
    table.slots = map_zeroed(table.size * sizeof *table.slots);
    report("hop_before", hop_ns());
    time_workers(thread_count(64), swap_chains, &table);
    report("hop_after", hop_ns());
}
