#include "store.h"

#include "../base/os.h"
#include "../pool/bin.h"

constexpr int COUNT_TRIES = 8;

bool mtp_spans_reserve(mtpool_objpool *pool)
{
    struct bucket *bucket = &pool->bucket;
    size_t spans = (pool->config.initial + bucket->cut.blocks - 1) / bucket->cut.blocks;
    /* A bounded pool may use its spans in any order, so several are paged in whole. */
    size_t bytes = spans > 1 ? bucket->span_bytes : pool->config.initial * bucket->cut.stride;
    bucket->spans_kept = (uint32_t)min_size(spans, UINT32_MAX);
    while (bucket->bins->span_count < spans) {
        mtp_gate_enter();
        struct span *span = mtp_bin_reserve_span(bucket);
        mtp_gate_leave();
        if (!span)
            return false;
        mtp_os_touch(span->run.start, bytes);
    }
    return true;
}

static struct outcome spans_take(struct cache *cache, mtpool_objpool *pool)
{
    return (struct outcome){.object =
                                block_take(cache, &pool->bucket, &pool->leases, &pool->request)};
}

static void spans_check(mtpool_objpool *pool, void *object)
{
    block_check(mtp_pool_check_block(&pool->bucket, object), object);
}

static void spans_give(struct cache *cache, mtpool_objpool *pool, void *object)
{
    mtp_miss_give(cache, &pool->bucket, &pool->leases, object);
}

size_t mtp_spans_count(mtpool_objpool *pool)
{
    mtp_gate_enter();
    /* A trim or a thread's exit may flush objects meanwhile, though nobody is using the pool. */
    size_t out = mtp_pool_blocks_out(&pool->bucket), before, cached;
    int tries = 0;
    do {
        before = out;
        cached = mtp_lease_cached_blocks(&pool->leases);
        out = mtp_pool_blocks_out(&pool->bucket);
    } while (out != before && ++tries < COUNT_TRIES);
    mtp_gate_leave();
    return excess(out, cached);
}

/* ---- Reset ---- */

bool mtp_spans_condemn(struct cache *cache, mtpool_objpool *pool)
{
    mtp_gate_enter();
    /* Without a destructor, nobody needs to know which objects were live. */
    mtp_lease_close_all(&pool->leases, pool->config.destruct ? FLUSH_THEM : FORGET_THEM);
    size_t objects = mtp_bin_evacuate(&pool->bucket, &pool->condemned);
    limit_refund(client_of(cache), objects * pool->bucket.size);
    RING_EACH (struct link, link, &pool->condemned)
        POKE(span_at_link(link)->bin, &pool->condemned_bin);
    mtp_gate_leave();
    return objects > 0;
}

void *mtp_spans_next(mtpool_objpool *pool)
{
    for (struct span *span; (span = span_at_link(ring_first(&pool->condemned)));) {
        void *object = mtp_span_first_out(span, &pool->bucket.cut);
        if (object)
            return object;
        ring_move(&pool->condemned, &pool->finished, &span->link);
    }
    return nullptr;
}

enum claim mtp_spans_claim(mtpool_objpool *pool, void *object)
{
    struct span *span = span_of(object);
    if (!span || PEEK(span->bin) != &pool->condemned_bin)
        return NOT_CONDEMNED;
    if (span_has_free(span, &pool->bucket.cut, object))
        return ALREADY_CLAIMED;
    span_give_one(span, &pool->bucket.cut, object);
    return CLAIMED;
}

void mtp_spans_free_condemned(struct cache *cache, mtpool_objpool *pool, bool ending)
{
    mtp_gate_enter();
    if (ending) {
        pool->bucket.spans_kept = 0;
        mtp_lease_end(cache, &pool->leases);
    }
    mtp_bin_recycle(&pool->bucket, &pool->finished);
    mtp_bin_recycle(&pool->bucket, &pool->condemned);
    mtp_gate_leave();
}

const struct store mtp_span_store = {
    .take = spans_take,
    .check = spans_check,
    .give = spans_give,
    ON_SPANS,
};
