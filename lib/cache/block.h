/* One block of a span, out or in, when the inline path cannot do it. Plain blocks and object pools
 * both come this way. `cache` is the caller's, and may be NULL. `leases` is an object pool's, or
 * NULL. */
#ifndef MTP_BLOCK_H
#define MTP_BLOCK_H

#include "../pages/contents.h"
#include "../pool/request.h"
#include "lease.h"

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

void *mtp_block_take(struct cache *cache, struct bucket *bucket, struct leases *leases,
                     const struct request *request);
/* The block must have passed its check. */
void mtp_block_give(struct cache *cache, struct bucket *bucket, struct leases *leases, void *block);

/* Straight from the pool and to it, without touching the block. */
void *mtp_block_take_unlisted(struct cache *cache, struct bucket *bucket, enum charge charge);
void mtp_block_give_unlisted(struct cache *cache, struct bucket *bucket, void *block);

/* For a block with a mark, whose span is known to be this bucket's. */
void mtp_block_check_live(const struct bucket *bucket, const void *block);

/* Aborts unless a block of the span starts here, or if it is proved to be free. */
ALWAYS_INLINE void block_check(const struct span *span, const void *block)
{
    index_of(span, &span->bucket->cut, block);
    if (unlikely(is_marked(block)))
        mtp_block_check_live(span->bucket, block);
}

#endif
