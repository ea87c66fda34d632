#include "pool.h"

#include "spares.h"
#include "surplus.h"

/* The parts of one record are freed together, however scattered the records are. So groups of up
 * to this many neighbours still count as scattered. */
constexpr size_t LARGEST_SCATTERED_GROUP = 6;
/* Blocks pin their spans if at most a sixteenth of each is out, in a bin of at least this many. */
constexpr size_t LEAST_SPANS_TO_PIN = 16;

/* ---- Taking ---- */

/* The slots still to fill, which are filled downwards. */
struct refill {
    struct bucket *bucket;
    void **slots;
    size_t missing;
    bool has_grown;   /* it has taken pages that were not committed */
    bool is_at_limit; /* the resident one */
};

static void fill_from_bin(struct refill *refill, size_t shard)
{
    const struct bucket *bucket = refill->bucket;
    struct bin *bin = bin_in(bucket, shard);
    size_t wanted = refill->missing;
    for (struct span *span;
         refill->missing > 0 &&
         ((span = span_at_link(ring_first(&bin->partial))) || (span = mtp_spares_revive(bin)));) {
        size_t count =
            unlikely(span->released) ? mtp_idle_allow(span, refill->missing) : refill->missing;
        if ((refill->is_at_limit = count == 0))
            break;
        refill->missing -=
            mtp_span_take(span, &bucket->cut, refill->slots + refill->missing, count);
        refill->has_grown |= span->released != 0;
        if (span->idle | span->released)
            mtp_idle_use_up_to(span, refill->slots[refill->missing]);
        if (span->free == 0)
            note_filled(span);
    }
    count_free(bin, refill->missing - wanted);
    count_out(mtp_shards[shard], bin, wanted - refill->missing, bucket->size);
}

/* This leaves the spans where they are. It is for an object pool, which has few bins; and for when
 * the system has no more. */
static void fill_from_every_bin(struct refill *refill)
{
    for (size_t shard = 0; shard < shards_of(refill->bucket) && refill->missing > 0; shard++) {
        if (PEEK(bin_in(refill->bucket, shard)->free_blocks) > 0) {
            shard_lock(shard);
            fill_from_bin(refill, shard);
            shard_unlock(shard);
        }
    }
}

/* Another shard's span is borrowed only in place of growing the heap. */
static struct span *find_span(struct refill *refill, size_t shard)
{
    struct bucket *bucket = refill->bucket;
    size_t span_count = PEEK(bin_in(bucket, shard)->span_count);
    struct span *span;
    while (!(span = mtp_bin_make_span(bucket, shard, span_count, KEPT_PAGES)) &&
           mtp_spares_drop_one(shard))
        continue;
    if (!span && bucket->spans_kept == 0)
        span = mtp_bin_borrow_span(bucket, shard);
    if (span)
        return span;
    refill->has_grown = true;
    return mtp_bin_make_span(bucket, shard, span_count, NEW_PAGES);
}

static void fill_from_more_spans(struct refill *refill, size_t shard)
{
    refill->is_at_limit = false;
    for (struct span *span;
         refill->missing > 0 && !refill->is_at_limit && (span = find_span(refill, shard));) {
        shard_lock(shard);
        mtp_bin_attach(span, AT_FRONT);
        count_spans(span->bin, 1);
        fill_from_bin(refill, shard);
        shard_unlock(shard);
    }
    fill_from_every_bin(refill);
}

static size_t home_shard(const struct client *client, const struct bucket *bucket)
{
    return client_shard(client) & (is_objpool(bucket) ? bucket->bin_count - 1 : SIZE_MAX);
}

/* A shard that stays locked has a holder that was preempted. Any other serves a refill as well. */
COLD static size_t lock_any_shard(struct client *client, const struct bucket *bucket)
{
    if (bucket->bin_count != 1)
        client_follow_cpu(client);
    size_t shard = home_shard(client, bucket), other = (shard + 1) % shards_of(bucket);
    if (!mtp_spin_for_lock(&mtp_shards[shard]->lock, RANK_SHARD)) {
        if (mtp_try_lock(&mtp_shards[other]->lock, RANK_SHARD))
            shard = other;
        else
            mtp_lock(&mtp_shards[shard]->lock, RANK_SHARD);
    }
    mtp_shards[shard]->lock_waits++;
    return shard;
}

/* For a refill that its own bin has not filled from warm pages. Returns how many blocks it got. */
NOINLINE static size_t finish_refill(struct client *client, struct refill refill, size_t shard,
                                     size_t count)
{
    const struct bucket *bucket = refill.bucket;
    /* An object pool does not grow while it has any of what was reserved for it. */
    if (refill.missing > 0 && bucket->spans_kept > 0)
        fill_from_every_bin(&refill);
    if (refill.missing == count || (refill.missing > 0 && bucket->spans_kept == 0))
        fill_from_more_spans(&refill, shard);
    if (refill.has_grown)
        mtp_surplus_after_growth();
    if (refill.missing > 0) {
        count -= refill.missing;
        memmove(refill.slots, refill.slots + refill.missing, count * sizeof *refill.slots);
        limit_refund(client, refill.missing * bucket->size);
    }
    return count;
}

size_t mtp_pool_take(struct client *client, struct bucket *bucket, void **blocks, size_t count,
                     enum charge charge)
{
    count = limit_charge(client, bucket->size, count, charge);
    if (unlikely(count == 0))
        return 0;

    struct refill refill = {bucket, blocks, .missing = count};
    size_t shard = home_shard(client, bucket);
    if (unlikely(!mtp_try_lock(&mtp_shards[shard]->lock, RANK_SHARD)))
        shard = lock_any_shard(client, bucket);
    fill_from_bin(&refill, shard);
    tally_in(bucket, shard)->refills++;
    shard_unlock(shard);
    if (refill.missing > 0 || refill.has_grown)
        count = finish_refill(client, refill, shard, count);

    for (size_t i = 0; unlikely(bucket->marks_all) && i < count; i++)
        set_mark(blocks[i]);
    TRACE("refill size=%u blocks=%zu", bucket->size, count);
    return count;
}

/* ---- Looking ---- */

[[noreturn]] COLD static void abort_stranger(const struct bucket *bucket, const void *block)
{
    const struct span *span = span_of(block);
    if (!run_of(block))
        mtp_pagemap_check_foreign(block);
    bool of_objpool = is_objpool(bucket) || (span && is_objpool(span->bucket));
    mtp_abort_misuse(of_objpool ? WRONG_OBJPOOL : WRONG_SIZE, block);
}

/* Aborts unless the address lies in a span of this bucket. */
static struct span *span_for(const struct bucket *bucket, const void *block)
{
    struct span *span = span_of(block);
    if (unlikely(!span || span->bucket != bucket))
        abort_stranger(bucket, block);
    return span;
}

struct span *mtp_pool_check_block(const struct bucket *bucket, const void *block)
{
    struct span *span = span_for(bucket, block);
    index_of(span, &bucket->cut, block);
    return span;
}

/* Returns the shard that it has locked. Until then, another shard may borrow the span. */
static size_t lock_shard_of(const struct span *span)
{
    for (;;) {
        size_t shard = PEEK(span->shard);
        shard_lock(shard);
        if (likely(__atomic_load_n(&span->shard, __ATOMIC_ACQUIRE) == shard))
            return shard;
        shard_unlock(shard);
    }
}

bool mtp_pool_holds(const struct bucket *bucket, const void *block)
{
    const struct span *span = mtp_pool_check_block(bucket, block);
    size_t shard = lock_shard_of(span);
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

struct flush {
    const struct bucket *bucket;
    size_t groups;       /* of neighbouring blocks */
    size_t pinning;      /* groups that left their span nearly empty */
    struct ring retired; /* spans, to be dropped once no lock is held */
};

/* The first bin of an object pool keeps the spans of its `initial` objects. */
static bool is_needless(const struct span *span)
{
    size_t kept = span->shard == 0 ? span->bucket->spans_kept : 0;
    return !span->is_away && (kept == 0 || span->bin->span_count > kept);
}

static void set_aside(struct flush *flush, struct span *span)
{
    if (may_be_spare(span)) {
        mtp_spares_add(span, &flush->retired);
    } else {
        mtp_bin_detach(span);
        bin_retire(span, &flush->retired);
    }
}

/* Frees the first block, and those after it for as long as they are its neighbours. Returns how
 * many. */
static size_t give_group(struct flush *flush, struct span *span, void **blocks, size_t count)
{
    const struct cut *cut = &flush->bucket->cut;
    struct block_range range;
    size_t given = 1;
    if (span->free == 0)
        note_no_longer_full(span);
    if (count > 1 && are_neighbours(cut, blocks[0], blocks[1]))
        given = mtp_span_give(span, cut, blocks, count, &range);
    else
        range.first = range.last = span_give_one(span, cut, blocks[0]);
    if (likely(!span->is_away))
        count_free(span->bin, given);

    flush->groups++;
    if (span->free == span->capacity && is_needless(span)) {
        set_aside(flush, span);
    } else if (span->free >= flush->bucket->fewest_in_piece) {
        flush->pinning += span->free >= span->capacity - span->capacity / 16 &&
                          span->bin->span_count >= LEAST_SPANS_TO_PIN;
        mtp_idle_find(span, range);
    }
    return given;
}

/* Frees the blocks of the shard of `span`, which is the first block's. Moves the others to the
 * front, and returns their count. */
static size_t give_to_shard(struct flush *flush, struct span *span, void **blocks, size_t count)
{
    struct shard *shard = mtp_shards[span->shard];
    struct bin *bin = span->bin;
    if (unlikely(!bin)) /* the span has just gone, which a live block would have prevented */
        mtp_abort_misuse(DOUBLE_FREE, blocks[0]);
    size_t others = 0;
    for (size_t i = 0;; span = span_of(blocks[i])) {
        if (likely(span && __atomic_load_n(&span->bin, __ATOMIC_ACQUIRE) == bin))
            i += give_group(flush, span, blocks + i, count - i);
        else
            POKE(blocks[others++], blocks[i++]); /* a pop in flight may be copying it */
        if (i == count)
            break;
    }
    count_out(shard, bin, others - count, flush->bucket->size);
    return others;
}

static void finish_flush(struct flush *flush)
{
    if (unlikely(ring_first(&flush->retired)))
        mtp_bin_drop_spans(&flush->retired, YOUNG);
    mtp_surplus_after_return();
}

static enum spread spread_of(const struct flush *flush, size_t count)
{
    if (flush->groups * LARGEST_SCATTERED_GROUP < count || flush->groups < min_size(count, 3))
        return TOGETHER;
    return 2 * flush->pinning > flush->groups ? PINNING : SCATTERED;
}

enum spread mtp_pool_give(struct client *client, struct bucket *bucket, void **blocks, size_t count)
{
    struct flush flush = {.bucket = bucket};
    for (size_t left = count; left > 0;) {
        struct span *span = span_for(bucket, blocks[0]);
        size_t shard = lock_shard_of(span);
        tally_in(bucket, shard)->flushes += left == count;
        left = give_to_shard(&flush, span, blocks, left);
        shard_unlock(shard);
    }
    limit_refund(client, count * bucket->size);
    TRACE("flush size=%u blocks=%zu", bucket->size, count);
    finish_flush(&flush);
    return spread_of(&flush, count);
}

/* The first partial span fills up, then the next, so one pass leaves all but one of them full. */
void *mtp_pool_compact(struct span *span, void *block)
{
    struct bucket *bucket = span->bucket;
    struct flush flush = {.bucket = bucket};
    void *moved = block;
    size_t shard = lock_shard_of(span);
    if (!span->is_away && span->free > span->capacity / 8 &&
        ring_first(&span->bin->partial) != &span->link)
        fill_from_bin(&(struct refill){bucket, &moved, .missing = 1}, shard);
    if (moved != block) {
        memcpy(moved, block, bucket->size);
        set_mark(block);
        give_to_shard(&flush, span, &block, 1);
    }
    shard_unlock(shard);
    finish_flush(&flush);
    return moved;
}
