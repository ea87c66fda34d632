#include "bin.h"

#include "../base/gate.h"
#include "../base/meta.h"
#include "../pages/heap.h"
#include "mark.h"

/* Blocks up to this size are taken to be written all over, since each has only a page or two. */
#define LARGEST_DENSE_BLOCK (8 * KIB)
#define SHORT_SPANS 2

static enum touch touch_for(const struct bucket *bucket, bool is_first)
{
    if (bucket->size > LARGEST_DENSE_BLOCK)
        return TOUCH_UNKNOWN;
    /* Many buckets never get past a few blocks. */
    return is_first ? TOUCH_LITTLE : TOUCH_ALL;
}

static bool has_meta_bitmap(const struct span *span)
{
    return span->bucket->cut.blocks > INLINE_BITMAP_BLOCKS && !span->run.is_mapping;
}

static void format_span(struct span *span)
{
    const struct bucket *bucket = span->bucket;
    mtp_span_free_all(span, &bucket->cut);
    if (is_debugging())
        memset(span->run.start, POISON, bucket->span_bytes);
}

/* A program uses most sizes of buffer once or twice, so a bin's first spans hold a block or two.
 * The last block of a span needs no stagger after it. */
static size_t span_bytes_after(const struct bucket *bucket, size_t span_count)
{
    if (span_count >= SHORT_SPANS || is_objpool(bucket) || is_debugging() || !gate_is_entered())
        return bucket->span_bytes;
    return round_up(span_count * bucket->cut.stride + bucket->size, UNIT_BYTES);
}

struct span *mtp_bin_make_span(struct bucket *bucket, size_t shard, size_t span_count)
{
    size_t bytes = span_bytes_after(bucket, span_count);
    /* Outside the gate there is no other memory for the bitmap than the span's own mapping. */
    size_t bitmap_room = gate_is_entered() ? 0 : UNIT_BYTES;
    struct run *run = mtp_pages_take(&(struct run_request){
        .bytes = bytes + bitmap_room,
        .alignment = 1,
        .touch = touch_for(bucket, span_count == 0),
        .first_block_bytes = bucket->size,
    });
    if (!run)
        return NULL;
    struct span *span = (struct span *)(void *)run;
    span->bucket = bucket;
    span->capacity =
        (uint16_t)min_size((bytes - bucket->size) / bucket->cut.stride + 1, bucket->cut.blocks);
    span->bin = bin_in(bucket, shard);
    span->shard = (uint16_t)shard;
    if (has_meta_bitmap(span))
        span->bitmap = mtp_meta_alloc(bitmap_bytes(&bucket->cut));
    else
        span->bitmap =
            bitmap_room ? (void *)(run->start + bucket->span_bytes) : span->inline_bitmap;
    if (!span->bitmap) {
        mtp_pages_give(run);
        return NULL;
    }
    format_span(span);
    run->is_span = true;
    mtp_pagemap_label(run->start, bytes, bucket->number);
    return span;
}

void mtp_bin_attach(struct span *span)
{
    struct bin *bin = span->bin;
    ring_prepend(&bin->partial, &span->link);
    POKE(bin->partial_count, bin->partial_count + 1);
    bin->span_count++;
}

void mtp_bin_detach(struct span *span)
{
    struct bin *bin = span->bin;
    if (span->free == 0)
        note_no_longer_full(span);
    ring_remove(&bin->partial, &span->link);
    POKE(bin->partial_count, bin->partial_count - 1);
    bin->span_count -= !span->run.is_mapping; /* a span from the bypass was never counted */
    mtp_sweep_forget(span);
}

static void erase_marks(const struct span *span)
{
    const struct cut *cut = &span->bucket->cut;
    for (size_t index = 0; index < span->capacity; index++) {
        char *block = span->run.start + index * cut->stride;
        if (is_marked(block))
            clear_mark(block);
    }
}

void mtp_bin_drop_span(struct span *span)
{
    if (unlikely(PEEK(mtp_marks_go_stale)))
        erase_marks(span);
    if (has_meta_bitmap(span))
        mtp_meta_free(span->bitmap, bitmap_bytes(&span->bucket->cut));
    POKE(span->bin, NULL);
    mtp_pages_give(&span->run);
}

/* ---- For object pools ---- */

static void attach_to_first_bin(struct span *span)
{
    shard_lock(0);
    mtp_bin_attach(span);
    shard_unlock(0);
}

struct span *mtp_bin_reserve_span(struct bucket *bucket)
{
    struct span *span = mtp_bin_make_span(bucket, 0, bucket->bins->span_count);
    if (span)
        attach_to_first_bin(span);
    return span;
}

size_t mtp_bin_evacuate(struct bucket *bucket, struct ring *spans)
{
    size_t blocks = 0;
    for (size_t shard = 0; shard < shards_of(bucket); shard++) {
        struct bin *bin = bin_in(bucket, shard);
        if (bin->span_count == 0)
            continue;
        shard_lock(shard);
        for (struct link *link;
             (link = ring_first(&bin->full)) || (link = ring_first(&bin->partial));) {
            mtp_bin_detach(span_at_link(link));
            ring_append(spans, link);
        }
        blocks += bin->blocks_out;
        count_out(bucket, shard, -bin->blocks_out);
        shard_unlock(shard);
    }
    return blocks;
}

void mtp_bin_recycle(struct bucket *bucket, struct ring *spans)
{
    for (struct span *span; (span = span_at_link(ring_take_first(spans)));) {
        format_span(span);
        if (bucket->bins->span_count >= bucket->spans_kept) {
            mtp_bin_drop_span(span);
            continue;
        }
        span->shard = 0;
        POKE(span->bin, bucket->bins);
        attach_to_first_bin(span);
    }
    mtp_sweep_surplus();
}
