/* MTPOOL_CACHE_BYTES: one budget for all caches. A cache pays for the room in its lists, whether
 * blocks fill it or not, so that the inline paths have nothing to count. */
#ifndef MTP_BUDGET_H
#define MTP_BUDGET_H

#include "base.h"

/* A list with no batch at all sends every call to the pool. So lists that want more than this one
 * leave part of the budget alone: enough for each thread's 16 lists to have it. */
#define MODEST_BATCH 5
#define MODEST_CACHE_BYTES (11 * KIB)

/* So many refusals within one tick of the clock show a thread that is busy and going short. */
#define INSISTENT_REFUSALS 64

enum wish {
    TO_OPEN, /* at a modest batch */
    TO_OBEY, /* a batch that the user has set */
    TO_GROW, /* with demand */
};

/* One cache's part, guarded by its lock.
 *
 *   used <= granted, and the sum of all caches' `granted` <= the budget */
struct allowance {
    size_t used;
    size_t granted;  /* a reclaim peeks at it */
    size_t refusals; /* in this tick of the clock; for the owner alone */
};

size_t mtp_budget_bytes(void);
void mtp_budget_set_threads(size_t count);

/* Makes sure that `used` can be this large. */
bool mtp_budget_cover(struct allowance *allowance, size_t used, enum wish wish);
void mtp_budget_return(struct allowance *allowance);

#endif
