/* How much room a cache may have in its lists. A cache pays for the room, whether blocks fill it or
 * not, so that the inline paths have nothing to count.
 *
 * By default each cache has a cap of its own, and no thread takes from another. A chosen
 * MTPOOL_CACHE_BYTES is one budget for all: a cache may grow to a share that is sized by the CPUs,
 * and when little is left the longest idle lose theirs. */
#ifndef MTP_BUDGET_H
#define MTP_BUDGET_H

#include "../base/ring.h"

/* One cache's part, guarded by the cache's lock.
 *
 *   used <= granted, and the sum of all caches' `granted` <= a chosen budget
 *   it is among the holders exactly while granted > 0 */
struct grant {
    struct link link; /* among the holders, under the budget's lock */
    size_t used, granted;
    size_t moved;    /* bytes that its misses have moved, which earn it room */
    bool was_active; /* atomic: its owner has missed since the last look for idle caches */
};

/* How the budget stands after a request, from the best to the worst. */
enum supply {
    PLENTY,
    RUNNING_LOW, /* granted, but it is time to reclaim from others */
    EXHAUSTED,   /* refused, until others give theirs up */
};

constexpr size_t MOST_EARNED_BYTES = 4 * MIB;
constexpr size_t BYTES_MOVED_TO_EARN_ONE = 4;
/* So a thread that works briefly and then parks earns nothing. */
constexpr size_t BYTES_MOVED_FIRST = 512 * KIB;

/* It is misses that cost time, so one that moves large buffers earns no more than this does. */
constexpr size_t MOST_BYTES_PER_MISS = 4 * KIB;

static inline void grant_earn(struct grant *grant, size_t misses, size_t bytes_each)
{
    grant->moved = min_size(grant->moved + misses * min_size(bytes_each, MOST_BYTES_PER_MISS),
                            BYTES_MOVED_FIRST + MOST_EARNED_BYTES * BYTES_MOVED_TO_EARN_ONE);
}

/* The most that all caches together may hold. */
size_t mtp_budget_bytes();
void mtp_budget_set_threads(size_t count);
/* The most that this cache may use. */
size_t mtp_budget_share(const struct grant *grant);
/* How much a reclaim should take back. */
size_t mtp_budget_shortfall();

/* Makes sure that `used` can be this large. */
enum supply mtp_budget_cover(struct grant *grant, size_t used);
void mtp_budget_return(struct grant *grant);

/* In a forked child: as if every grant had been returned. */
void mtp_budget_reset();

/* The holders take turns. Each call returns the next, or NULL if there is none. */
struct grant *mtp_budget_next_holder();
size_t mtp_budget_holder_count();

#endif
