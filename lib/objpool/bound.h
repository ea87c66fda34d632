/* An object pool's `max`: a count of places, one for each object that is out. */
#ifndef MTP_BOUND_H
#define MTP_BOUND_H

#include "../base/base.h"

struct bound {
    size_t max;   /* 0 is no bound, and nothing is counted */
    size_t taken; /* atomic */
};

/* Takes up to `count` places, but no more than one share of those left. Returns how many. */
static inline size_t bound_take(struct bound *bound, size_t count, size_t shares)
{
    size_t taken = PEEK(bound->taken), got;
    do {
        if (taken >= bound->max)
            return 0;
        got = min_size(count, max_size((bound->max - taken) / shares, 1));
    } while (!__atomic_compare_exchange_n(&bound->taken, &taken, taken + got, true,
                                          __ATOMIC_ACQUIRE, __ATOMIC_RELAXED));
    return got;
}

/* Only after the objects are back, so that a pool never needs more than `max` of them. */
static inline void bound_leave(struct bound *bound, size_t count)
{
    if (bound->max != 0 && count != 0)
        __atomic_fetch_sub(&bound->taken, count, __ATOMIC_RELEASE);
}

#endif
