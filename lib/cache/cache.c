#include "cache.h"

#include "../base/gate.h"

#include <errno.h>

/* Inline code names only the small lists without first checking `alloc_below` or `free_below`. */
constexpr size_t CLOSED_FRONT_BYTES = offsetof(struct mtpool_front, lists[SMALL_BUCKETS + 1]);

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
        return nullptr;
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
            cache->lists[number] = nullptr;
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
COLD struct mtpool_front *mtp_cache_closed_front(struct cache *cache)
{
    if (!cache->closed_front &&
        (cache->closed_front = mtp_meta_alloc(cache->client.shard, CLOSED_FRONT_BYTES)))
        close_front(cache->closed_front, SMALL_BUCKETS + 1);
    return cache->closed_front ? cache->closed_front : &shared_closed_front;
}

void mtp_cache_adopt(struct cache *cache)
{
    mtp_my_cache = cache;
    mtpool_front_v2 = &shared_closed_front;
    if (cache) {
        cache->misses = 0;
        cache->client.errno_at = &errno;
        cache_show_front(cache);
    }
}

/* ---- Emptying ---- */

void mtp_cache_close_list(struct cache *cache, struct list *list, enum leftovers leftovers)
{
    if (!list_is_open(list))
        return;
    cache_take_in_hand(cache, list);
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

void mtp_cache_close_shelf(struct cache *cache)
{
    for (size_t i = 0; i < SHELF_PLACES; i++)
        cache->grant.used = excess(cache->grant.used, shelf_close_place(&cache->shelf, i));
}

/* Batches decay, or a list that has fallen out of use would reopen at full size for ever. But each
 * keeps room for what another thread has taken from it. */
static void empty_lists(struct cache *cache)
{
    RING_EACH (struct list, list, &cache->open_lists) {
        mtp_cache_close_list(cache, list, FLUSH_THEM);
        size_t halved = max_size(list->batch / 2, first_batch_of(list));
        list->batch = (uint16_t)max_size(halved, min_size(list->batch, list->lost));
        list->demand.streak = 0;
    }
    mtp_cache_close_shelf(cache);
    mtp_budget_return(&cache->grant);
    cache->state = CACHE_IN_USE;
}

void mtp_cache_empty(struct cache *cache)
{
    if (!cache)
        return;
    mtp_gate_enter();
    cache_lock(cache);
    empty_lists(cache);
    cache_unlock(cache);
    mtp_gate_leave();
}

void mtp_cache_close(struct cache *cache, enum cache_state state)
{
    RING_EACH (struct list, list, &cache->open_lists)
        close_ends(list->ends);
    mtp_cache_close_shelf(cache);
    cache->state = state;
}

void mtp_cache_seize(struct cache *cache)
{
    bool is_first = cache->state == CACHE_CLOSED;
    RING_EACH (struct list, list, &cache->open_lists) {
        cache_take_in_hand(cache, list);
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
    bool was_held = latch_recover(&cache->latch);
    cache->grant = (struct grant){};
    cache->victim_link = (struct link){};
    ring_mend(&cache->open_lists);
    if (was_held && cache->in_hand)
        forget_list(cache, cache->in_hand);
    size_t used = 0;
    RING_EACH (struct list, list, &cache->open_lists) {
        if (list->bucket->marks_all ||
            (was_held && (list->seized > 0 || cache->state == CACHE_CLOSED)))
            forget_list(cache, list);
        else
            used += price_of(list, list->batch);
    }
    mtp_cache_close_shelf(cache);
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

/* ---- Resuming ---- */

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

COLD void mtp_cache_resume(struct cache *cache)
{
    if (cache->state == CACHE_WATCHED) {
        drop_unused_lists(cache);
    } else {
        empty_lists(cache);
        client_follow_cpu(&cache->client);
    }
}
