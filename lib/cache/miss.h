/* A miss: a pop that has found its list empty, or a push that has found it full. Plain blocks and
 * object pools both come this way. `cache` is the caller's, and may be NULL. `leases` is an object
 * pool's, or NULL. */
#ifndef MTP_MISS_H
#define MTP_MISS_H

#include "../base/ticker.h"
#include "lease.h"

/* Refills the list, and returns a block that may still have its mark; or NULL. */
void *mtp_miss_take(struct cache *cache, struct bucket *bucket, struct leases *leases,
                    enum charge charge);
/* Marks the block as free, and flushes the list to make room for it. */
void mtp_miss_give(struct cache *cache, struct bucket *bucket, struct leases *leases, void *block);

/* Straight from the pool and to it, without touching the block. */
void *mtp_miss_take_unlisted(struct cache *cache, struct bucket *bucket, enum charge charge);
void mtp_miss_give_unlisted(struct cache *cache, struct bucket *bucket, void *block);

/* Inside the gate, these go around the owner's change to a list, or with NULL to the shelf. */

static inline void begin_miss(struct cache *cache, struct list *list)
{
    cache_lock(cache);
    if (unlikely(cache->state != CACHE_IN_USE)) {
        /* Resuming closes the lists that lack this flag, and clears it in the others. */
        if (list)
            list->was_used = true;
        mtp_cache_resume(cache);
    }
    if (list)
        list->was_used = true;
    cache_take_in_hand(cache, list);
    POKE(cache->grant.was_active, true);
    cache->misses++;
}

static inline void end_miss(struct cache *cache)
{
    cache_unlock(cache);
    cache_show_front(cache);
    ticker_note_work();
}

#endif
