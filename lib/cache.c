#include "cache.h"

#include "meta.h"
#include "os.h"

/* A batch that follows demand doubles after every eighth miss. Sooner would leave a thread that
 * works once and then parks with long lists. */
#define MISSES_TO_GROW 8
#define FIRST_BATCH 20
#define FIRST_OBJPOOL_BATCH 64
#define FIRST_BATCH_BYTES (8 * KIB)
#define LARGEST_BATCH 256
#define LARGEST_BATCH_BYTES (32 * KIB)
#define SMALLEST_BATCH 2

/* See watches(). */
#define WATCHED_POPS_PER_MS 256
#define WATCHED_POPS_AT_ONCE 4096

/* When object pools outnumber the lists, how often one without a list takes another's. */
#define CALLS_PER_EVICTION 64

#define CLOSED_BOTTOM UINTPTR_MAX
#define CLOSED_LIMIT 0

uintptr_t mtp_key;

void mtp_cache_start(void)
{
    /* The top bits keep a mark from being any pointer, or a small number. */
    mtp_key = (mtp_os_random() >> 2) | ((UINTPTR_MAX >> 1) + 1);
}

static void close_list(struct cache *cache, size_t number)
{
    POKE(cache->front.lists[number].bottom, CLOSED_BOTTOM);
    POKE(cache->front.lists[number].limit, CLOSED_LIMIT);
}

struct cache *mtp_cache_create(void)
{
    struct cache *cache = mtp_meta_alloc(sizeof *cache);
    if (!cache)
        return NULL;
    memset(cache, 0, sizeof *cache);
    cache->lock = (struct lock)LOCK_INIT(RANK_CACHE);
    cache->front.key = mtp_key;
    mtp_pagemap_show_window(&cache->front);
    for (size_t number = 0; number < MTPOOL_LISTS; number++)
        close_list(cache, number);
    for (size_t number = 1; number < BUCKETS; number++)
        cache->lists[number].bucket = &mtp_buckets[number];
    return cache;
}

/* An array has one more slot, below the first, for the last pop to copy into `next`. */
static void **alloc_slots(size_t room)
{
    void **array = mtp_meta_alloc((room + 1) * sizeof *array);
    return array ? array + 1 : NULL;
}

static void free_slots(struct list *list)
{
    if (list->slots)
        mtp_meta_free(list->slots - 1, (list->room + 1U) * sizeof *list->slots);
}

void mtp_cache_destroy(struct cache *cache)
{
    for (struct list *list = cache->lists; list < cache->lists + MTPOOL_LISTS; list++)
        free_slots(list);
    mtp_meta_free(cache, sizeof *cache);
}

/* ---- Emptying ---- */

size_t mtp_cache_count(const struct cache *cache, size_t number)
{
    const struct list *list = &cache->lists[number];
    if (!list->open)
        return 0;
    /* A pop in flight may have put the top below the bottom. */
    uintptr_t top = __atomic_load_n(&cache->front.lists[number].top, __ATOMIC_ACQUIRE);
    return excess(top, (uintptr_t)(list->slots + list->seized)) / sizeof(void *);
}

static size_t price(const struct list *list, size_t batch)
{
    return 2 * batch * list->bucket->size;
}

static void drain(struct cache *cache, size_t number, struct ledger *ledger)
{
    struct list *list = &cache->lists[number];
    size_t count = mtp_cache_count(cache, number);
    if (count > 0)
        mtp_pool_give(ledger, list->bucket, list->slots + list->seized, count);
    list->seized = (uint16_t)(list->seized + count);
}

/* No pop or push may be in flight on the list. */
static void shut(struct cache *cache, size_t number)
{
    struct list *list = &cache->lists[number];
    close_list(cache, number);
    if (list->open)
        cache->allowance.used = excess(cache->allowance.used, price(list, list->batch));
    list->open = false;
    list->seized = 0;
}

static void empty(struct cache *cache)
{
    for (size_t number = 1; number < MTPOOL_LISTS; number++) {
        if (cache->lists[number].open) {
            drain(cache, number, &cache->ledger);
            shut(cache, number);
        }
    }
    mtp_budget_return(&cache->allowance);
    POKE(cache->state, CACHE_IN_USE);
}

void mtp_cache_close(struct cache *cache)
{
    for (size_t number = 1; number < MTPOOL_LISTS; number++)
        if (cache->lists[number].open)
            close_list(cache, number);
    POKE(cache->state, CACHE_CLOSED);
}

void mtp_cache_seize(struct cache *cache)
{
    for (size_t number = 1; number < MTPOOL_LISTS; number++)
        drain(cache, number, NULL);
    mtp_budget_return(&cache->allowance);
    POKE(cache->state, CACHE_SEIZED);
}

static void enter(struct cache *cache)
{
    mtp_lock(&cache->lock);
    if (unlikely(cache->state != CACHE_IN_USE))
        empty(cache);
    POKE(cache->active_at, mtp_os_milliseconds());
}

/* ---- The size of a batch ---- */

static size_t blocks_within(const struct bucket *bucket, size_t blocks, size_t bytes)
{
    return blocks * bucket->size <= bytes ? blocks : max_size(bytes / bucket->size, SMALLEST_BATCH);
}

static size_t first_batch(const struct bucket *bucket)
{
    return blocks_within(bucket, bucket->number ? FIRST_BATCH : FIRST_OBJPOOL_BATCH,
                         FIRST_BATCH_BYTES);
}

size_t mtp_cache_opening_batch(size_t bucket_number)
{
    size_t fixed = mtp_settings_batch(bucket_number);
    struct bucket like = {.size = (uint32_t)bucket_bytes(bucket_number),
                          .number = (uint32_t)bucket_number};
    return fixed != AUTO_BATCH ? fixed : first_batch(&like);
}

static size_t follow_demand(struct list *list, bool refilling)
{
    size_t batch = list->batch;
    if (list->misses < 0) {
        list->misses = 0;
        batch = max_size(batch / 2, SMALLEST_BATCH);
    } else if (++list->misses >= MISSES_TO_GROW) {
        list->misses = 0;
        batch *= 2;
    }
    if (refilling || !list->open)
        batch = max_size(batch, first_batch(list->bucket));
    return blocks_within(list->bucket, min_size(batch, LARGEST_BATCH), LARGEST_BATCH_BYTES);
}

static bool make_room(struct list *list, size_t room, size_t count)
{
    if (list->room >= room)
        return true;
    void **slots = alloc_slots(room);
    if (!slots)
        return false;
    if (count > 0)
        memcpy(slots, list->slots, count * sizeof *slots);
    free_slots(list);
    list->slots = slots;
    list->room = (uint16_t)room;
    return true;
}

/* Counts a miss, and opens the list at the largest batch that it wants and can have. */
static bool fit(struct cache *cache, size_t number, size_t count, bool refilling)
{
    struct list *list = &cache->lists[number];
    size_t fixed = mtp_settings_batch(list->bucket->number);
    size_t batch = fixed != AUTO_BATCH ? fixed : follow_demand(list, refilling);
    size_t present = list->open ? list->batch : 0;
    size_t others = cache->allowance.used - price(list, present);

    for (; batch != present; batch = max_size(batch / 2, present)) {
        bool growing = fixed == AUTO_BATCH && batch > first_batch(list->bucket);
        size_t used = others + price(list, batch);
        if (mtp_budget_cover(&cache->allowance, used, growing ? TO_GROW : TO_OPEN) &&
            make_room(list, 2 * batch, count)) {
            cache->allowance.used = used;
            list->batch = (uint16_t)batch;
            list->open = true;
            POKE(cache->front.lists[number].limit, (uintptr_t)(list->slots + 2 * batch));
            break;
        }
    }
    return list->open;
}

/* ---- Refill and flush ---- */

/* A grown reserve decays only on slow paths, and light traffic may never leave the inline one. So
 * while there is such a reserve, a list that has been here keeps sending its pops here, until the
 * process shows that its traffic is not light by using up a small ration. */
static bool watches(uint64_t now)
{
    static _Alignas(CACHE_LINE) struct {
        size_t at;
    } spent;
    if (!mtp_shard_awaits_ticks())
        return false;
    size_t earned = (size_t)now * WATCHED_POPS_PER_MS;
    size_t ration = earned - PEEK(spent.at);
    if (ration == 0 || -ration < WATCHED_POPS_AT_ONCE) /* or another thread's clock is ahead */
        return false;
    POKE(spent.at, earned - min_size(ration, WATCHED_POPS_AT_ONCE) + 1);
    return true;
}

static void settle(struct cache *cache, size_t number, size_t count, bool watched)
{
    struct mtpool_list *ends = &cache->front.lists[number];
    void **slots = cache->lists[number].slots;
    POKE(ends->top, (uintptr_t)(slots + count));
    POKE(ends->next, count > 0 ? slots[count - 1] : NULL);
    POKE(ends->bottom, watched ? CLOSED_BOTTOM : (uintptr_t)slots);
}

void *mtp_cache_alloc(struct cache *cache, size_t number)
{
    struct list *list = &cache->lists[number];
    void *block = NULL;
    enter(cache);
    size_t count = mtp_cache_count(cache, number);
    if (count == 0 && fit(cache, number, 0, true))
        count = mtp_pool_take(&cache->ledger, list->bucket, list->slots, list->batch, WITHIN_LIMIT);
    if (count > 0)
        block = list->slots[--count];
    if (list->open)
        settle(cache, number, count, watches(cache->active_at));
    mtp_unlock(&cache->lock);
    return block;
}

bool mtp_cache_free(struct cache *cache, size_t number, void *block)
{
    struct list *list = &cache->lists[number];
    enter(cache);
    size_t count = mtp_cache_count(cache, number);
    bool open = fit(cache, number, count, false);
    if (open) {
        size_t batch = list->batch;
        if (count >= 2 * batch) { /* the newest stay, being the warmest */
            if (mtp_pool_give(&cache->ledger, list->bucket, list->slots, count - batch))
                list->misses = -1;
            memcpy(list->slots, list->slots + count - batch, batch * sizeof *list->slots);
            count = batch;
        }
        list->slots[count++] = block;
        settle(cache, number, count, mtp_shard_awaits_ticks());
    }
    mtp_unlock(&cache->lock);
    return open;
}

/* ---- Lists of object pools ---- */

static void unbind(struct cache *cache, size_t number, bool flush)
{
    struct list *list = &cache->lists[number];
    if (flush)
        drain(cache, number, NULL);
    shut(cache, number);
    POKE(cache->front.serves[number], NULL);
    list->bucket = NULL;
}

void mtp_cache_unbind(struct cache *cache, const struct bucket *bucket, bool flush)
{
    for (size_t number = FIRST_OBJPOOL_LIST; number < MTPOOL_LISTS; number++)
        if (cache->lists[number].bucket == bucket)
            unbind(cache, number, flush);
}

/* The last that this cache does to the bucket: after it, the pool may be destroyed at any moment.
 */
static void let_go(struct cache *cache, struct bucket *bucket)
{
    mtp_cache_unbind(cache, bucket, true);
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

size_t mtp_cache_bind(struct cache *cache, struct bucket *bucket, const void *tag, size_t hint)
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

void mtp_cache_empty(struct cache *cache, bool leaving)
{
    mtp_lock(&cache->lock);
    empty(cache);
    for (size_t number = FIRST_OBJPOOL_LIST; leaving && number < MTPOOL_LISTS; number++)
        if (cache->lists[number].bucket)
            let_go(cache, cache->lists[number].bucket);
    mtp_unlock(&cache->lock);
}
