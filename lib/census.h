/* Adds up the counts that each layer keeps. */
#ifndef MTP_CENSUS_H
#define MTP_CENSUS_H

#include "sizes.h"

struct bucket_census {
    size_t batch; /* the largest that any thread is using, or else a new thread's */
    size_t live_bytes, cached_bytes;
    size_t refills, flushes;
};

struct census {
    mtpool_stats total;
    struct bucket_census buckets[BUCKETS]; /* object pools share number 0 */
};

void mtp_census_take(struct census *census);

#endif
