#include "cache.h"

#include "os.h"

/* How far ahead of a stream of neighbouring blocks a push prefetches. */
#define PREFETCH_BYTES 512

/* See watches(). */
#define WATCHED_POPS_PER_MS 128
#define WATCHED_POPS_AT_ONCE 32768

#define CLOSED_BOTTOM UINTPTR_MAX
#define CLOSED_LIMIT 0

uint64_t mtp_key;

void mtp_cache_start(void)
{
    /* The top bits keep a mark from being any pointer, or a small number. */
    mtp_key = (mtp_os_random() >> 2) | (uint64_t)1 << 63;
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

/* An array has one more slot, below the first, for the last pop to copy into `next`. A long one has
 * pages of its own, which can be released. */
static size_t array_bytes(size_t room)
{
    size_t bytes = (room + 1) * sizeof(void *);
    return bytes > META_PAGE / 2 ? round_up(bytes, META_PAGE) : bytes;
}

static void **alloc_slots(size_t room)
{
    void **array = mtp_meta_alloc(array_bytes(room));
    return array ? array + 1 : NULL;
}

static void free_slots(struct list *list)
{
    if (list->slots)
        mtp_meta_free(list->slots - 1, array_bytes(list->room));
    list->slots = NULL;
    list->room = 0;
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

static void drain(struct cache *cache, size_t number)
{
    struct list *list = &cache->lists[number];
    size_t count = mtp_cache_count(cache, number);
    if (count == 0)
        return;
    /* What a seizure missed is one block, whose slot may be gone. */
    void *last = PEEK(cache->front.lists[number].next);
    /* The common ledger, since the caller need not be the owner. */
    mtp_pool_give(NULL, list->bucket, cache->state >= CACHE_SEIZED ? &last : list->slots, count);
    list->seized = (uint16_t)(list->seized + count);
}

void mtp_cache_shut(struct cache *cache, size_t number, bool flush)
{
    struct list *list = &cache->lists[number];
    if (flush)
        drain(cache, number);
    close_list(cache, number);
    if (list->open)
        cache->allowance.used = excess(cache->allowance.used, price(list, list->batch));
    list->open = false;
    list->seized = 0;
    if (array_bytes(list->room) > META_PAGE)
        free_slots(list);
}

static void empty(struct cache *cache)
{
    for (size_t number = 1; number < MTPOOL_LISTS; number++) {
        if (cache->lists[number].open) {
            mtp_cache_shut(cache, number, true);
            cache->lists[number].batch /= 2; /* or a list that is little used would never shrink */
        }
    }
    mtp_budget_return(&cache->allowance);
    POKE(cache->state, CACHE_IN_USE);
}

void mtp_cache_empty(struct cache *cache)
{
    mtp_lock(&cache->lock);
    empty(cache);
    mtp_unlock(&cache->lock);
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
        drain(cache, number);
    mtp_budget_return(&cache->allowance);
    if (cache->state == CACHE_CLOSED)
        POKE(cache->state, CACHE_SEIZED);
}

/* A push in flight may yet write to an array, so they stay mapped. */
void mtp_cache_strip(struct cache *cache)
{
    for (struct list *list = cache->lists; list < cache->lists + MTPOOL_LISTS; list++)
        if (list->slots && array_bytes(list->room) >= META_PAGE)
            mtp_os_release(list->slots - 1, array_bytes(list->room));
    POKE(cache->state, CACHE_STRIPPED);
}

static void enter(struct cache *cache)
{
    mtp_lock(&cache->lock);
    if (unlikely(cache->state != CACHE_IN_USE))
        empty(cache);
    uint64_t now = mtp_os_milliseconds();
    if (now != cache->active_at)
        cache->allowance.refusals = 0;
    POKE(cache->active_at, now);
}

/* ---- The size of a batch ---- */

static size_t wanted_batch(struct list *list, enum miss miss, uint64_t now)
{
    const struct bucket *bucket = list->bucket;
    size_t first = mtp_batch_first(bucket->size, bucket->number == 0);
    size_t batch =
        mtp_batch_follow(&list->demand, miss, now, list->fixed ? first : list->batch, bucket->size);
    size_t fixed = mtp_settings_batch(bucket->number);
    list->fixed = fixed != AUTO_BATCH;
    if (list->fixed)
        return fixed;
    /* Only a list that is being flushed is kept small on purpose. */
    return miss == RAN_DRY || !list->open ? max_size(batch, first) : batch;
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
static bool fit(struct cache *cache, size_t number, size_t count, enum miss miss)
{
    struct list *list = &cache->lists[number];
    size_t batch = wanted_batch(list, miss, cache->active_at);
    size_t present = list->open ? list->batch : 0;
    size_t others = cache->allowance.used - price(list, present);

    for (; batch != present; batch = max_size(batch / 2, present)) {
        size_t used = others + price(list, batch);
        enum wish wish = batch <= MODEST_BATCH ? TO_OPEN : list->fixed ? TO_OBEY : TO_GROW;
        if (mtp_budget_cover(&cache->allowance, used, wish) && make_room(list, 2 * batch, count)) {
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
 * while there is such a reserve, a thread that flushes has its pops sent here: until a list shows
 * that it comes anyway, or the process that its traffic is not light, by using up a ration. */
static bool watches(uint64_t now)
{
    static _Alignas(CACHE_LINE) struct {
        size_t at;
    } spent;
    if (!shard_awaits_ticks())
        return false;
    size_t earned = (size_t)now * WATCHED_POPS_PER_MS;
    size_t ration = earned - PEEK(spent.at);
    if (ration == 0 || -ration < WATCHED_POPS_AT_ONCE) /* or another thread's clock is ahead */
        return false;
    POKE(spent.at, earned - min_size(ration, WATCHED_POPS_AT_ONCE) + 1);
    return true;
}

static void watch_every_list(struct cache *cache)
{
    for (size_t number = 1; number < MTPOOL_LISTS; number++)
        POKE(cache->front.lists[number].bottom, CLOSED_BOTTOM);
    cache->watched_at = cache->active_at;
}

/* The way that two blocks of a list run through memory: 1, -1, or 0 if they are no neighbours. */
static int direction_at(const struct list *list, size_t slot)
{
    const void *block = list->slots[slot], *next = list->slots[slot + 1];
    if (!are_neighbours(&list->bucket->cut, block, next))
        return 0;
    return (uintptr_t)next > (uintptr_t)block ? 1 : -1;
}

/* Flushes a full list's oldest blocks, for the newest are the warmest. Returns how many stay. */
static size_t flush(struct cache *cache, struct list *list, size_t count)
{
    int direction = direction_at(list, 0);
    if (direction == 0)
        direction = direction_at(list, list->batch - 1U);
    bool scattered = direction == 0 || list->demand.spread == SCATTERED;
    /* A long stream is likely to go on the same way, through memory that is not in cache. Otherwise
     * the prefetch is aimed at the block in hand, and idles. */
    cache->front.ahead =
        !scattered && mtp_batch_is_streaming(&list->demand) ? direction * PREFETCH_BYTES : 0;

    size_t kept = scattered && !list->fixed ? mtp_batch_to_keep(count, list->batch) : list->batch;
    list->demand.spread =
        (uint8_t)mtp_pool_give(&cache->ledger, list->bucket, list->slots, count - kept);
    memmove(list->slots, list->slots + count - kept, kept * sizeof *list->slots);
    return kept;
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
    if (count == 0 && fit(cache, number, 0, RAN_DRY))
        count = mtp_pool_take(&cache->ledger, list->bucket, list->slots, list->batch, WITHIN_LIMIT);
    if (count > 0)
        block = list->slots[--count];
    if (list->open)
        settle(cache, number, count,
               (list->demand.ran_over || !mtp_batch_is_streaming(&list->demand)) &&
                   watches(cache->active_at));
    mtp_unlock(&cache->lock);
    return block;
}

bool mtp_cache_free(struct cache *cache, size_t number, void *block)
{
    struct list *list = &cache->lists[number];
    enter(cache);
    size_t count = mtp_cache_count(cache, number);
    bool open = fit(cache, number, count, RAN_OVER);
    if (open) {
        if (count >= 2 * (size_t)list->batch)
            count = flush(cache, list, count);
        list->slots[count++] = block;
        bool watched = shard_awaits_ticks();
        settle(cache, number, count, watched);
        if (watched && cache->watched_at != cache->active_at)
            watch_every_list(cache);
    }
    mtp_unlock(&cache->lock);
    return open;
}
