/* One block, out or in, when the inline path cannot do it: through the cache if there is one to
 * use, else straight to the pool or the first level, and with debug mode's checks around either.
 * Plain blocks and object pools both come this way. */
#ifndef MTP_BLOCK_H
#define MTP_BLOCK_H

#include "cache.h"
#include "debug.h"

/* In both, `cache` may be NULL, and a `list` of 0 bypasses it. */
void *mtp_block_take(struct cache *cache, size_t list, struct bucket *bucket,
                     const struct request *request);
/* The block must have passed mtp_block_check. */
void mtp_block_give(struct cache *cache, size_t list, struct bucket *bucket, void *block);
/* Lets time pass for the reserves, on a path that does not visit a cache. */
void mtp_block_tick(void);
/* Aborts unless this looks like a live block of the bucket. */
void mtp_block_check(const struct bucket *bucket, const void *block);

ALWAYS_INLINE void *large_block_take(struct ledger *ledger, struct request request)
{
    return unlikely(setting(MTPOOL_OPT_DEBUG)) ? mtp_debug_large_alloc(ledger, request)
                                               : mtp_first_level_alloc(ledger, request);
}

ALWAYS_INLINE void large_block_give(struct ledger *ledger, void *block)
{
    if (unlikely(setting(MTPOOL_OPT_DEBUG)))
        mtp_debug_large_free(ledger, block);
    else
        mtp_first_level_free(ledger, block);
}

#endif
