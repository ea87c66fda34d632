/* pipeline: one thread allocates and writes; another reads and frees. */
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "harness/door.h"
#include "workloads.h"

/* Blocks cross in parcels, so that the queue's own cache lines move rarely. */
enum { PARCEL = 64, USUAL_DEPTH = 32, OPERATIONS = 2000000, SPINS_PER_YIELD = 4096 };

struct queue {
    alignas(2 * CACHE_LINE) atomic_size_t sent;
    alignas(2 * CACHE_LINE) atomic_size_t received;
    alignas(2 * CACHE_LINE) size_t depth, parcels;
    void *(*ring)[PARCEL];
};

/* Returns the counter's value, once it is above `seen`. */
static size_t await_progress(atomic_size_t *counter, size_t seen)
{
    for (unsigned spins = 1;; spins++) {
        size_t value = atomic_load_explicit(counter, memory_order_acquire);
        if (value > seen)
            return value;
        if (spins % SPINS_PER_YIELD == 0)
            sched_yield();
    }
}

static void produce(struct worker *worker, struct queue *queue)
{
    const struct sizes sizes = size_range(8);
    uint64_t random = worker->seed;
    size_t received = 0;

    door_mark();
    for (size_t sent = 0; sent < queue->parcels; sent++) {
        if (sent == received + queue->depth)
            received = await_progress(&queue->received, received);
        if (sent % (4 * queue->depth) == 0)
            door_rewind(); /* the blocks still in the queue are the last quarter */
        void **parcel = queue->ring[sent % queue->depth];
        for (size_t i = 0; i < PARCEL; i++) {
            size_t size = random_size(&random, sizes);
            parcel[i] = new_block(size, size);
        }
        atomic_store_explicit(&queue->sent, sent + 1, memory_order_release);
    }
    stop_clock(worker, 0, 0);
}

static void drain(struct worker *worker, struct queue *queue)
{
    size_t sent = 0;
    uint64_t sum = 0;

    for (size_t received = 0; received < queue->parcels; received++) {
        if (received == sent)
            sent = await_progress(&queue->sent, sent);
        void **parcel = queue->ring[received % queue->depth];
        for (size_t i = 0; i < PARCEL; i++)
            sum += consume(parcel[i], *(uintptr_t *)parcel[i]);
        atomic_store_explicit(&queue->received, received + 1, memory_order_release);
    }
    stop_clock(worker, queue->parcels * PARCEL, sum);
}

static void run_stage(struct worker *worker)
{
    struct queue *queue = (struct queue *)worker->shared + worker->index / 2;
    start_clock(worker);
    if (worker->index % 2 == 0)
        produce(worker, queue);
    else
        drain(worker, queue);
}

void run_pipeline(void)
{
    unsigned pairs = (thread_count(2) + 1) / 2;
    struct queue *queues = map_zeroed(pairs * sizeof *queues);
    for (struct queue *queue = queues; queue < queues + pairs; queue++) {
        queue->depth = live_count(USUAL_DEPTH);
        queue->parcels = work_count(OPERATIONS / PARCEL / pairs);
        queue->ring = map_zeroed(queue->depth * sizeof *queue->ring);
    }
    report("hop_before", hop_ns());
    time_workers(2 * pairs, run_stage, queues);
    report("hop_after", hop_ns());
}
