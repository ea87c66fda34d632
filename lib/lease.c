#include "lease.h"

/* When object pools outnumber the lists, how often one without a list takes another's. */
#define CALLS_PER_EVICTION 64

void mtp_lease_end(struct cache *cache, const struct bucket *bucket, bool flush)
{
    for (size_t number = FIRST_OBJPOOL_LIST; number < MTPOOL_LISTS; number++) {
        if (cache->lists[number].bucket == bucket) {
            mtp_cache_shut(cache, number, flush);
            POKE(cache->front.serves[number], NULL);
            cache->lists[number].bucket = NULL;
        }
    }
}

/* The last that this cache does to the bucket: after it, the pool may be destroyed at any moment.
 */
static void let_go(struct cache *cache, struct bucket *bucket)
{
    mtp_lease_end(cache, bucket, true);
    void *alone = cache;
    __atomic_compare_exchange_n(&bucket->cached_by, &alone, NULL, false, __ATOMIC_RELEASE,
                                __ATOMIC_RELAXED);
}

static void note_cached_by(struct bucket *bucket, struct cache *cache)
{
    void *seen = NULL;
    if (!__atomic_compare_exchange_n(&bucket->cached_by, &seen, cache, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED) &&
        seen != cache)
        POKE(bucket->cached_by, MANY_CACHES);
}

size_t mtp_lease_list(struct cache *cache, struct bucket *bucket, const void *tag, size_t hint)
{
    size_t number = hint;
    for (const void *served; (served = PEEK(cache->front.serves[number])) && served != tag;) {
        number = number + 1 < MTPOOL_LISTS ? number + 1 : FIRST_OBJPOOL_LIST;
        if (number != hint)
            continue;
        if (++cache->unlisted_calls % CALLS_PER_EVICTION != 0)
            return 0;
        number = FIRST_OBJPOOL_LIST +
                 cache->unlisted_calls / CALLS_PER_EVICTION % (MTPOOL_LISTS - FIRST_OBJPOOL_LIST);
        break;
    }

    struct list *list = &cache->lists[number];
    mtp_lock(&cache->lock);
    if (list->bucket != bucket) {
        if (list->bucket)
            let_go(cache, list->bucket);
        *list = (struct list){.bucket = bucket, .slots = list->slots, .room = list->room};
        POKE(cache->front.serves[number], tag);
        note_cached_by(bucket, cache);
    }
    mtp_unlock(&cache->lock);
    return number;
}

void mtp_lease_end_all(struct cache *cache)
{
    mtp_lock(&cache->lock);
    for (size_t number = FIRST_OBJPOOL_LIST; number < MTPOOL_LISTS; number++)
        if (cache->lists[number].bucket)
            let_go(cache, cache->lists[number].bucket);
    mtp_unlock(&cache->lock);
}
