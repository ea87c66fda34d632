/* MTPOOL_CACHE_BYTES: one budget for all caches. A cache pays for the room in its lists, whether
 * blocks fill it or not, so that the inline paths have nothing to count.
 *
 * The budget follows the threads that run. A cache may grow to a share that is sized by the CPUs,
 * however many threads there are, and when little is left the longest idle lose theirs. */
#ifndef MTP_BUDGET_H
#define MTP_BUDGET_H

#include "../base/ring.h"

/* One cache's part, guarded by the cache's lock.
 *
 *   used <= granted, and the sum of all caches' `granted` <= the budget
 *   it is among the holders exactly while granted > 0 */
struct allowance {
    struct link link; /* among the holders, under the budget's lock */
    size_t used, granted;
    bool was_active; /* atomic: its owner has missed since the last look for idle caches */
};

/* How the budget stands after a request, from the best to the worst. */
enum supply {
    PLENTY,
    RUNNING_LOW, /* granted, but it is time to reclaim from others */
    EXHAUSTED,   /* refused, until others give theirs up */
};

size_t mtp_budget_bytes(void);
void mtp_budget_set_threads(size_t count);
/* The most that one cache may use. */
size_t mtp_budget_share(void);
/* How much a reclaim should take back. */
size_t mtp_budget_shortfall(void);

/* Makes sure that `used` can be this large. */
enum supply mtp_budget_cover(struct allowance *allowance, size_t used);
void mtp_budget_return(struct allowance *allowance);

/* The holders take turns. Each call returns the next, or NULL if there is none. */
struct allowance *mtp_budget_next_holder(void);
size_t mtp_budget_holder_count(void);

#endif
