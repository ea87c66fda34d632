/* mixed, big mixed, strings, buffers and slabs: replace random blocks in a live set. */
#include "spread.h"
#include "workloads.h"

enum last_use { READ, UNREAD };

/* `usual_live` is for each thread, and `operations` for all together. */
INLINE void replace(struct worker *worker, struct spread spread, size_t usual_live,
                    size_t operations, enum last_use last_use)
{
    size_t live = live_count(usual_live);
    size_t steps = work_count(operations / worker->threads);
    void **blocks = map_zeroed(live * sizeof *blocks);
    uint64_t random = worker->seed;
    uint64_t sum = 0;

    for (size_t i = 0; i < live; i++)
        blocks[i] = new_filled(draw_size(&random, spread), i);

    start_clock(worker);
    for (size_t step = 0; step < steps; step++) {
        void **slot = &blocks[random_below(&random, live)];
        if (last_use == READ)
            sum += consume_any(*slot);
        else
            door_free_any(*slot);
        *slot = new_filled(draw_size(&random, spread), step);
    }
    stop_clock(worker, steps, sum);
}

#define DEFINE_REPLACING(name, spread, live, operations, last_use)                                 \
    static void replace_##name(struct worker *worker)                                              \
    {                                                                                              \
        replace(worker, spread, live, operations, last_use);                                       \
    }                                                                                              \
                                                                                                   \
    void run_##name()                                                                              \
    {                                                                                              \
        time_workers(thread_count(2), replace_##name, nullptr);                                    \
    }

DEFINE_REPLACING(mixed, USUAL_SIZES, 4000, 40000000, READ)
DEFINE_REPLACING(big_mixed, USUAL_SIZES, 500000 / worker->threads, 10000000, UNREAD)
DEFINE_REPLACING(strings, SIZES_BETWEEN(128, 2 * KIB), 1000, 45000000, READ)
DEFINE_REPLACING(buffers, BUFFER_SIZES, 300, 4000000, READ)
DEFINE_REPLACING(slabs, SIZES_BETWEEN(256 * KIB, 8 * MIB), 24, 30000, READ)
