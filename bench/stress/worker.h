/* The work of one thread: bursts of checked frees and allocations. */
#ifndef STRESS_WORKER_H
#define STRESS_WORKER_H

#include "measure.h"
#include "outcome.h"

#include <pthread.h>

struct slot {
    unsigned char *block; /* or NULL */
    uint32_t size;
    uint16_t tape_offset;
    uint16_t allocated_by;
};

/* A thread, or with turnover a succession of them, and its live set. Any worker may borrow the
 * live set of another for a burst: that is how blocks come to be freed on other threads. */
struct worker {
    alignas(128) atomic_bool borrowed; /* guards what `slots` points to */
    struct slot *slots;

    alignas(128) uint16_t number;
    pthread_t thread;
    uint64_t random;
    uint64_t operations, frees, cross_frees, evictions, refusals, threads_started;
    uint64_t finished_ns;
    struct histogram latency;
};

/* Makes options->threads workers, and after them a spare that neither lends nor borrows. */
struct worker *workers_create(const struct options *options, enum allocator allocator,
                              struct outcome *outcome);

void worker_fill(struct worker *worker);
/* Replaces at least `count` blocks, and returns how many. */
uint64_t worker_churn(struct worker *worker, uint64_t count);
void worker_empty(struct worker *worker);
size_t worker_usable_bytes(const struct worker *worker);

/* Records why the run failed, and ends this process. */
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char *format, ...);

#endif
