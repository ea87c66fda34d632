/* Taking cached blocks, and budget, back from other threads. From inside the gate, with no lock. */
#ifndef MTP_RECLAIM_H
#define MTP_RECLAIM_H

#include "cache.h"

/* For a cache that has found the budget short: from the longest idle, until there is enough. */
void mtp_reclaim_for(struct cache *cache);
/* From every cache that has not missed since the last call. */
void mtp_reclaim_idle(void);
/* From every cache that has budget, this thread's included. Parked threads cost nothing once they
 * have lost theirs. */
void mtp_reclaim_holders(void);
/* That, and then the last strays: from dead threads, and from calls that were in flight. */
void mtp_reclaim_all(void);

/* Whether any cache holds this block. The caller must have closed the gate. */
bool mtp_reclaim_finds(const struct bucket *bucket, const void *block);

#endif
