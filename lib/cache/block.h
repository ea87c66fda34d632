/* One block, out or in, when the inline path cannot do it: a block of a span, a run by itself, or a
 * block of the first level. Plain blocks and object pools both come this way, and so this is where
 * debug mode's checks go around each. `cache` is the caller's, and may be NULL. */
#ifndef MTP_BLOCK_H
#define MTP_BLOCK_H

#include "../pages/contents.h"
#include "../pool/debug.h"
#include "lease.h"

/* ---- Blocks of spans. `leases` is an object pool's, or else NULL. ---- */

void *mtp_block_take(struct cache *cache, struct bucket *bucket, struct leases *leases,
                     const struct request *request);

/* For a block that has just left a list or the pool. One with a mark has been in use lately. */
ALWAYS_INLINE void *block_hand_out(const struct bucket *bucket, void *block, bool zeroed)
{
    if (!zeroed)
        clear_mark(block);
    else if (bucket->size <= MTPOOL_DENSE_BYTES)
        memset(block, 0, bucket->size);
    else
        (is_marked(block) ? mtp_contents_clear_warm : mtp_contents_clear)(block, bucket->size);
    return block;
}

/* The block must have passed its check. */
void mtp_block_give(struct cache *cache, struct bucket *bucket, struct leases *leases, void *block);

/* For a block whose span is known to be this bucket's. */
void mtp_block_check_live(const struct bucket *bucket, const void *block);

/* Aborts unless a block of the span starts here, or if it is proved to be free. */
ALWAYS_INLINE void block_check(const struct span *span, const void *block)
{
    index_of(span, &span->bucket->cut, block);
    if (is_debugging() || unlikely(is_marked(block)))
        mtp_block_check_live(span->bucket, block);
}

/* ---- Runs ---- */

void *mtp_block_take_run(struct cache *cache, const struct request *request);
/* Aborts unless the block is the start of the run, or if debug mode finds its guard broken. */
size_t mtp_block_run_size(struct run *run, const void *block);
/* The block must have passed that check. */
void mtp_block_give_run(struct cache *cache, struct run *run);

/* ---- The first level ---- */

ALWAYS_INLINE void *take_from_first_level(struct cache *cache, const struct request *request)
{
    return is_debugging() ? mtp_debug_malloc(ledger_of(cache), request)
                          : first_level_alloc(ledger_of(cache), request);
}

ALWAYS_INLINE size_t size_on_first_level(void *block)
{
    return is_debugging() ? mtp_debug_malloc_size(block) : first_level_size(block);
}

ALWAYS_INLINE void give_to_first_level(struct cache *cache, void *block)
{
    if (is_debugging())
        mtp_debug_free(ledger_of(cache), block);
    else
        first_level_free(ledger_of(cache), block);
}

#endif
