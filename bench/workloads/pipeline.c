/* pipeline and messages: one thread allocates and writes; another reads and frees. */
#include <sched.h>
#include <stdatomic.h>

#include "spread.h"
#include "workloads.h"

/* Blocks cross in parcels, so that the queue's own cache lines move rarely. */
constexpr int PARCEL = 64;
constexpr int SPINS_PER_YIELD = 4096;

enum cargo { SMALL_BLOCKS, MESSAGES };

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

INLINE void produce(struct worker *worker, struct queue *queue, enum cargo cargo)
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
            size_t size = cargo == MESSAGES ? draw_size(&random, SIZES_BETWEEN(256, 64 * KIB))
                                            : random_size(&random, sizes);
            parcel[i] = cargo == MESSAGES ? new_filled(size, size) : new_block(size, size);
        }
        atomic_store_explicit(&queue->sent, sent + 1, memory_order_release);
    }
    stop_clock(worker, 0, 0);
}

INLINE void drain(struct worker *worker, struct queue *queue, enum cargo cargo)
{
    size_t sent = 0;
    uint64_t sum = 0;

    for (size_t received = 0; received < queue->parcels; received++) {
        if (received == sent)
            sent = await_progress(&queue->sent, sent);
        void **parcel = queue->ring[received % queue->depth];
        for (size_t i = 0; i < PARCEL; i++)
            sum += cargo == MESSAGES ? consume_any(parcel[i])
                                     : consume(parcel[i], *(uintptr_t *)parcel[i]);
        atomic_store_explicit(&queue->received, received + 1, memory_order_release);
    }
    stop_clock(worker, queue->parcels * PARCEL, sum);
}

INLINE void run_stage(struct worker *worker, enum cargo cargo)
{
    struct queue *queue = (struct queue *)worker->shared + worker->index / 2;
    start_clock(worker);
    if (worker->index % 2 == 0)
        produce(worker, queue, cargo);
    else
        drain(worker, queue, cargo);
}

static void pass_small_blocks(struct worker *worker)
{
    run_stage(worker, SMALL_BLOCKS);
}

static void pass_messages(struct worker *worker)
{
    run_stage(worker, MESSAGES);
}

static void time_pairs(void (*stage)(struct worker *), size_t usual_depth, size_t operations)
{
    unsigned pairs = (thread_count(2) + 1) / 2;
    struct queue *queues = map_zeroed(pairs * sizeof *queues);
    for (struct queue *queue = queues; queue < queues + pairs; queue++) {
        queue->depth = live_count(usual_depth);
        queue->parcels = work_count(operations / PARCEL / pairs);
        queue->ring = map_zeroed(queue->depth * sizeof *queue->ring);
    }
    report("hop_before", hop_ns());
    time_workers(2 * pairs, stage, queues);
    report("hop_after", hop_ns());
}

void run_pipeline()
{
    time_pairs(pass_small_blocks, 32, 2000000);
}

void run_messages()
{
    time_pairs(pass_messages, 8, 1000000);
}
