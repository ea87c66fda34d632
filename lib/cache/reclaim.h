/* Taking cached blocks, and budget, back from other threads. From inside the gate, with no lock. */
#ifndef MTP_RECLAIM_H
#define MTP_RECLAIM_H

#include "cache.h"

/* Atomic: how many caches another thread has emptied. */
EXTERN size_t mtp_caches_taken;

/* For a cache that has found the budget short: from the longest idle, until there is enough. */
void mtp_reclaim_for(struct cache *cache);
/* For the background thread. The first returns how many caches there are to look at in this round.
 * The second looks at the next few, and takes those that have been idle since the last round. */
size_t mtp_reclaim_begin_round();
void mtp_reclaim_idle(size_t looks);
/* From every cache that has budget, this thread's included. Parked threads cost nothing once they
 * have lost theirs. */
void mtp_reclaim_holders(struct cache *mine);
/* The same, and also from dead threads, and what calls in flight have left in seized caches. */
void mtp_reclaim_all(struct cache *mine);

/* Whether any cache holds this block. The caller must have closed the gate. */
bool mtp_reclaim_finds(const struct bucket *bucket, const void *block);

#endif
