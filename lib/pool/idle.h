/* Free pages inside spans.
 *
 * A span is seen as up to 64 pieces, each a page or, in a long span, a few. A piece in which every
 * block is free is *idle*, until a sweep releases it or a refill takes from it. Each refill and
 * flush looks at just the pieces that it has touched, so the count is always exact.
 *
 * Every call needs the lock of the span's shard. */
#ifndef MTP_IDLE_H
#define MTP_IDLE_H

#include "shard.h"

/* Reserved objects stay paged in, and what a span was filled with has to stay where it is. */
static inline bool may_be_swept(const struct bucket *bucket)
{
    return bucket->spans_kept == 0 && !bucket->fill;
}

static inline size_t bytes_of_pieces(const struct span *span, uint64_t pieces)
{
    return count_bits(pieces) << span->bucket->piece_shift;
}

/* Puts the span's idle pieces in its shard's stock, or takes them out. */
void mtp_idle_list(struct span *span);
void mtp_idle_unlist(struct span *span);

/* For a span that is away, and has no block out. */
void mtp_idle_mark_all(struct span *span);
/* For blocks that have become free. */
void mtp_idle_find(struct span *span, struct block_range range);
/* For a span with released pieces: how many blocks a refill may take in one step. That is `count`
 * with no resident limit. With one, it is 1, or 0 if the next block's pages would not fit. */
size_t mtp_idle_allow(const struct span *span, size_t count);
/* For a refill, which has taken every free block up to and including this one. */
void mtp_idle_use_up_to(struct span *span, const char *block);

#endif
