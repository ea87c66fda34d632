/* MTPOOL_CACHE_BYTES: one budget for all caches. A cache pays for the room in its lists, whether
 * blocks fill it or not, so that the inline paths have nothing to count. */
#ifndef MTP_BUDGET_H
#define MTP_BUDGET_H

#include "base.h"

/* One cache's part, guarded by its lock.
 *
 *   used <= granted, and the sum of all caches' `granted` <= the budget */
struct allowance {
    size_t used;
    size_t granted; /* a reclaim peeks at it */
    bool refused;   /* since the owner last looked; for the owner alone */
};

/* Lists that only want to grow leave a quarter of the budget for those that have yet to open. */
enum urgency { TO_OPEN, TO_GROW };

/* Makes sure that `used` can be this large. */
bool mtp_budget_cover(struct allowance *allowance, size_t used, enum urgency urgency);
void mtp_budget_return(struct allowance *allowance);

#endif
