/* Free pages inside spans that are partly used.
 *
 * A span is seen as up to 64 pieces, each a page or, in a long span, a few. A piece in which every
 * block is free is *idle* until a sweep releases it. The page heap's bound says when to sweep. */
#ifndef MTP_SWEEP_H
#define MTP_SWEEP_H

#include "shard.h"

/* ---- Under the lock of the span's shard ---- */

/* Counts the span's idle pages afresh, and sets when to do so again. */
void mtp_sweep_review(struct span *span);
/* For a span that leaves its bin: its pages all count as held and in use again. */
void mtp_sweep_forget(struct span *span);

/* Reviews are spaced so that they cost a block next to nothing: each comes when a quarter of the
 * blocks that were out have come back. */
static inline void plan_review(struct span *span)
{
    size_t out = span->bucket->cut.blocks - span->free;
    span->review_at = span->free + (uint32_t)max_size(out / 4, 1);
}

/* ---- With no shard locked ---- */

/* Restores the bound on free pages. Every call that returns memory to the pool ends with this. */
void mtp_sweep_surplus(void);
/* Releases about this many bytes of the pages that are known to be idle, the oldest first. */
void mtp_sweep(size_t bytes);
/* Looks through the bucket's spans for those that are not known yet. */
void mtp_sweep_review_bucket(const struct bucket *bucket);

#endif
