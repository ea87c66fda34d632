/* crowd: a thread for each connection, with mixed sizes. Two run at a time, and then wake the next
 * two, so that the time within a turn is the allocator's and not the scheduler's. */
#include <semaphore.h>
#include <stdatomic.h>

#include "harness/door.h"
#include "workloads.h"

constexpr int AT_ONCE = 2;
constexpr int REQUESTS_PER_TURN = 20;
constexpr int REQUEST_BLOCKS = 200;
constexpr int TURNS = 5000;
constexpr int BLOCKS_PER_LARGE_ONE = 4;
constexpr int LARGEST_MIXED = 4 * KIB;

struct crowd {
    sem_t *may_run;
    size_t turns; /* of each thread, after one that is not timed */
    _Atomic uint64_t ns;
};

static void take_turn(uint64_t *random)
{
    static const size_t largest[BLOCKS_PER_LARGE_ONE] = {LARGEST_MIXED, LARGEST_SIZE, LARGEST_SIZE,
                                                         LARGEST_SIZE};
    void *blocks[REQUEST_BLOCKS];
    for (int request = 0; request < REQUESTS_PER_TURN; request++) {
        for (size_t i = 0; i < REQUEST_BLOCKS; i++) {
            size_t most = largest[random_below(random, BLOCKS_PER_LARGE_ONE)];
            size_t size = random_size(random, (struct sizes){8, (uint32_t)most - 7});
            blocks[i] = written(door_alloc_any(size), size, i);
        }
        for (size_t i = 0; i < REQUEST_BLOCKS; i++)
            door_free_any(blocks[i]);
    }
}

static void take_turns(struct worker *worker)
{
    struct crowd *crowd = worker->shared;
    uint64_t random = worker->seed;

    meet();
    for (size_t turn = 0; turn <= crowd->turns; turn++) {
        sem_wait(&crowd->may_run[worker->index]);
        uint64_t started_ns = now_ns();
        take_turn(&random);
        crowd->ns += turn ? now_ns() - started_ns : 0;
        sem_post(&crowd->may_run[(worker->index + AT_ONCE) % worker->threads]);
    }
    meet();
}

void run_crowd()
{
    unsigned threads = thread_count(64);
    struct crowd crowd = {.may_run = map_zeroed(threads * sizeof(sem_t)),
                          .turns = work_count(TURNS / threads)};
    for (unsigned i = 0; i < threads; i++)
        sem_init(&crowd.may_run[i], 0, i < AT_ONCE);
    run_workers(threads, take_turns, &crowd);
    double turns = (double)crowd.turns * threads;
    report("ns", (double)crowd.ns / (turns * REQUESTS_PER_TURN * REQUEST_BLOCKS));
    report("peak_mib", peak_resident_mib());
}
