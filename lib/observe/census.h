/* Adds up the counts that each layer keeps. */
#ifndef MTP_CENSUS_H
#define MTP_CENSUS_H

#include "../base/sizes.h"

struct bucket_census {
    size_t batch; /* the largest that any thread is using, or else a new thread's */
    size_t live_bytes, cached_bytes;
    size_t refills, flushes;
};

struct census {
    mtpool_stats total;
    /* Object pools share number 0, and an aligned twin counts with its plain bucket. */
    struct bucket_census buckets[LAST_PLAIN_BUCKET + 1];
    size_t large_bytes; /* live in runs of their own */
};

/* Counted by the layer above. Atomic. */
struct shortages {
    size_t handler_calls, failures;
};

EXTERN struct shortages mtp_shortages;

void mtp_census_take(struct census *census);

#endif
