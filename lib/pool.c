#include "pool.h"

#include "os.h"

/* The parts of one record are freed together, however scattered the records are. */
#define LONERS_MOST_TOGETHER 6
/* A block is a stray if it leaves this few others out of its span, in a bin of this many spans. */
#define STRAY_MOST_OUT 32
#define STRAY_LEAST_SPANS 16
/* A span is paged in by faults until more than both of these are out of it. */
#define SPARSE_BLOCKS 64
#define SPARSE_BYTES (8 * KIB)

struct bucket mtp_buckets[BUCKETS];

void mtp_pool_init_bucket(struct bucket *bucket, size_t size, struct bin *bins, size_t bin_count,
                          size_t first_shard)
{
    *bucket = (struct bucket){
        /* Doubling leaves room for a guard, and keeps every alignment. */
        .cut = mtp_span_cut(setting(MTPOOL_OPT_DEBUG) ? 2 * size : size),
        .size = (uint32_t)size,
        .bin_count = (uint32_t)bin_count,
        .first_shard = (uint32_t)first_shard,
        .bins = bins,
    };
    for (size_t i = 0; i < bin_count; i++) {
        bins[i] = (struct bin){.bucket = bucket};
        bins[i].shard = &mtp_shards[(first_shard + i) % mtp_shard_count()];
        ring_init(&bins[i].partial);
        ring_init(&bins[i].full);
    }
}

void mtp_pool_start(void)
{
    static _Alignas(CACHE_LINE) struct bin bins[BUCKETS * MAX_SHARDS];
    size_t shards = mtp_shard_count();
    for (size_t number = 1; number <= bucket_number(setting(MTPOOL_OPT_MAX_BYTES)); number++) {
        mtp_pool_init_bucket(&mtp_buckets[number], bucket_bytes(number), &bins[number * shards],
                             shards, 0);
        mtp_buckets[number].number = (uint32_t)number;
    }
}

/* ---- A bin's spans, under its lock ---- */

static struct tally *tally_of(const struct bin *bin)
{
    return &bin->shard->tallies[bin->bucket->number];
}

static void count_out(struct bin *bin, size_t blocks)
{
    bin->blocks_out += blocks;
    tally_of(bin)->bytes_out += blocks * bin->bucket->size;
}

/* In front, so that it is taken from at once: only a free can empty a span. */
static void attach(struct bin *bin, struct span *span)
{
    POKE(span->bin, bin);
    ring_prepend(&bin->partial, &span->link);
    POKE(bin->partial_count, bin->partial_count + 1);
    bin->span_count++;
}

static void give_up(struct bin *bin, struct span *span)
{
    POKE(span->bin, NULL);
    ring_remove(&span->link);
    POKE(bin->partial_count, bin->partial_count - 1);
    bin->span_count--;
    mtp_shard_keep(bin->shard, span);
}

/* ---- Taking ---- */

/* The slots still to fill, which are filled downwards. */
struct order {
    void **slots;
    size_t count, missing;
    char *to_page_in; /* a span that is no longer sparse */
};

/* One call then pages the rest of the span in, for far less than its faults would cost. */
static bool is_filling(const struct bin *bin, const struct span *span)
{
    const struct cut *cut = &bin->bucket->cut;
    size_t out = cut->blocks - span->free;
    return bin->bucket->number != 0 && out > SPARSE_BLOCKS && out * cut->stride > SPARSE_BYTES;
}

static void fill(struct bin *bin, struct order *order)
{
    struct span *span;
    while (order->missing > 0 && (span = ring_first(&bin->partial))) {
        size_t taken =
            mtp_span_take(span, &bin->bucket->cut, order->slots + order->missing, order->missing);
        order->missing -= taken;
        count_out(bin, taken);
        if (unlikely(span->sparse) && is_filling(bin, span)) {
            span->sparse = false;
            order->to_page_in = span->start;
        }
        if (span->free == 0) {
            ring_move(&bin->full, &span->link);
            POKE(bin->partial_count, bin->partial_count - 1);
        }
    }
}

/* Takes from the bins with more than `left_alone` partial spans. */
static void borrow(struct bucket *bucket, struct order *order, uint32_t left_alone)
{
    for (size_t i = 0; i < bucket->bin_count && order->missing > 0; i++) {
        struct bin *bin = &bucket->bins[i];
        if (PEEK(bin->partial_count) > left_alone) {
            shard_lock(bin->shard);
            fill(bin, order);
            mtp_shard_unlock(bin->shard);
        }
    }
}

/* Puts an empty span in the bin, and fills the order from it. False if there is no bitmap for it.
 */
static bool adopt(struct bin *bin, struct span *span, struct order *order)
{
    bool formatted = mtp_span_format(span, &bin->bucket->cut);
    mtp_pagemap_label(span, bin->bucket->number);
    shard_lock(bin->shard);
    if (formatted) {
        attach(bin, span);
        fill(bin, order);
    } else {
        mtp_shard_keep(bin->shard, span);
    }
    mtp_shard_unlock(bin->shard);
    return formatted;
}

/* Memory that is committed comes first. Another bin's one partial span comes last, since that is
 * where its own CPU is at work. */
static void fill_from_elsewhere(struct bin *bin, struct order *order, bool dense)
{
    /* An object pool does not grow while its bins have any of what was reserved for it. */
    if (bin->bucket->is_reserved) {
        borrow(bin->bucket, order, 0);
        if (order->missing < order->count)
            return;
    }
    while (order->missing > 0) {
        struct span *span = mtp_shard_reuse(bin->shard);
        if (!span) {
            borrow(bin->bucket, order, 1);
            if (order->missing == 0)
                return;
            span = mtp_shard_commit(bin->shard, dense);
        }
        if (!span || !adopt(bin, span, order)) {
            borrow(bin->bucket, order, 0);
            return;
        }
    }
}

static struct bin *bin_here(const struct bucket *bucket)
{
    if (bucket->bin_count == 1)
        return bucket->bins;
    size_t place = mtp_shard_here();
    if (place < bucket->first_shard)
        place += mtp_shard_count();
    place -= bucket->first_shard;
    return &bucket->bins[place < bucket->bin_count ? place : place % bucket->bin_count];
}

size_t mtp_pool_take(struct ledger *ledger, struct bucket *bucket, void **blocks, size_t count,
                     enum charge charge)
{
    count = limit_charge(ledger, bucket->size, count, charge);
    if (count == 0)
        return 0;

    struct order order = {.slots = blocks, .count = count, .missing = count};
    struct bin *bin = bin_here(bucket);
    shard_lock(bin->shard);
    fill(bin, &order);
    tally_of(bin)->refills++;
    bool dense = bin->span_count > 0;
    mtp_shard_unlock(bin->shard);
    fill_from_elsewhere(bin, &order, dense);
    if (unlikely(order.to_page_in))
        mtp_os_populate(order.to_page_in, SPAN_BYTES);

    if (unlikely(order.missing > 0)) {
        count -= order.missing;
        memmove(blocks, blocks + order.missing, count * sizeof *blocks);
        limit_refund(ledger, order.missing * bucket->size);
    }
    TRACE("refill size=%u blocks=%zu", bucket->size, count);
    return count;
}

/* ---- Giving ---- */

struct span *mtp_pool_check_bucket(const struct bucket *bucket, const void *block)
{
    struct span *span = span_of(block);
    const struct bucket *actual = span ? bucket_of(span, block) : NULL;
    if (unlikely(!actual || actual != bucket)) {
        bool of_objpool = bucket->number == 0 || (actual && actual->number == 0);
        mtp_report_misuse(of_objpool ? WRONG_OBJPOOL : WRONG_SIZE, block);
    }
    return span;
}

void mtp_pool_check_out(const struct bucket *bucket, const void *block)
{
    const struct span *span = mtp_pool_check_bucket(bucket, block);
    struct bin *bin = PEEK(span->bin);
    bool out = false;
    if (bin) {
        shard_lock(bin->shard);
        out = PEEK(span->bin) == bin && !mtp_span_is_free(span, &bucket->cut, block);
        mtp_shard_unlock(bin->shard);
    }
    if (!out)
        mtp_report_misuse(DOUBLE_FREE, block);
}

/* How a batch lay. */
struct scatter {
    size_t loners; /* blocks that came with few of their neighbours, or none */
    size_t strays; /* loners among the last of their span */
};

/* Frees the blocks of this bin. Moves the others to the front, and returns their count. */
static size_t give_to_bin(struct bin *bin, void **blocks, size_t count, struct scatter *scatter)
{
    const struct cut cut = bin->bucket->cut;
    size_t kept = bin == bin->bucket->bins ? bin->bucket->spans_kept : 0;
    size_t stray_free = cut.blocks - min_size(STRAY_MOST_OUT, cut.blocks / 16);
    size_t few = max_size(min_size(LONERS_MOST_TOGETHER, count / 2), 1);
    size_t others = 0, loners = 0, strays = 0;
    for (size_t i = 0; i < count;) {
        struct span *span = span_of(blocks[i]);
        if (unlikely(!span || PEEK(span->bin) != bin)) {
            POKE(blocks[others++], blocks[i++]); /* a pop in flight may be copying it */
            continue;
        }
        if (unlikely(span->free == 0)) {
            ring_move(&bin->partial, &span->link);
            POKE(bin->partial_count, bin->partial_count + 1);
        }
        size_t given = 1;
        if (i + 1 < count && are_neighbours(&cut, blocks[i], blocks[i + 1]))
            given = mtp_span_give(span, &bin->bucket->cut, blocks + i, count - i);
        else
            span_give_one(span, &cut, blocks[i]);
        i += given;
        if (given <= few) {
            loners += given;
            strays += span->free >= stray_free ? given : 0;
        }
        if (unlikely(span->free == cut.blocks) && bin->span_count > kept)
            give_up(bin, span);
    }
    count_out(bin, others - count);
    scatter->loners += loners;
    scatter->strays += bin->span_count >= STRAY_LEAST_SPANS ? strays : 0;
    return others;
}

enum spread mtp_pool_give(struct ledger *ledger, struct bucket *bucket, void **blocks, size_t count)
{
    struct scatter scatter = {0};
    for (size_t left = count; left > 0;) {
        struct bin *bin = PEEK(mtp_pool_check_bucket(bucket, blocks[0])->bin);
        if (unlikely(!bin || bin->bucket != bucket))
            continue; /* a double free lost a race: the check will now say so */
        shard_lock(bin->shard);
        tally_of(bin)->flushes += left == count;
        left = give_to_bin(bin, blocks, left, &scatter);
        mtp_shard_unlock(bin->shard);
    }
    limit_refund(ledger, count * bucket->size);
    TRACE("flush size=%u blocks=%zu", bucket->size, count);
    return 2 * scatter.strays > count ? STRAYS : 2 * scatter.loners > count ? SCATTERED : TOGETHER;
}

size_t mtp_pool_blocks_out(const struct bucket *bucket)
{
    size_t blocks = 0;
    for (struct bin *bin = bucket->bins; bin < bucket->bins + bucket->bin_count; bin++) {
        shard_lock(bin->shard);
        blocks += bin->blocks_out;
        mtp_shard_unlock(bin->shard);
    }
    return blocks;
}

/* ---- Whole spans ---- */

struct span *mtp_pool_add_span(struct bucket *bucket, bool dense)
{
    struct bin *bin = bucket->bins;
    struct span *span = mtp_shard_reuse(bin->shard);
    if (!span)
        span = mtp_shard_commit(bin->shard, dense);
    return span && adopt(bin, span, &(struct order){0}) ? span : NULL;
}

size_t mtp_pool_evacuate(struct ledger *ledger, struct bucket *bucket, struct ring *spans)
{
    size_t blocks = 0;
    for (struct bin *bin = bucket->bins; bin < bucket->bins + bucket->bin_count; bin++) {
        /* Nobody else is using the bucket, so the lock is only for the shard's tally. */
        if (bin->span_count == 0)
            continue;
        RING_EACH (struct span, span, &bin->full)
            ring_move(spans, &span->link);
        RING_EACH (struct span, span, &bin->partial)
            ring_move(spans, &span->link);
        bin->partial_count = bin->span_count = 0;
        blocks += bin->blocks_out;
        shard_lock(bin->shard);
        count_out(bin, -bin->blocks_out);
        mtp_shard_unlock(bin->shard);
    }
    limit_refund(ledger, blocks * bucket->size);
    return blocks;
}

void mtp_pool_recycle(struct bucket *bucket, struct ring *spans)
{
    struct bin *bin = bucket->bins;
    RING_EACH (struct span, span, spans) {
        ring_remove(&span->link);
        POKE(span->bin, NULL);
        if (bin->span_count < bucket->spans_kept) {
            adopt(bin, span, &(struct order){0});
        } else {
            shard_lock(bin->shard);
            mtp_shard_keep(bin->shard, span);
            mtp_shard_unlock(bin->shard);
        }
    }
}
