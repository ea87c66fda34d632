/* One block of a span, as it passes to the program and back. */
#ifndef MTP_BLOCK_H
#define MTP_BLOCK_H

#include "../pages/contents.h"
#include "../pool/request.h"
#include "miss.h"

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

ALWAYS_INLINE void *block_take(struct cache *cache, struct bucket *bucket, struct leases *leases,
                               const struct request *request)
{
    void *block = mtp_miss_take(cache, bucket, leases, request->charge);
    return likely(block) ? block_hand_out(bucket, block, request->zeroed) : nullptr;
}

/* For a block with a mark, in a span of this bucket. Aborts if it is in any list, or is free in its
 * span. */
void mtp_block_check_live(const struct bucket *bucket, const void *block);

/* Aborts unless a block of the span starts here, or if it is proved to be free. */
ALWAYS_INLINE void block_check(const struct span *span, const void *block)
{
    index_of(span, &span->bucket->cut, block);
    if (unlikely(is_marked(block)))
        mtp_block_check_live(span->bucket, block);
}

#endif
