#include "pool.h"

#include "bin.h"

/* The parts of one record are freed together, however scattered the records are. So a group of up
 * to this many neighbours still counts as scattered. */
#define LARGEST_SCATTERED_GROUP 6
/* Blocks pin their spans if at most a sixteenth of each is out, in a bin of at least this many. */
#define LEAST_SPANS_TO_PIN 16

/* ---- Taking ---- */

/* The slots still to fill, which are filled downwards. */
struct refill {
    struct bucket *bucket;
    void **slots;
    size_t missing;
};

static void fill_from_bin(struct refill *refill, size_t shard)
{
    const struct bucket *bucket = refill->bucket;
    struct bin *bin = bin_in(bucket, shard);
    size_t wanted = refill->missing;
    for (struct span *span;
         refill->missing > 0 && (span = span_at_link(ring_first(&bin->partial)));) {
        refill->missing -=
            mtp_span_take(span, &bucket->cut, refill->slots + refill->missing, refill->missing);
        if (span->free == 0)
            note_filled(span);
        if (span->idle | span->released)
            mtp_sweep_review(span);
        else
            plan_review(span);
    }
    count_out(bucket, shard, wanted - refill->missing);
}

/* Takes from the bins that have more than `spared` partial spans. */
static void borrow(struct refill *refill, uint32_t spared)
{
    for (size_t shard = 0; shard < shards_of(refill->bucket) && refill->missing > 0; shard++) {
        if (PEEK(bin_in(refill->bucket, shard)->partial_count) > spared) {
            shard_lock(shard);
            fill_from_bin(refill, shard);
            shard_unlock(shard);
        }
    }
}

/* A bin with only one partial span is borrowed from only when no new span can be had, since its own
 * CPU is using that span. */
static void fill_from_elsewhere(struct refill *refill, size_t shard, size_t span_count)
{
    borrow(refill, 1);
    for (; refill->missing > 0; span_count++) {
        struct span *span = mtp_bin_make_span(refill->bucket, shard, span_count);
        if (!span) {
            borrow(refill, 0);
            return;
        }
        shard_lock(shard);
        mtp_bin_attach(span);
        fill_from_bin(refill, shard);
        shard_unlock(shard);
    }
    mtp_sweep_surplus(); /* a new huge page adds to the free runs */
}

static size_t home_shard(const struct bucket *bucket)
{
    return is_objpool(bucket) ? mtp_my_shard & (bucket->bin_count - 1) : mtp_my_shard;
}

size_t mtp_pool_take(struct ledger *ledger, struct bucket *bucket, void **blocks, size_t count,
                     enum charge charge)
{
    count = limit_charge(ledger, bucket->size, count, charge);
    if (count == 0)
        return 0;

    struct refill refill = {bucket, blocks, count};
    size_t shard = home_shard(bucket);
    bool has_waited = shard_lock(shard);
    fill_from_bin(&refill, shard);
    tally_in(bucket, shard)->refills++;
    size_t span_count = bin_in(bucket, shard)->span_count;
    shard_unlock(shard);

    if (has_waited && bucket->bin_count != 1)
        mtp_shard_follow_cpu();

    /* An object pool does not grow while it has any of what was reserved for it. */
    if (refill.missing > 0 && bucket->spans_kept > 0)
        borrow(&refill, 0);
    if (refill.missing == count || (refill.missing > 0 && bucket->spans_kept == 0))
        fill_from_elsewhere(&refill, shard, span_count);

    if (unlikely(refill.missing > 0)) {
        count -= refill.missing;
        memmove(blocks, blocks + refill.missing, count * sizeof *blocks);
        limit_refund(ledger, refill.missing * bucket->size);
    }
    TRACE("refill size=%u blocks=%zu", bucket->size, count);
    return count;
}

/* ---- Looking ---- */

struct span *mtp_pool_check_block(const struct bucket *bucket, const void *block)
{
    struct span *span = span_of(block);
    if (likely(span && span->bucket == bucket)) {
        index_of(span, &bucket->cut, block);
        return span;
    }
    if (!run_of(block))
        mtp_pagemap_check_foreign(block);
    bool of_objpool = is_objpool(bucket) || (span && is_objpool(span->bucket));
    mtp_abort_misuse(of_objpool ? WRONG_OBJPOOL : WRONG_SIZE, block);
}

bool mtp_pool_holds(const struct bucket *bucket, const void *block)
{
    const struct span *span = mtp_pool_check_block(bucket, block);
    size_t shard = span->shard;
    shard_lock(shard);
    bool is_free = !PEEK(span->bin) || span_has_free(span, &bucket->cut, block);
    shard_unlock(shard);
    return is_free;
}

size_t mtp_pool_blocks_out(const struct bucket *bucket)
{
    size_t blocks = 0;
    for (size_t shard = 0; shard < shards_of(bucket); shard++) {
        shard_lock(shard);
        blocks += bin_in(bucket, shard)->blocks_out;
        shard_unlock(shard);
    }
    return blocks;
}

/* ---- Giving ---- */

/* How many blocks of a flush were of each kind. */
struct spread_count {
    size_t scattered, pinning;
};

static void drop_or_mark_stale(struct span *span)
{
    const struct bucket *bucket = span->bucket;
    size_t kept = span->shard == 0 ? bucket->spans_kept : 0;
    if (span->free < span->capacity || (kept > 0 && span->bin->span_count <= kept)) {
        mtp_sweep_mark_stale(span);
    } else {
        mtp_bin_detach(span);
        mtp_bin_drop_span(span);
    }
}

/* Frees the blocks of this shard. Moves the others to the front, and returns their count. */
static size_t give_to_shard(const struct bucket *bucket, size_t shard, void **blocks, size_t count,
                            struct spread_count *spread)
{
    const struct bin *bin = bin_in(bucket, shard);
    const struct cut cut = bucket->cut;
    size_t nearly_all = cut.blocks - cut.blocks / 16;
    size_t group = max_size(min_size(LARGEST_SCATTERED_GROUP, count / 2), 1);
    size_t others = 0, scattered = 0, pinning = 0;
    for (size_t i = 0; i < count;) {
        struct span *span = span_of(blocks[i]);
        if (unlikely(!span || PEEK(span->bin) != bin)) {
            POKE(blocks[others++], blocks[i++]); /* a pop in flight may be copying it */
            continue;
        }
        if (unlikely(span->free == 0))
            note_no_longer_full(span);
        size_t given = 1;
        if (i + 1 < count && are_neighbours(&cut, blocks[i], blocks[i + 1]))
            given = mtp_span_give(span, &bucket->cut, blocks + i, count - i);
        else
            span_give_one(span, &cut, blocks[i]);
        i += given;
        if (given <= group) {
            scattered += given;
            pinning += span->free >= nearly_all ? given : 0;
        }
        if (unlikely(span->free >= span->review_at))
            drop_or_mark_stale(span);
    }
    count_out(bucket, shard, others - count);
    spread->scattered += scattered;
    spread->pinning += bin->span_count >= LEAST_SPANS_TO_PIN ? pinning : 0;
    return others;
}

enum spread mtp_pool_give(struct ledger *ledger, struct bucket *bucket, void **blocks, size_t count)
{
    struct spread_count spread = {0};
    for (size_t left = count, before; left > 0;) {
        size_t shard = mtp_pool_check_block(bucket, blocks[0])->shard;
        shard_lock(shard);
        tally_in(bucket, shard)->flushes += left == count;
        left = give_to_shard(bucket, shard, blocks, before = left, &spread);
        shard_unlock(shard);
        if (unlikely(left == before)) /* its span has just gone, which a live block would keep */
            mtp_abort_misuse(DOUBLE_FREE, blocks[0]);
    }
    limit_refund(ledger, count * bucket->size);
    TRACE("flush size=%u blocks=%zu", bucket->size, count);
    mtp_sweep_surplus();
    if (2 * spread.pinning > count)
        return PINNING;
    return 2 * spread.scattered > count ? SCATTERED : TOGETHER;
}

/* The first partial span fills up, then the next, so one pass leaves all but one of them full. */
void *mtp_pool_compact(struct span *span, void *block)
{
    struct bucket *bucket = span->bucket;
    size_t shard = span->shard;
    void *moved = block;
    shard_lock(shard);
    if (span->free > span->capacity / 8 && ring_first(&span->bin->partial) != &span->link) {
        fill_from_bin(&(struct refill){bucket, &moved, 1}, shard);
        memcpy(moved, block, bucket->size);
        set_mark(block);
        give_to_shard(bucket, shard, &block, 1, &(struct spread_count){0});
    }
    shard_unlock(shard);
    mtp_sweep_surplus();
    return moved;
}
