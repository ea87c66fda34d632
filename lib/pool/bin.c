#include "bin.h"

#include "../base/meta.h"
#include "../pages/heap.h"
#include "colour.h"
#include "mark.h"
#include "surplus.h"

constexpr size_t SHORT_SPANS = 6;
constexpr size_t LENDERS_TO_TRY = 4;

static bool has_meta_bitmap(const struct span *span)
{
    return span->bucket->cut.blocks > INLINE_BITMAP_BLOCKS;
}

static void format_span(struct span *span, bool is_new)
{
    const struct bucket *bucket = span->bucket;
    mtp_span_free_all(span, &bucket->cut);
    mtp_idle_mark_all(span);
    if (unlikely(bucket->fill))
        bucket->fill(span, is_new);
}

/* A program uses most sizes of buffer once or twice, so a bin's spans start short, and double. */
static size_t span_bytes_after(const struct bucket *bucket, size_t span_count)
{
    if (span_count >= SHORT_SPANS || is_objpool(bucket) || bucket->fill)
        return bucket->span_bytes;
    size_t bytes = max_size(bucket->size, UNIT_BYTES / 2) << span_count;
    return min_size(round_up(bytes, UNIT_BYTES), bucket->span_bytes);
}

struct span *mtp_bin_make_span(struct bucket *bucket, size_t shard, size_t span_count,
                               enum page_source source)
{
    size_t bytes = span_bytes_after(bucket, span_count);
    struct run_request request = {
        .bytes = bytes,
        .alignment = 1,
        /* Many buckets never get past a few blocks. */
        .is_dense = bucket->size <= MTPOOL_DENSE_BYTES && span_count > 0,
        .shard = shard,
    };
    struct run *run =
        source == KEPT_PAGES ? mtp_pages_reuse(&request) : mtp_pages_take_new(&request);
    if (!run)
        return nullptr;
    struct span *span = (struct span *)(void *)run;
    span->bucket = bucket;
    span->capacity = (uint16_t)(bytes / bucket->cut.stride);
    if (is_staggered(bucket->number))
        run->colour = colour_for(run, bytes % bucket->cut.stride);
    span->bin = bin_in(bucket, shard);
    span->shard = (uint16_t)shard;
    span->is_away = true;
    span->bitmap = has_meta_bitmap(span) ? mtp_meta_alloc(shard, bitmap_bytes(&bucket->cut))
                                         : span->inline_bitmap;
    if (!span->bitmap) {
        mtp_pages_give(run, shard, YOUNG);
        return nullptr;
    }
    format_span(span, true);
    IN_THIS_ORDER();
    run->is_span = true;
    mtp_pagemap_label(run->start, bytes, bucket->number);
    return span;
}

void mtp_bin_attach(struct span *span, enum ring_end end)
{
    struct bin *bin = span->bin;
    ASSERT(span->is_away);
    span->is_away = false;
    ring_insert(&bin->partial, end == AT_FRONT ? ring_first(&bin->partial) : nullptr, &span->link);
    count_free(bin, span->free);
    mtp_idle_list(span);
}

void mtp_bin_detach(struct span *span)
{
    struct bin *bin = span->bin;
    span->is_away = true;
    ring_remove(span->free > 0 ? &bin->partial : &bin->full, &span->link);
    count_free(bin, -(size_t)span->free);
    mtp_idle_unlist(span);
}

/* ---- Borrowing ---- */

/* Any bin in use has some free blocks. Taking those would only make it borrow in its turn. */
static bool has_blocks_to_spare(const struct bucket *bucket, const struct bin *bin)
{
    return PEEK(bin->free_blocks) > (2 + PEEK(bin->span_count) / (size_t)8) * bucket->cut.blocks;
}

/* The span changes shards, so that two threads do not go on sharing it. */
static struct span *move_span(struct bucket *bucket, size_t from, size_t to)
{
    struct bin *bin = bin_in(bucket, from);
    shard_lock(from);
    struct span *span = span_at_link(ring_last(&bin->partial));
    if (span) {
        mtp_bin_detach(span);
        count_spans(bin, -1U);
        __atomic_store_n(&span->bin, bin_in(bucket, to), __ATOMIC_RELEASE);
        __atomic_store_n(&span->shard, (uint16_t)to, __ATOMIC_RELEASE);
    }
    shard_unlock(from);
    return span;
}

/* A bin keeps to a lender for as long as that has blocks, and otherwise tries the next few. */
struct span *mtp_bin_borrow_span(struct bucket *bucket, size_t shard)
{
    struct bin *mine = bin_in(bucket, shard);
    size_t shards = shards_of(bucket);
    for (size_t tries = min_size(shards, LENDERS_TO_TRY); tries > 0; tries--) {
        size_t lender = PEEK(mine->lender) % shards;
        if (lender != shard && has_blocks_to_spare(bucket, bin_in(bucket, lender)))
            return move_span(bucket, lender, shard);
        POKE(mine->lender, (uint32_t)lender + 1);
    }
    return nullptr;
}

/* ---- Dropping ---- */

/* Its pages all count as committed again, as those of any run do. */
static void forget_released_pieces(struct span *span)
{
    if (unlikely(span->released))
        retain_add_committed(bytes_of_pieces(span, span->released));
    span->released = 0;
}

static void erase_marks(const struct span *span)
{
    const struct cut *cut = &span->bucket->cut;
    for (size_t index = 0; index < span->capacity; index++) {
        char *block = first_block_of(&span->run) + index * cut->stride;
        if (is_marked(block))
            clear_mark(block);
    }
}

void mtp_bin_drop_span(struct span *span, enum age age)
{
    if (unlikely(PEEK(mtp_marks_go_stale)))
        erase_marks(span);
    if (has_meta_bitmap(span))
        mtp_meta_free(span->bitmap, bitmap_bytes(&span->bucket->cut));
    forget_released_pieces(span);
    POKE(span->bin, nullptr);
    mtp_pages_give(&span->run, span->shard, age);
}

NOINLINE void mtp_bin_drop_spans(struct ring *spans, enum age age)
{
    for (struct link *link; (link = ring_take_first(spans));)
        mtp_bin_drop_span(span_at_link(link), age);
}

/* ---- For object pools ---- */

static void attach_to_first_bin(struct span *span)
{
    shard_lock(0);
    mtp_bin_attach(span, AT_FRONT);
    count_spans(span->bin, 1);
    shard_unlock(0);
}

struct span *mtp_bin_reserve_span(struct bucket *bucket)
{
    struct span *span = mtp_bin_make_span(bucket, 0, bucket->bins->span_count, KEPT_PAGES);
    if (!span)
        span = mtp_bin_make_span(bucket, 0, bucket->bins->span_count, NEW_PAGES);
    if (span)
        attach_to_first_bin(span);
    mtp_surplus_after_growth();
    return span;
}

static size_t evacuate_bin(struct bucket *bucket, size_t shard, struct ring *spans)
{
    struct bin *bin = bin_in(bucket, shard);
    shard_lock(shard);
    for (struct link *link;
         (link = ring_first(&bin->full)) || (link = ring_first(&bin->partial));) {
        mtp_bin_detach(span_at_link(link));
        count_spans(bin, -1U);
        ring_append(spans, link);
    }
    size_t blocks = bin->blocks_out;
    count_out(mtp_shards[shard], bin, -blocks, bucket->size);
    shard_unlock(shard);
    return blocks;
}

size_t mtp_bin_evacuate(struct bucket *bucket, struct ring *spans)
{
    size_t blocks = 0;
    for (size_t shard = 0; shard < shards_of(bucket); shard++) {
        const struct bin *bin = bin_in(bucket, shard);
        /* A span that is being swept has to be waited for. */
        for (int tries = 0;
             __atomic_load_n(&bin->span_count, __ATOMIC_ACQUIRE) > 0 || bin->blocks_out != 0;
             mtp_back_off(&tries))
            blocks += evacuate_bin(bucket, shard, spans);
    }
    return blocks;
}

void mtp_bin_recycle(struct bucket *bucket, struct ring *spans)
{
    for (struct span *span; (span = span_at_link(ring_take_first(spans)));) {
        forget_released_pieces(span);
        format_span(span, false);
        if (bucket->bins->span_count >= bucket->spans_kept) {
            mtp_bin_drop_span(span, YOUNG);
            continue;
        }
        span->shard = 0;
        POKE(span->bin, bucket->bins);
        attach_to_first_bin(span);
    }
    mtp_surplus_after_return();
}
