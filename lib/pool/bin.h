/* A bin's spans: where they come from and go to, and which ring each is in. */
#ifndef MTP_BIN_H
#define MTP_BIN_H

#include "idle.h"

enum page_source { KEPT_PAGES, NEW_PAGES };

/* A span with every block free, for the bucket's bin in this shard, but away; or NULL.
 * `span_count` is how many spans that bin has. */
struct span *mtp_bin_make_span(struct bucket *bucket, size_t shard, size_t span_count,
                               enum page_source source);
/* A span, also away, from another shard's bin that has plenty of free blocks; or NULL. */
struct span *mtp_bin_borrow_span(struct bucket *bucket, size_t shard);
/* Gives a span that has left its bin back to the page heap. */
void mtp_bin_drop_span(struct span *span, enum age age);
void mtp_bin_drop_spans(struct ring *spans, enum age age);

/* ---- Under the lock of the span's shard ---- */

enum ring_end { AT_FRONT, AT_BACK };

/* A span that is away comes back to its bin's rings; and the reverse. Neither counts it. */
void mtp_bin_attach(struct span *span, enum ring_end end);
void mtp_bin_detach(struct span *span);

/* Sums wrap, so in these three the change may be a negative number. */

static inline void count_spans(struct bin *bin, uint32_t spans)
{
    __atomic_store_n(&bin->span_count, bin->span_count + spans, __ATOMIC_RELEASE);
}

static inline void count_free(struct bin *bin, size_t blocks)
{
    POKE(bin->free_blocks, bin->free_blocks + blocks);
}

static inline void count_out(struct shard *shard, struct bin *bin, size_t blocks, size_t size)
{
    bin->blocks_out += blocks;
    gauge_add(&shard->in_use, &mtp_totals.in_use, blocks * size);
}

/* For an empty span that is away: it leaves its bin, to be dropped once no lock is held. */
static inline void bin_retire(struct span *span, struct ring *retired)
{
    count_spans(span->bin, -1U);
    POKE(span->bin, nullptr);
    ring_append(retired, &span->link);
}

static inline void note_filled(struct span *span)
{
    ring_remove(&span->bin->partial, &span->link);
    if (is_objpool(span->bucket))
        ring_append(&span->bin->full, &span->link);
}

static inline void note_no_longer_full(struct span *span)
{
    if (is_objpool(span->bucket))
        ring_remove(&span->bin->full, &span->link);
    ring_prepend(&span->bin->partial, &span->link);
}

/* ---- For object pools, which no other thread is using ---- */

/* Adds a span to the first bin, and returns it; or NULL. */
struct span *mtp_bin_reserve_span(struct bucket *bucket);
/* Moves every span to the ring, and counts its blocks as returned. Returns how many were out. */
size_t mtp_bin_evacuate(struct bucket *bucket, struct ring *spans);
/* Makes those spans empty: the bucket takes back what it keeps, and the page heap the rest. */
void mtp_bin_recycle(struct bucket *bucket, struct ring *spans);

#endif
