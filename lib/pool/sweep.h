/* Free pages inside spans that are partly used.
 *
 * A span is seen as up to 64 pieces, each a page or, in a long span, a few. A piece in which every
 * block is free is *idle* until a sweep releases it. The page heap's bound says when to sweep.
 *
 * Finding idle pieces takes a pass over the bitmap, a *review*. A flush only marks a span as stale,
 * and reviews wait until the heap has so much room unused that the bound might be exceeded. */
#ifndef MTP_SWEEP_H
#define MTP_SWEEP_H

#include "shard.h"

/* ---- Under the lock of the span's shard ---- */

/* Counts the span's idle pages afresh, and sets when to do so again. */
void mtp_sweep_review(struct span *span);
void mtp_sweep_mark_stale(struct span *span);
/* For a span that leaves its bin: its pages all count as held and in use again. */
void mtp_sweep_forget(struct span *span);

/* A span goes stale when a quarter of the blocks that were out have come back, so that reviews cost
 * a block next to nothing. An object pool's goes stale at once, since a trim has no other way
 * to find it. */
static inline void plan_review(struct span *span)
{
    size_t out = (size_t)span->capacity - span->free;
    size_t step = is_objpool(span->bucket) ? 1 : max_size(out / 4, 1);
    span->review_at = (uint16_t)(span->free + step);
}

/* ---- With no shard locked ---- */

/* Restores the bound on free pages. Every call that returns memory to the pool ends with this. */
void mtp_sweep_surplus(void);
/* Releases about this many bytes of the pages that are known to be idle, the oldest first. */
void mtp_sweep(size_t bytes);
/* Both find those that are not known yet: in stale spans, and in all of a bucket's. */
void mtp_sweep_review_stale(size_t most_spans);
void mtp_sweep_review_bucket(const struct bucket *bucket);

#endif
