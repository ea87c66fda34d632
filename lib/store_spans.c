#include "store.h"

#include "chunk.h"
#include "lease.h"
#include "os.h"
#include "registry.h"

#define COUNT_TRIES 8

static bool reserve(mtpool_objpool *pool)
{
    struct bucket *bucket = &pool->bucket;
    size_t spans = (pool->config.initial + bucket->cut.blocks - 1) / bucket->cut.blocks;
    bucket->is_reserved = spans > 0;
    bucket->spans_kept = max_size(spans, 1);
    for (size_t have; (have = bucket->bins->span_count) < spans;) {
        /* A bounded pool may use its spans in any order, so several are paged in whole. */
        size_t bytes = spans > 1 ? SPAN_BYTES : pool->config.initial * bucket->cut.stride;
        struct span *span = mtp_pool_add_span(bucket, have > 0);
        if (!span)
            return false;
        mtp_os_touch(span->start, bytes);
    }
    return true;
}

/* Threads that disagree about a pool's list each move it on, until it suits them all. */
static size_t list_for(mtpool_objpool *pool, struct cache *cache)
{
    if (!cache || !pool->tag)
        return 0;
    size_t hint = PEEK(pool->front.list);
    if (PEEK(cache->front.serves[hint]) == pool->tag)
        return hint;
    size_t list = mtp_lease_list(cache, &pool->bucket, pool->tag, hint);
    if (list != 0 && list != hint)
        POKE(pool->front.list, list);
    return list;
}

static void *take(mtpool_objpool *pool, struct cache *cache)
{
    size_t list = list_for(pool, cache);
    void *object;
    if (list != 0 && list_pop(&cache->front, list, &object))
        return object;
    return mtp_block_take(cache, list, &pool->bucket, &pool->request);
}

static void check(mtpool_objpool *pool, void *object)
{
    mtp_block_check(&pool->bucket, object);
}

static void give(mtpool_objpool *pool, struct cache *cache, void *object)
{
    size_t list = list_for(pool, cache);
    if (list == 0 || !list_push(&cache->front, list, object))
        mtp_block_give(cache, list, &pool->bucket, object);
}

/* ---- The caches that have lists for the pool ---- */

enum visit { COUNT, FLUSH, FORGET };

static size_t visit_cache(struct cache *cache, const struct bucket *bucket, enum visit visit)
{
    size_t cached = 0;
    mtp_lock(&cache->lock);
    if (visit != COUNT)
        mtp_lease_end(cache, bucket, visit == FLUSH);
    for (size_t list = FIRST_OBJPOOL_LIST; visit == COUNT && list < MTPOOL_LISTS; list++)
        if (cache->lists[list].bucket == bucket)
            cached += mtp_cache_count(cache, list);
    mtp_unlock(&cache->lock);
    return cached;
}

/* A pool that one thread has used alone, such as a pool per request, costs no global lock. */
static size_t visit_caches(const struct bucket *bucket, enum visit visit)
{
    struct cache *user = __atomic_load_n(&bucket->cached_by, __ATOMIC_ACQUIRE);
    if (!user)
        return 0;
    if (user == my_cache())
        return visit_cache(user, bucket, visit);

    size_t cached = 0;
    struct ring *caches = mtp_registry_lock();
    RING_EACH (struct cache, cache, caches)
        if (user == MANY_CACHES || user == cache)
            cached += visit_cache(cache, bucket, visit);
    mtp_registry_unlock();
    return cached;
}

static size_t count(const mtpool_objpool *pool)
{
    /* A trim or a thread's exit may flush objects meanwhile, though nobody is using the pool. */
    size_t out = mtp_pool_blocks_out(&pool->bucket), before, cached;
    int tries = 0;
    do {
        before = out;
        cached = visit_caches(&pool->bucket, COUNT);
        out = mtp_pool_blocks_out(&pool->bucket);
    } while (out != before && ++tries < COUNT_TRIES);
    return excess(out, cached);
}

/* ---- Reset ---- */

static bool condemn(mtpool_objpool *pool, bool to_visit)
{
    visit_caches(&pool->bucket, to_visit ? FLUSH : FORGET);
    POKE(pool->bucket.cached_by, NULL);
    size_t objects = mtp_pool_evacuate(ledger_of(my_cache()), &pool->bucket, &pool->condemned);
    pool->morgue = (struct bin){.shard = pool->bins->shard, .bucket = &pool->bucket};
    RING_EACH (struct span, span, &pool->condemned)
        POKE(span->bin, &pool->morgue);
    return objects > 0;
}

static void *next(mtpool_objpool *pool)
{
    for (struct span *span; (span = ring_first(&pool->condemned));) {
        void *object = mtp_span_first_out(span, &pool->bucket.cut);
        if (object)
            return object;
        ring_move(&pool->finished, &span->link);
    }
    return NULL;
}

static enum fate claim(mtpool_objpool *pool, void *object)
{
    struct span *span = span_of(object);
    if (!span || PEEK(span->bin) != &pool->morgue)
        return NOT_CONDEMNED;
    if (mtp_span_is_free(span, &pool->bucket.cut, object))
        return ALREADY_CLAIMED;
    span_give_one(span, &pool->bucket.cut, object);
    return CLAIMED;
}

static void bury(mtpool_objpool *pool, bool ending)
{
    RING_EACH (struct span, span, &pool->condemned)
        ring_move(&pool->finished, &span->link);
    if (setting(MTPOOL_OPT_DEBUG)) {
        RING_EACH (struct span, span, &pool->finished)
            memset(span->start, POISON, SPAN_BYTES);
    }
    if (ending)
        pool->bucket.spans_kept = 0;
    mtp_pool_recycle(&pool->bucket, &pool->finished);
}

const struct store mtp_span_store = {reserve, take, check, give, count, condemn, next, claim, bury};
