#include "cache.h"

#include "../base/gate.h"
#include "../base/ticker.h"

/* How far ahead of a stream of neighbouring blocks a push prefetches. */
#define PREFETCH_BYTES 512

/* A list with no batch at all sends every call to the pool. So larger batches than this leave an
 * eighth of the cache's share to the lists that have yet to open. */
#define MODEST_BATCH 4

/* Old lists may hold the share that new ones need. So a cache counts the times that it is denied a
 * larger batch, and after this many it starts over with every batch halved. Without that, a pair on
 * one of 2,000 object pools takes five times as long. */
#define DENIALS_FOR_A_CLOSED_LIST 8
#define MOST_DENIALS 4096

/* Inline code names only the small lists without first checking `alloc_below` or `free_below`. */
#define CLOSED_FRONT_BYTES offsetof(struct mtpool_front, lists[SMALL_BUCKETS + 1])

/* Pops store to it, but what they store is never used. */
__extension__ static struct mtpool_front shared_closed_front = {
    .window_start = UINTPTR_MAX / 2,
    .lists = {[0 ... SMALL_BUCKETS] = CLOSED_ENDS},
};

/* Inline code names it only in asm, which a link-time optimiser cannot see into. */
__attribute__((used)) THREAD_LOCAL struct mtpool_front *mtpool_front_v2 = &shared_closed_front;
THREAD_LOCAL struct cache *mtp_my_cache;
bool mtp_caches_have_lists, mtp_lists_are_hidden;

/* ---- The record ---- */

static void close_front(struct mtpool_front *front, size_t list_count)
{
    memset(front, 0, offsetof(struct mtpool_front, lists));
    front->window_start = shared_closed_front.window_start;
    for (size_t number = 0; number < list_count; number++)
        front->lists[number] = (struct mtpool_list)CLOSED_ENDS;
}

struct cache *mtp_cache_create(size_t shard)
{
    struct cache *cache = mtp_meta_alloc(shard, sizeof *cache);
    if (!cache)
        return NULL;
    memset(cache, 0, offsetof(struct cache, front));
    struct mtpool_front *front = &cache->front;
    close_front(front, BUCKETS);
    if (PEEK(mtp_caches_have_lists)) {
        front->key = mtp_key;
        front->by_size = mtp_list_by_size;
        front->alloc_below = largest_bucket_bytes() + 1;
        front->small_below = largest_bucket_bytes() == MTPOOL_SMALL_BYTES ? front->alloc_below : 0;
        front->free_below = min_size(largest_bucket_bytes(), LARGEST_EXACT_BYTES) + 1;
        mtp_pagemap_show_window(front);
    }
    return cache;
}

void mtp_cache_free_lists(struct cache *cache)
{
    for (size_t number = 1; number < BUCKETS; number++) {
        if (cache->lists[number]) {
            mtp_list_free_array(cache->lists[number]);
            mtp_meta_free(cache->lists[number], sizeof(struct list));
            cache->lists[number] = NULL;
        }
    }
}

void mtp_cache_destroy(struct cache *cache)
{
    mtp_cache_free_lists(cache);
    mtp_meta_free(cache->closed_front, CLOSED_FRONT_BYTES);
    mtp_meta_free(cache, sizeof *cache);
}

/* One of its own, since threads that shared one would fight over the lines that pops store to. */
COLD static struct mtpool_front *closed_front_of(struct cache *cache)
{
    if (!cache->closed_front &&
        (cache->closed_front = mtp_meta_alloc(cache->client.shard, CLOSED_FRONT_BYTES)))
        close_front(cache->closed_front, SMALL_BUCKETS + 1);
    return cache->closed_front ? cache->closed_front : &shared_closed_front;
}

static void show_front(struct cache *cache)
{
    mtpool_front_v2 = unlikely(PEEK(mtp_lists_are_hidden)) ? closed_front_of(cache) : &cache->front;
}

void mtp_cache_adopt(struct cache *cache)
{
    mtp_my_cache = cache;
    mtpool_front_v2 = &shared_closed_front;
    if (cache) {
        cache->misses = 0;
        show_front(cache);
    }
}

COLD struct list *mtp_cache_make_list(struct cache *cache, struct bucket *bucket)
{
    struct list **list = &cache->lists[bucket->number];
    if ((*list = mtp_meta_alloc(cache->client.shard, sizeof **list)))
        **list = (struct list){.ends = &cache->front.lists[bucket->number], .bucket = bucket};
    return *list;
}

/* ---- Emptying ---- */

static void take_in_hand(struct cache *cache, struct list *list)
{
    IN_THIS_ORDER();
    cache->in_hand = list;
    IN_THIS_ORDER();
}

static size_t price_of(const struct list *list, size_t batch)
{
    return 2 * batch * list->bucket->size;
}

static size_t first_batch_of(const struct list *list)
{
    return mtp_batch_first(list->bucket->size, is_objpool(list->bucket));
}

void mtp_cache_close_list(struct cache *cache, struct list *list, enum leftovers leftovers)
{
    if (!list_is_open(list))
        return;
    take_in_hand(cache, list);
    close_ends(list->ends);
    if (leftovers == FLUSH_THEM)
        mtp_list_drain(list, cache->state != CACHE_SEIZED);
    ring_remove(&cache->open_lists, &list->link);
    cache->grant.used = excess(cache->grant.used, price_of(list, list->batch));
    list->lost = cache->state == CACHE_SEIZED ? list->seized : 0;
    list->seized = 0;
    if (mtp_list_is_long(list))
        mtp_list_free_array(list);
}

static void close_shelf(struct cache *cache)
{
    for (size_t i = 0; i < SHELF_PLACES; i++)
        cache->grant.used = excess(cache->grant.used, shelf_close_place(&cache->shelf, i));
}

enum batches { DECAY_TO_FIRST, HALVE_ALL };

/* Batches decay, or a list that has fallen out of use would reopen at full size for ever. */
static void empty_lists(struct cache *cache, enum batches batches)
{
    RING_EACH (struct list, list, &cache->open_lists) {
        mtp_cache_close_list(cache, list, FLUSH_THEM);
        size_t halved = max_size(list->batch / 2, 1);
        if (batches == DECAY_TO_FIRST) /* but it keeps room for what another thread has taken */
            halved =
                max_size(max_size(halved, first_batch_of(list)), min_size(list->batch, list->lost));
        list->batch = (uint16_t)halved;
        list->demand.streak = 0;
    }
    close_shelf(cache);
    mtp_budget_return(&cache->grant);
    cache->state = CACHE_IN_USE;
    cache->denials = 0;
}

void mtp_cache_empty(struct cache *cache)
{
    if (!cache)
        return;
    mtp_gate_enter();
    cache_lock(cache);
    empty_lists(cache, DECAY_TO_FIRST);
    cache_unlock(cache);
    mtp_gate_leave();
}

void mtp_cache_close(struct cache *cache, enum cache_state state)
{
    RING_EACH (struct list, list, &cache->open_lists)
        close_ends(list->ends);
    close_shelf(cache);
    cache->state = state;
}

void mtp_cache_seize(struct cache *cache)
{
    bool is_first = cache->state == CACHE_CLOSED;
    RING_EACH (struct list, list, &cache->open_lists) {
        take_in_hand(cache, list);
        mtp_list_drain(list, is_first);
        if (is_first)
            mtp_list_release_array(list);
    }
    mtp_budget_return(&cache->grant);
    cache->state = CACHE_SEIZED;
}

/* Its blocks may be in the pool as well, and its array may have been freed. */
static void forget_list(struct cache *cache, struct list *list)
{
    if (ring_has(&cache->open_lists, &list->link))
        ring_remove(&cache->open_lists, &list->link);
    close_ends(list->ends);
    *list = (struct list){.ends = list->ends, .bucket = list->bucket};
}

void mtp_cache_mend(struct cache *cache)
{
    bool was_held = mtp_lock_recover(&cache->lock);
    cache->grant = (struct grant){0};
    cache->victim_link = (struct link){0};
    ring_mend(&cache->open_lists);
    if (was_held && cache->in_hand)
        forget_list(cache, cache->in_hand);
    size_t used = 0;
    RING_EACH (struct list, list, &cache->open_lists) {
        if (list->bucket->marks_all || (was_held && list->seized > 0))
            forget_list(cache, list);
        else
            used += price_of(list, list->batch);
    }
    close_shelf(cache);
    if (was_held || !PEEK(cache->is_forking) || cache->state == CACHE_SEIZED ||
        mtp_budget_cover(&cache->grant, used) == EXHAUSTED)
        mtp_cache_empty(cache);
    else
        cache->grant.used = used;
}

bool mtp_cache_holds(const struct cache *cache, const struct bucket *bucket, const void *block)
{
    RING_EACH (struct list, list, &cache->open_lists)
        if (list->bucket == bucket && mtp_list_holds(list, cache->state != CACHE_SEIZED, block))
            return true;
    return false;
}

/* ---- The size of a batch ---- */

static size_t follow_demand(struct list *list, enum miss miss)
{
    size_t fixed = mtp_settings_batch(list->bucket->number);
    size_t batch = list->is_fixed || list->batch == 0 ? first_batch_of(list) : list->batch;
    list->is_fixed = fixed != AUTO_BATCH;
    batch = mtp_batch_follow(&list->demand, miss, batch, list->bucket->size);
    return list->is_fixed ? fixed : batch;
}

/* False if the share or the budget does not stretch to this much room. */
static bool pay_for(struct cache *cache, size_t used, size_t batch)
{
    if (used <= cache->grant.used)
        return true;
    size_t share = mtp_budget_share(&cache->grant);
    if (used > (batch <= MODEST_BATCH ? share : share - share / 8))
        return false;
    enum supply supply = mtp_budget_cover(&cache->grant, used);
    if (supply > cache->supply)
        cache->supply = supply;
    return supply != EXHAUSTED;
}

/* Counts a miss, and gives the list the largest batch that it wants and can have. False if it is
 * still closed. */
static bool fit_batch(struct cache *cache, struct list *list, size_t count, enum miss miss)
{
    size_t wanted = follow_demand(list, miss), present = list_is_open(list) ? list->batch : 0;
    grant_earn(&cache->grant, max_size(present, 1) * list->bucket->size);
    size_t others = cache->grant.used - price_of(list, present), batch = wanted;
    while (batch != present && !(pay_for(cache, others + price_of(list, batch), batch) &&
                                 mtp_list_make_room(list, cache->client.shard, batch, count)))
        batch = max_size(batch / 2, present);

    if (unlikely(batch == 0))
        cache->denials += DENIALS_FOR_A_CLOSED_LIST;
    else if (unlikely(batch != wanted) && !list->is_fixed)
        cache->denials++;
    if (batch == present)
        return batch > 0;
    cache->grant.used = others + price_of(list, batch);
    list->batch = (uint16_t)batch;
    if (present == 0)
        ring_append(&cache->open_lists, &list->link);
    return true;
}

/* ---- Refill and flush ---- */

/* Each list stays closed until its own next use, which is how that use is seen. */
static void drop_unused_lists(struct cache *cache)
{
    RING_EACH (struct list, list, &cache->open_lists) {
        if (!list->was_used)
            mtp_cache_close_list(cache, list, FLUSH_THEM);
        list->was_used = false;
    }
    cache->state = CACHE_IN_USE;
}

NOINLINE static void resume(struct cache *cache)
{
    if (cache->state == CACHE_WATCHED) {
        drop_unused_lists(cache);
    } else if (cache->state != CACHE_IN_USE) {
        empty_lists(cache, DECAY_TO_FIRST);
        client_follow_cpu(&cache->client);
    } else {
        empty_lists(cache, HALVE_ALL);
    }
}

/* `list` is the one that has missed, if any. */
ALWAYS_INLINE void begin_miss(struct cache *cache, struct list *list)
{
    cache_lock(cache);
    if (unlikely(cache->state != CACHE_IN_USE || cache->denials >= MOST_DENIALS)) {
        if (list)
            list->was_used = true;
        resume(cache);
    }
    if (list)
        list->was_used = true;
    take_in_hand(cache, list);
    POKE(cache->grant.was_active, true);
    cache->misses++;
}

static void end_miss(struct cache *cache)
{
    cache_unlock(cache);
    show_front(cache);
    ticker_note_work();
}

/* A thread that wakes to an emptied cache is likely to need what it had, so one refill does it. */
static size_t refill_count(struct list *list)
{
    size_t lost = list->is_fixed ? 0 : min_size(list->lost, 2 * (size_t)list->batch);
    list->lost = 0;
    return lost > 0 ? lost : list->batch;
}

/* The first blocks of all spans lie at one offset in their pages, as do the tops of all new lists.
 * With hundreds of object pools they would compete for a few sets of the processor's cache. */
static size_t skip_to_colour(struct cache *cache, struct list *list, size_t count)
{
    size_t skipped = list->colour % count;
    list->colour = 0;
    if (skipped > 0)
        mtp_pool_give(&cache->client, list->bucket, list->slots + count - skipped, skipped);
    return count - skipped;
}

void *mtp_cache_alloc(struct cache *cache, struct list *list)
{
    void *block = NULL;
    begin_miss(cache, list);
    size_t count = list_count(list);
    if (count == 0 && fit_batch(cache, list, 0, RAN_DRY))
        count = mtp_pool_take(&cache->client, list->bucket, list->slots, refill_count(list),
                              WITHIN_LIMIT);
    if (unlikely(list->colour > 0) && count > 0)
        count = skip_to_colour(cache, list, count);
    if (count > 0)
        block = list->slots[--count];
    if (list_is_open(list))
        set_ends(list, count);
    end_miss(cache);
    return block;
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
static size_t flush_oldest(struct cache *cache, struct list *list, size_t count)
{
    int direction = direction_at(list, 0);
    if (direction == 0)
        direction = direction_at(list, list->batch - 1U);
    bool scattered = direction == 0 || list->demand.spread == SCATTERED;
    /* A long stream is likely to go on the same way, through memory that is not in cache. Otherwise
     * the prefetch is aimed at the block in hand, and idles. */
    cache->front.ahead =
        !scattered && mtp_batch_is_streaming(&list->demand) ? direction * PREFETCH_BYTES : 0;

    size_t kept =
        scattered && !list->is_fixed ? mtp_batch_to_keep(count, list->batch) : list->batch;
    list->demand.spread =
        (uint8_t)mtp_pool_give(&cache->client, list->bucket, list->slots, count - kept);
    memmove(list->slots, list->slots + count - kept, kept * sizeof *list->slots);
    return kept;
}

bool mtp_cache_free(struct cache *cache, struct list *list, void *block)
{
    begin_miss(cache, list);
    size_t count = list_count(list);
    bool has_room = list_is_open(list) && count < 2 * (size_t)list->batch;
    bool is_open = has_room || fit_batch(cache, list, count, RAN_OVER);
    if (is_open) {
        if (count >= 2 * (size_t)list->batch)
            count = flush_oldest(cache, list, count);
        list->slots[count++] = block;
        set_ends(list, count);
    }
    end_miss(cache);
    return is_open;
}

bool mtp_cache_shelve(struct cache *cache, struct run *run)
{
    struct shelf *shelf = &cache->shelf;
    size_t i = shelf->next_to_change++ % SHELF_PLACES, bytes = run->bytes;
    begin_miss(cache, NULL);
    grant_earn(&cache->grant, bytes);
    cache->grant.used -= shelf_close_place(shelf, i);
    bool has_room = pay_for(cache, cache->grant.used + bytes, MODEST_BATCH + 1);
    if (has_room) {
        cache->grant.used += bytes;
        POKE(shelf->lengths[i], (uint32_t)bytes);
        __atomic_store_n(&shelf->places[i], (uintptr_t)run, __ATOMIC_RELEASE);
    }
    end_miss(cache);
    return has_room;
}

void mtp_cache_clear_shelf(struct cache *cache)
{
    cache_lock(cache);
    close_shelf(cache);
    cache_unlock(cache);
}
