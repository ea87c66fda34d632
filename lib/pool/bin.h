/* A bin's spans: where they come from and go to, and which ring each is in. */
#ifndef MTP_BIN_H
#define MTP_BIN_H

#include "sweep.h"

/* A span with every block free, for the bucket's bin in this shard, but not in it yet; or NULL.
 * `span_count` is how many spans that bin has. Outside the gate it takes no lock. */
struct span *mtp_bin_make_span(struct bucket *bucket, size_t shard, size_t span_count);

/* ---- Under the lock of the span's shard ---- */

/* In front, so that it is taken from next. */
void mtp_bin_attach(struct span *span);
void mtp_bin_detach(struct span *span);
/* Gives a span that is in no bin back to the page heap. */
void mtp_bin_drop_span(struct span *span);

/* Sums wrap, so `blocks` may be a negative number. */
static inline void count_out(const struct bucket *bucket, size_t shard, size_t blocks)
{
    bin_in(bucket, shard)->blocks_out += blocks;
    tally_in(bucket, shard)->bytes_out += blocks * bucket->size;
    gauge_add(&mtp_shards[shard].in_use, &mtp_totals.in_use, blocks * bucket->size);
}

static inline void note_filled(struct span *span)
{
    struct bin *bin = span->bin;
    ring_remove(&bin->partial, &span->link);
    POKE(bin->partial_count, bin->partial_count - 1);
    if (is_objpool(span->bucket))
        ring_append(&bin->full, &span->link);
}

static inline void note_no_longer_full(struct span *span)
{
    struct bin *bin = span->bin;
    if (is_objpool(span->bucket))
        ring_remove(&bin->full, &span->link);
    ring_append(&bin->partial, &span->link);
    POKE(bin->partial_count, bin->partial_count + 1);
}

/* ---- For object pools, which no other thread is using ---- */

/* Adds a span to the first bin, and returns it; or NULL. */
struct span *mtp_bin_reserve_span(struct bucket *bucket);
/* Moves every span to the ring, and counts its blocks as returned. Returns how many were out. */
size_t mtp_bin_evacuate(struct bucket *bucket, struct ring *spans);
/* Makes those spans empty: the bucket takes back what it keeps, and the page heap the rest. */
void mtp_bin_recycle(struct bucket *bucket, struct ring *spans);

#endif
